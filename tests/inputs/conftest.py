"""One small study with every kind of input file, and a way to run any command on it."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from oracles.small_study import SmallStudy


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return SmallStudy(tmp_path_factory.mktemp("a study"), np.random.default_rng(1))


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """Rendering would take most of these tests' time."""
    monkeypatch.setattr(Figure, "savefig", lambda self, path, **_: path.write_bytes(b"figure"))
