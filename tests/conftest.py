import os
import subprocess
import sys

import pytest
from hypothesis import settings

# Seeded, and patient with a kernel's first call, which compiles it.
settings.register_profile("isoweave", derandomize=True, deadline=None, database=None)
settings.load_profile("isoweave")


@pytest.fixture(scope="session")
def cli():
    """Runs the command as a user would, and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "isoweave", *map(str, arguments)]
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
