"""True abundances, in transcripts per million molecules."""

import numpy as np

from isoweave.model.arrays import Floats, Ints, as_tpm

_GENE_LOG_SD = 2.0
_SHARE_LOG_SD = 1.5
_SILENT_GENES = 0.25
_SILENT_MINOR_ISOFORMS = 0.5


def exponential_truth(transcript_count: int, seed: int) -> Floats:
    """MPAQT's benchmark: every isoform is present, and independent of its gene."""
    return as_tpm(np.random.default_rng([seed, 1]).exponential(size=transcript_count))


def sparse_truth(genes: Ints, seed: int) -> Floats:
    """Like tissue: log-normal genes and shares, with about half of all isoforms absent.

    `genes` numbers each transcript's gene from 0.
    """
    random = np.random.default_rng([seed, 2])
    gene_count = int(genes.max()) + 1
    shares = random.lognormal(0, _SHARE_LOG_SD, len(genes))
    largest = np.zeros(gene_count)
    np.maximum.at(largest, genes, shares)
    shares[(random.random(len(genes)) < _SILENT_MINOR_ISOFORMS) & (shares < largest[genes])] = 0
    levels = random.lognormal(0, _GENE_LOG_SD, gene_count)
    levels[(random.random(gene_count) < _SILENT_GENES) & (levels < levels.max())] = 0
    return as_tpm(levels[genes] * shares / np.bincount(genes, shares)[genes])
