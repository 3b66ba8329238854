"""How likely a fragment is, given a transcript that it hits: learned from the first fragments."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isoweave.mapping.classes import NEGLIGIBLE, Rows, make_entry
from isoweave.mapping.placements import MAX_PLACEMENTS, MAX_SPAN, MIN_FRAGMENT, hit_fields
from isoweave.mapping.short_alignment import MISMATCH
from isoweave.mapping.short_mapper import Hits
from isoweave.model.arrays import Flags, Floats, Ints, offsets_of, rows_of
from isoweave.model.strandedness import StrandChoice, Strandedness, settle_strandedness
from isoweave.runtime.jit import kernel

_SPANS = np.arange(MAX_SPAN + 1)
_LENGTH_ROUNDS = 5
_ASSUMED_FRAGMENTS = 2.0
# A lone mate's partner may lie beyond an annotated end.
_LEAST_ROOM = 0.01
# Transcripts shorter than the fragments are sequenced more often than the length density allows.
_LEAST_CAPTURE = 0.25


@dataclass(frozen=True)
class Protocol:
    """What the user says of a short-read library."""

    strandedness: StrandChoice = "auto"
    force_strandedness: bool = False
    fragment_mean: float = 200.0
    """With `fragment_sd`, used only where there are no pairs to learn from."""
    fragment_sd: float = 60.0


class Weights(NamedTuple):
    """A hit's log weight is the sum of these terms."""

    by_span: Floats
    """Row 0 for pairs, row 1 for lone mates."""
    by_transcript: Floats
    by_strand: Floats
    """For a sense hit, an antisense hit, and any hit on a transcript without a strand."""
    per_cost: float
    without_strand: Flags


@dataclass(frozen=True)
class ReadModel:
    strandedness: Strandedness
    sense_share: float
    mismatch_rate: float
    fragment_lengths: Floats
    """The chance of each length, up to MAX_SPAN."""
    effective_lengths: Floats
    weights: Weights
    warnings: list[str]


class _Pilot(NamedTuple):
    """The fields of each hit."""

    fragment: Ints
    transcript: Ints
    cost: Ints
    span: Ints
    lone: Ints
    antisense: Ints


def learn_read_model(
    hits: Hits, bases_per_fragment: float, lengths: Ints, without_strand: Flags, protocol: Protocol
) -> ReadModel:
    """`hits` holds mapped fragments only."""
    offsets = offsets_of(hits.sizes)
    pilot = _Pilot(rows_of(offsets), *hit_fields.py_func(hits.hits))  # type: ignore[attr-defined]
    best_costs = np.minimum.reduceat(pilot.cost, offsets[:-1])
    is_best = pilot.cost == best_costs[pilot.fragment]
    pilot = _Pilot(*(field[is_best] for field in pilot))

    sense, antisense = _count_strands(pilot, without_strand)
    strandedness, warnings = settle_strandedness(
        protocol.strandedness, sense, antisense, protocol.force_strandedness
    )
    sense_share = (sense + 0.5) / (sense + antisense + 1)
    leak = np.clip(min(sense_share, 1 - sense_share), 1e-4, 0.2)
    by_strand = {"unstranded": [0.5, 0.5], "forward": [1, leak], "reverse": [leak, 1]}

    mismatch_rate = float(best_costs.mean() / MISMATCH / bases_per_fragment)
    density = _learn_fragment_lengths(pilot, lengths, protocol)
    effective, boost = effective_lengths(density, lengths)
    weights = Weights(
        by_span=np.log([density + 1e-30, np.maximum(np.cumsum(density), _LEAST_ROOM)]),
        by_transcript=np.log(boost).astype(np.float32),
        by_strand=np.log([*by_strand[strandedness], 0.5]),
        per_cost=float(np.log(max(mismatch_rate, 1e-3) / 3) / MISMATCH),
        without_strand=without_strand,
    )
    return ReadModel(
        strandedness, sense_share, mismatch_rate, density, effective, weights, warnings
    )


def effective_lengths(density: Floats, lengths: Ints) -> tuple[Floats, Floats]:
    """The sum of density(l) * (L - l + 1) over l, and the boost that it holds for short L.

    A transcript that can hold under _LEAST_CAPTURE of the fragments is boosted to that share.
    Otherwise a few reads on a tiny RNA would take over the TPM total.
    """
    fitting = np.cumsum(density)
    capped = np.minimum(lengths, MAX_SPAN)
    starts = np.cumsum(fitting)[capped] + (lengths - capped)
    boost = np.maximum(_LEAST_CAPTURE / np.maximum(fitting[capped], 1e-12), 1.0)
    return np.maximum(starts * boost, 1.0), boost


