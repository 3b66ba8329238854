"""One sample's finished estimates, as the later steps use them."""

from typing import NamedTuple

from isoweave.model.arrays import Floats


class Abundance(NamedTuple):
    """A row a transcript."""

    tpm: Floats
    draws: Floats
    """A column for each draw from the posterior, proportional to TPM; maybe none."""
    reads: Floats | None = None
    """From all libraries together; None for a plain table."""
    long_reads: Floats | None = None
    long_scatter: float = 0.0
    """The log-scale SD of how well the long reads capture one transcript or another."""
