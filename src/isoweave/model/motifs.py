from dataclasses import dataclass

from isoweave.model.arrays import Floats


@dataclass(frozen=True)
class Motif:
    name: str
    probabilities: Floats
    """By position and base code."""
    proteins: tuple[str, ...]
    """The gene symbols of the proteins that bind it."""