def _count_strands(pilot: _Pilot, without_strand: Flags) -> tuple[int, int]:
    """How many fragments are sense on all their best transcripts, and how many antisense."""
    either = without_strand[pilot.transcript]
    sense, antisense = (
        np.bincount(pilot.fragment, (pilot.antisense == side) | either) > 0 for side in (0, 1)
    )
    return int((sense & ~antisense).sum()), int((antisense & ~sense).sum())


def _learn_fragment_lengths(pilot: _Pilot, lengths: Ints, protocol: Protocol) -> Floats:
    """EM over all pairs, since pairs that imply one length only are shorter than the rest."""
    assumed = np.exp(-0.5 * ((_SPANS - protocol.fragment_mean) / protocol.fragment_sd) ** 2)
    density = assumed = _as_density(assumed)
    is_pair = pilot.lone == 0
    if not is_pair.any():
        return density
    fragment, span = pilot.fragment[is_pair], pilot.span[is_pair]
    present, transcript = np.unique(pilot.transcript[is_pair], return_inverse=True)
    lengths, abundance = lengths[present], np.ones(len(present))
    for _ in range(_LENGTH_ROUNDS):
        share = density[span] * abundance[transcript]
        share /= np.bincount(fragment, share)[fragment]
        seen = np.bincount(span, share, len(_SPANS)).astype(np.float64)
        effective, boost = effective_lengths(_as_density(seen), lengths)
        abundance = np.bincount(transcript, share) / effective + 1e-12
        # Long fragments have fewer places to start, so they are seen less often than they occur.
        starts = _starts_by_span(lengths, abundance * boost)
        typical = starts @ seen / seen.sum()
        corrected = seen * typical / np.maximum(starts, typical / 4)
        density = _as_density(_smooth(corrected) + _ASSUMED_FRAGMENTS * assumed)
    return density


def _starts_by_span(lengths: Ints, abundance: Floats) -> Floats:
    """The sum over transcripts of abundance * max(length - span + 1, 0), for each span."""
    capped = np.minimum(lengths, MAX_SPAN)
    at_least = np.cumsum(np.bincount(capped, abundance, len(_SPANS))[::-1])
    starts: Floats = np.cumsum(at_least)[::-1] + abundance @ (lengths - capped)
    return starts


def _smooth(counts: Floats) -> Floats:
    """A Gaussian kernel of Silverman's width. The last bin is no length, so it is left out."""
    counts = np.append(counts[:-1], 0)
    total = counts.sum() + 1e-9
    spread = np.sqrt(counts @ (_SPANS - counts @ _SPANS / total) ** 2 / total)
    width = max(0.9 * spread * total**-0.2, 0.5)
    bell = np.exp(-0.5 * (np.arange(-200, 201) / width) ** 2)
    return np.convolve(counts, bell / bell.sum(), "same")


def _as_density(weights: Floats) -> Floats:
    """Normalised, with a trace left at every possible length."""
    density: Floats = (weights / weights.sum() + 1e-8) * (_SPANS >= MIN_FRAGMENT)
    density /= density.sum()
    return density


@kernel
def weigh_hits(hits: Hits, weights: Weights) -> tuple[Rows, int]:
    """Each fragment's row, and the number of rows that have a lone mate.

    The row is empty if there are no hits, or all of them are on the wrong strand.
    """
    rows = Rows(np.zeros(len(hits.sizes) + 1, np.int64), np.empty(len(hits.hits), np.int32))
    log_weights = np.empty(MAX_PLACEMENTS)
    right_strand = min(weights.by_strand.max(), weights.by_strand[2])
    begin = used = lone_mates = 0
    for fragment in range(len(hits.sizes)):
        size, best, counted, kept, lone = max(hits.sizes[fragment], 0), -np.inf, False, 0, 0
        for hit in hits.hits[begin : begin + size]:
            transcript, cost, span, lone, antisense = hit_fields(hit)
            strand = weights.by_strand[2 if weights.without_strand[transcript] else antisense]
            counted |= strand >= right_strand
            fit = min(weights.by_span[lone, span] + weights.by_transcript[transcript], 0.0)
            log_weight = fit + strand + cost * weights.per_cost
            if kept and rows.entries[used + kept - 1] == transcript:
                kept -= 1
                log_weight = np.logaddexp(log_weight, log_weights[kept])
            rows.entries[used + kept], log_weights[kept] = transcript, log_weight
            best = max(best, log_weight)
            kept += 1
        first = used
        for number in range(kept if counted else 0):
            if best - log_weights[number] < NEGLIGIBLE:
                rows.entries[used] = make_entry(
                    rows.entries[first + number], best - log_weights[number]
                )
                used += 1
        lone_mates += lone * counted
        rows.offsets[fragment + 1] = used
        begin += size
    return rows, lone_mates
