"""RNA isoform abundances and 3' ends from short and long reads.

Each command is one function here. They load on first use, so that `--help` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from isoweave.runtime.errors import InputError as InputError
from isoweave.runtime.errors import IsoweaveError as IsoweaveError
from isoweave.runtime.errors import UsageError as UsageError
from isoweave.runtime.version import __version__ as __version__

if TYPE_CHECKING:
    from isoweave.pipelines.assemble import assemble as assemble
    from isoweave.pipelines.compare import compare as compare
    from isoweave.pipelines.demo import demo as demo
    from isoweave.pipelines.enumerate import enumerate_isoforms as enumerate_isoforms
    from isoweave.pipelines.explain import explain as explain
    from isoweave.pipelines.index import index as index
    from isoweave.pipelines.psi import psi as psi
    from isoweave.pipelines.quant import quant as quant
    from isoweave.pipelines.report import report as report
    from isoweave.pipelines.simulate import simulate_sample as simulate_sample

_PIPELINE_OF = {
    "demo": "demo",
    "index": "index",
    "quant": "quant",
    "simulate_sample": "simulate",
    "assemble": "assemble",
    "enumerate_isoforms": "enumerate",
    "psi": "psi",
    "compare": "compare",
    "explain": "explain",
    "report": "report",
}


def __getattr__(name: str) -> Any:
    if name not in _PIPELINE_OF:
        raise AttributeError(f"module 'isoweave' has no attribute {name!r}")
    return getattr(import_module(f"isoweave.pipelines.{_PIPELINE_OF[name]}"), name)
