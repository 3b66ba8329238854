"""From a short-read library's batches to its evidence, with every fragment accounted for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from isoweave.formats.fastq import SEQUENCE_LENGTH
from isoweave.formats.lanes import Batch
from isoweave.mapping.classes import ClassTable, Rows, hash_rows
from isoweave.mapping.seeds import SeedIndex
from isoweave.mapping.short_mapper import Hits, map_fragments
from isoweave.mapping.short_model import Protocol, ReadModel, learn_read_model, weigh_hits
from isoweave.mapping.short_search import (
    DISCORDANT,
    NO_MATCH,
    REPETITIVE,
    TOO_SHORT,
    Genes,
    mark_genes,
)
from isoweave.model.arrays import Ints
from isoweave.model.evidence import Evidence
from isoweave.model.transcripts import Transcripts
from isoweave.runtime.errors import InputError
from isoweave.runtime.threads import ordered_map

PILOT_FRAGMENTS = 100_000
"""The read model is learned from the first so many fragments that map."""

_UNMAPPED = {
    "no_match": NO_MATCH,
    "too_short": TOO_SHORT,
    "too_repetitive": REPETITIVE,
    "mates_in_different_genes": DISCORDANT,
}
_FATES = ["assigned_as_pair", "assigned_by_one_read", "wrong_strand", *_UNMAPPED]


@dataclass(frozen=True)
class ShortLibrary:
    evidence: Evidence
    summary: dict[str, Any]
    warnings: list[str]


class _Mapped(NamedTuple):
    hits: Hits
    bases: Ints
    paired: bool


class _Weighed(NamedTuple):
    rows: Rows
    hashes: Ints
    fates: Ints
    paired: bool


def map_short_library(
    name: str,
    batches: Iterator[Batch],
    index: SeedIndex,
    transcripts: Transcripts,
    protocol: Protocol,
    threads: int,
) -> ShortLibrary:
    """`name` is what messages call the library."""
    map_batch = partial(_map, index, mark_genes(index, transcripts.gene_numbers))
    pilot: list[_Mapped] = []
    mapped = 0

    def pilot_batches() -> Iterator[Batch]:
        while mapped < PILOT_FRAGMENTS and (batch := next(batches, None)):
            yield batch

    unmapped = np.zeros(len(_FATES), np.int64)
    for batch in ordered_map(map_batch, pilot_batches(), threads):
        # Only mapped fragments are kept, so that a library of the wrong species takes no memory.
        sizes = batch.hits.sizes
        unmapped += _fates(sizes, 0, 0, sizes < 0)
        if (keep := sizes > 0).any():
            hits = Hits(sizes[keep], batch.hits.hits.copy())
            pilot.append(_Mapped(hits, batch.bases[keep], batch.paired))
            mapped += int(keep.sum())
    if not pilot:
        raise _nothing_assigned(name, unmapped)
    model = _learn(name, pilot, transcripts, protocol)

    table, fates, paired = ClassTable(), unmapped, False
    for weighed in chain(
        ordered_map(partial(_weigh, model), pilot, threads),
        ordered_map(lambda batch: _weigh(model, map_batch(batch)), batches, threads),
    ):
        table.add(weighed.rows, weighed.hashes)
        fates, paired = fates + weighed.fates, paired or weighed.paired
    evidence = table.evidence("short", model.effective_lengths)
    if not len(evidence.counts):
        raise _nothing_assigned(name, fates)
    reads = dict(zip(_FATES, fates.tolist(), strict=True))
    warnings = model.warnings + _check_fates(name, reads, paired, protocol)
    return ShortLibrary(evidence, _summary(model, reads, paired), warnings)


def _map(index: SeedIndex, genes: Genes, batch: Batch) -> _Mapped:
    first, second = batch.mates()
    bases = first.spans[:, SEQUENCE_LENGTH].copy()
    bases[: len(second.spans)] += second.spans[:, SEQUENCE_LENGTH]
    return _Mapped(map_fragments(index, genes, first, second), bases, len(second.spans) > 0)


def _learn(
    name: str, pilot: list[_Mapped], transcripts: Transcripts, protocol: Protocol
) -> ReadModel:
    """Uses exactly the first PILOT_FRAGMENTS, however many more the threads had mapped."""
    sizes = np.concatenate([batch.hits.sizes for batch in pilot])[:PILOT_FRAGMENTS]
    hits = Hits(sizes, np.concatenate([batch.hits.hits for batch in pilot])[: sizes.sum()])
    bases = np.concatenate([batch.bases for batch in pilot])[:PILOT_FRAGMENTS].mean()
    try:
        return learn_read_model(
            hits, bases, transcripts.lengths, transcripts.without_strand, protocol
        )
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _weigh(model: ReadModel, batch: _Mapped) -> _Weighed:
    rows, lone = weigh_hits(batch.hits, model.weights)
    assigned = np.diff(rows.offsets) > 0
    fates = _fates(batch.hits.sizes, int(assigned.sum()) - lone, lone, ~assigned)
    return _Weighed(rows, hash_rows(rows), fates, batch.paired)


def _fates(sizes: Ints, pairs: int, lone: int, is_unassigned: Any) -> Ints:
    """Counts in the order of _FATES. An unassigned fragment with hits faces the wrong way."""
    sizes = sizes[is_unassigned]
    unmapped = [np.count_nonzero(sizes == code) for code in _UNMAPPED.values()]
    return np.array([pairs, lone, np.count_nonzero(sizes > 0), *unmapped])


def _nothing_assigned(name: str, fates: Ints) -> InputError:
    cause = _FATES[fates.argmax()].replace("_", " ")
    return InputError(
        f"{name}: none of the {fates.sum():,} fragments was assigned (mostly: {cause}); "
        "check that the reads and the index are of the same species"
    )


def _check_fates(name: str, reads: dict[str, int], paired: bool, protocol: Protocol) -> list[str]:
    total, pairs, lone = (
        sum(reads.values()),
        reads["assigned_as_pair"],
        reads["assigned_by_one_read"],
    )
    if reads["mates_in_different_genes"] > max(pairs + lone, 10):
        raise InputError(
            f"{name}: the two mates of most pairs lie in different genes; "
            "give both mates of the same reads, in the same order"
        )
    warnings = []
    if pairs + lone < total / 2:
        warnings.append(
            f"only {(pairs + lone) / total:.1%} of the fragments were assigned; likely causes are "
            "another species, an incomplete reference, rRNA, unspliced RNA or genomic DNA"
        )
    if paired and lone > pairs:
        warnings.append(
            "most fragments were assigned by one read; the other may be a barcode or of poor "
            "quality, or the mates may not face each other"
        )
    if protocol.strandedness == "auto" and reads["wrong_strand"] > (pairs + lone) / 3:
        raise InputError(
            f"{name}: the first reads are stranded, but {reads['wrong_strand']:,} later ones face "
            "the other way; if the lanes are of different protocols, use --strandedness unstranded"
        )
    return warnings


def _summary(model: ReadModel, reads: dict[str, int], paired: bool) -> dict[str, Any]:
    density, spans = model.fragment_lengths, np.arange(len(model.fragment_lengths))
    mean = float(density @ spans)
    return {
        "layout": "paired" if paired else "single-end",
        "strandedness": model.strandedness,
        "sense_fraction": round(model.sense_share, 4),
        "mismatch_rate": round(model.mismatch_rate, 6),
        "fragment_length": {
            "learned": reads["assigned_as_pair"] > 0,
            "mean": round(mean, 2),
            "sd": round(float(np.sqrt(density @ (spans - mean) ** 2)), 2),
            "share_per_10_nt": np.add.reduceat(density, spans[::10]).round(6),
        },
        "reads": reads,
    }
