"""A fit as the tables that users read."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from isoweave.abundance.fit import Fit
from isoweave.abundance.libraries import share_reads
from isoweave.model.arrays import Floats, Ints
from isoweave.model.evidence import Evidence
from isoweave.model.intervals import interval_columns, sum_rows
from isoweave.model.transcripts import Transcripts, gene_numbers

_MOVED_DISTANCE = 6.36
"""MPAQT's threshold: for normal data, a chance of 1e-10."""


def as_tpm(abundance: Floats) -> Floats:
    """Each column scaled to a million."""
    totals = np.maximum(abundance.sum(axis=0, dtype=np.float64), 1e-30)
    tpm: Floats = abundance * (1e6 / totals).astype(abundance.dtype)
    return tpm


def abundance_tables(
    fit: Fit, transcripts: Transcripts, names: list[str], full_length: Mapping[str, Evidence]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tables of transcripts and of genes. `names` are those of the fit's libraries."""
    tpm, replicates = as_tpm(fit.abundance), as_tpm(fit.replicates)
    support = {}
    for name, library in zip(names, fit.libraries, strict=True):
        support[f"reads_{name}"] = share_reads(library.evidence, fit.abundance)
        if name in full_length:
            rates = fit.abundance * library.exposure
            support[f"full_length_{name}"] = share_reads(full_length[name], rates)
    by_transcript = pl.DataFrame(
        {
            "transcript_id": transcripts.ids,
            "gene_id": transcripts.gene_ids,
            "parent_id": transcripts.parent_ids,
            **interval_columns("tpm", tpm, replicates),
            **support,
            "unique_reads": sum(_unique_reads(library.evidence) for library in fit.libraries),
            "group": _group_names(fit.groups),
        },
        nan_to_null=True,
    )
    genes = gene_numbers(transcripts)
    by_gene = pl.DataFrame(
        {
            "gene_id": list(dict.fromkeys(transcripts.gene_ids)),
            **interval_columns("tpm", sum_rows(tpm, genes), sum_rows(replicates, genes)),
            **{name: sum_rows(reads, genes) for name, reads in support.items()},
        },
        nan_to_null=True,
    )
    return by_transcript, by_gene


def _unique_reads(evidence: Evidence) -> Floats:
    single = np.flatnonzero(np.diff(evidence.offsets) == 1)
    owners = evidence.transcripts[evidence.offsets[single]]
    reads = np.bincount(owners, evidence.counts[single], len(evidence.effective_lengths))
    return reads.astype(np.float64)


def _group_names(groups: Ints) -> pl.Series:
    """group_1, group_2 and so on, in order of appearance; nothing for a transcript on its own."""
    names: list[str | None] = [None] * len(groups)
    numbers: dict[int, int] = {}
    for row in np.flatnonzero(np.bincount(groups)[groups] > 1).tolist():
        names[row] = f"group_{numbers.setdefault(groups[row], len(numbers) + 1)}"
    return pl.Series(names, dtype=pl.String)


def long_read_effect(joint: Floats, short_only: Floats, transcripts: Transcripts) -> pl.DataFrame:
    """Both estimates, and the Mahalanobis distance of their logs from the line of agreement."""
    before, after = as_tpm(short_only), as_tpm(joint)
    change = np.log2(after + 1) - np.log2(before + 1)
    expressed = change[(before > 0) | (after > 0)]
    # The floor keeps changes of a few percent from counting when nothing else moved at all.
    distance = np.abs(change - expressed.mean()) / max(expressed.std(), 0.05)
    return pl.DataFrame(
        {
            "transcript_id": transcripts.ids,
            "gene_id": transcripts.gene_ids,
            "tpm_short_only": before,
            "tpm_joint": after,
            "log2_change": change,
            "distance": distance,
            "moved": distance > _MOVED_DISTANCE,
        }
    )
