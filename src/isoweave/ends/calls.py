"""Transcript ends in a strand's terminal regions, by either model, from short-read coverage."""

from typing import NamedTuple

import numpy as np

from isoweave.ends import isoscm, polya
from isoweave.ends.background import Precursors
from isoweave.ends.coverage import Bins, tile, whole
from isoweave.ends.graph import Graph, Regions
from isoweave.ends.intervals import ranges
from isoweave.ends.noise import score_threshold
from isoweave.ends.positions import (
    REACH,
    WIDTH,
    Guesses,
    mix_prior,
    position_likelihoods,
    summarise,
)
from isoweave.ends.references import References
from isoweave.ends.settings import Settings
from isoweave.ends.signals import BIN, OVERHANG, PartReads, Signals, exon_bins
from isoweave.ends.steps import CLOSEST_BINS, Noise, find_steps
from isoweave.model.arrays import Flags, Floats, Ints, offsets_of

_MOST_HELP = 3.0
"""What the references may add to a site's log Bayes factor."""
_STRAY_SHARE, _BACKGROUND_SHARE, _BACKGROUND_MARGIN = 0.005, 0.015, 1.5
_USUAL_SEQUENCE_SHARES, _USUAL_ANNOTATED_SHARE = (0.55, 0.25), 0.15
_ANNOTATED_SPREAD, _BASES_AN_ANNOTATED_END = 8, 800
_TAIL_ODDS = 100
_LONGEST_USUAL_INTERNAL_EXON = 300
_MOST_WINDOWS = 10_000
_SAME_END = 100
_LOCAL, _LEAST_SWING = 200, 0.05
_INTRONLESS_RUN_ON, _TAPERED = 0.5, 0.25


class Ends(NamedTuple):
    """Sorted by position. Each is an oriented position just after the last transcribed base."""

    regions: Ints
    positions: Ints
    lows: Ints
    highs: Ints
    confidence: Floats
    stepped: Flags
    """Whether short-read coverage shows it."""

    def take(self, rows: Flags | Ints) -> "Ends":
        return Ends(*(column[rows] for column in self))  # type: ignore[arg-type]

    def firsts(self) -> Flags:
        return np.diff(self.regions, prepend=-1).astype(bool)

    def lasts(self) -> Flags:
        return np.diff(self.regions, append=-1).astype(bool)

    def segment_starts(self, region_starts: Ints) -> Ints:
        """Where the stretch begins that only this end's transcripts, and later ones', cover."""
        starts = np.where(self.firsts(), region_starts[self.regions], np.roll(self.positions, 1))
        return np.minimum(starts, self.positions - 1)


NO_ENDS = Ends(*np.empty((4, 0), np.int64), np.empty(0), np.empty(0, np.bool_))  # type: ignore[call-arg]


class Search(NamedTuple):
    """One kind of terminal exon: 3' if `direction` is the strand, and else 5'."""

    reads: PartReads
    graph: Graph
    direction: int
    regions: Regions
    settings: Settings

    @property
    def strand(self) -> int:
        return self.graph.strand

    def ramp(self) -> int:
        return max((library.ramp() for library in self.reads.short), default=0)

    def counted_starts(self) -> Ints:
        """Where counting starts: past clipped reads, and past the ramp of a transcript's start."""
        regions = self.regions
        skip = np.maximum(self.ramp() - regions.upstream, OVERHANG)
        return regions.starts + np.minimum(skip, (regions.ends - regions.starts) // 2)

    def signals(self) -> Signals:
        bins = tile(self.direction, self.counted_starts(), self.regions.ends, BIN)
        return self.reads.signals(self.strand, bins)

    def flanked_signals(self) -> tuple[Signals, Ints]:
        """Signals that begin with the exons upstream, and the bin where each region begins."""
        own = tile(self.direction, self.counted_starts(), self.regions.ends, BIN)
        lows, highs, rows = self.graph.flanks(self.regions.starts, self.direction, self.ramp())
        flanks = exon_bins(self.direction, lows, highs)
        rows = np.append(rows, np.arange(len(own.starts)))
        order = np.lexsort((np.append(lows, own.starts), rows))
        starts, ends, widths = (np.append(flanks[i], own[i])[order] for i in (1, 2, 3))
        offsets = offsets_of(np.append(np.diff(flanks.offsets), np.diff(own.offsets))[order])
        signals = self.reads.signals(
            self.strand, Bins(self.direction, starts, ends, widths, offsets)
        )
        edges = offsets_of(np.bincount(rows))
        return signals._replace(offsets=offsets[edges]), offsets[edges[1:] - 1]

    def segments(self, ends: Ends) -> tuple[Bins, Bins]:
        """The stretch before each end, and the one after it."""
        starts = ends.segment_starts(self.counted_starts())
        stops = np.where(ends.lasts(), self.regions.ends[ends.regions], np.roll(ends.positions, -1))
        return whole(self.direction, starts, ends.positions), whole(
            self.direction, ends.positions, stops
        )

    def beyond(self, ends: Ends) -> Bins:
        """The stretch past each region's last end; it is empty for the other ends."""
        stops = np.maximum(self.regions.ends[ends.regions], ends.positions)
        # Where coverage stops, the empty bases after it count too.
        stops = np.maximum(stops, ends.positions + _SAME_END * self.regions.closed[ends.regions])
        return whole(self.direction, ends.positions, np.where(ends.lasts(), stops, ends.positions))

    def levels(self, ends: Ends) -> tuple[Ints, Floats, Floats]:
        """For each sample and end: the fragments before it, and their rates before and after."""
        before, after = self.segments(ends)[0], self.beyond(ends)
        counts = self.reads.fragment_ends(self.strand, before)
        rates, beyond = (
            counts / before.widths,
            self.reads.fragment_ends(self.strand, after) / after.widths,
        )
        return counts, rates, np.where(ends.lasts(), beyond, np.roll(rates, -1, axis=1))


def counts_ends(
    search: Search, noise: Noise, references: References, precursors: Precursors
) -> tuple[Ends, Ints]:
    """The `counts` model's accepted ends, and the positions that coverage alone would give."""
    settings, regions = search.settings, search.regions
    is_3_prime = search.direction == search.strand
    informed = is_3_prime and bool(references.genome or references.last_exons.contigs)
    odds = np.log(noise.prior / (1 - noise.prior))
    threshold = score_threshold(settings.false_site_rate)
    (signals, first_bins), starts = search.flanked_signals(), search.counted_starts()
    noise = noise._replace(slope=noise.slope if is_3_prime else -noise.slope)
    scores = find_steps(signals, noise, threshold, first_bins)
    cuts = np.flatnonzero(scores >= threshold - informed * _MOST_HELP)
    rows = np.searchsorted(signals.offsets, cuts, side="right") - 1
    guesses = starts[rows] + BIN * (cuts - first_bins[rows])
    clear = ~regions.closed[rows] | (regions.ends[rows] - guesses >= CLOSEST_BINS * BIN)
    closed = np.flatnonzero(regions.closed & (signals.totals() > 0))
    guesses = np.append(guesses[clear], regions.ends[closed])
    order = np.argsort(guesses)
    rows, guesses = np.append(rows[clear], closed)[order], guesses[order]
    # Where coverage stops, the score is infinite for now: `closing_chance` judges it.
    scores = np.append(scores[cuts[clear]], np.full(len(closed), np.inf))[order]
    ends = Ends(rows, guesses, guesses, guesses, scores, np.ones(len(rows), np.bool_))
    totals = offsets_of(signals.counts.sum(axis=0)), np.append(0, np.cumsum(signals.exposures))
    flanks = np.array([total[first_bins] - total[signals.offsets[:-1]] for total in totals])
    known = references if informed else None
    ends, plain, support = _locate(search, ends, flanks, precursors.rates, noise, known)
    unaided = scores >= threshold
    scores = scores + np.minimum(support, _MOST_HELP)
    ends = ends._replace(confidence=logistic(scores + odds))
    accepted = (scores >= threshold) & (ends.confidence >= settings.min_confidence)
    ends, closing = ends.take(accepted), np.isinf(scores[accepted])
    counts, before, after = search.levels(ends)
    total, rate = counts.sum(axis=0), before.sum(axis=0)
    mature = mature_chance(search, ends, closing, total, rate, precursors)
    stopped = closing_chance(search, ends, rate, precursors.rates[ends.regions], noise)
    helped = stopped * np.exp(np.clip(support[accepted], -_MOST_HELP, _MOST_HELP))
    stopped = helped / (helped + 1 - stopped)
    confidence = mature * np.where(closing, stopped, ends.confidence)
    ends = ends._replace(confidence=confidence)
    used = _is_used(ends, counts, before, after, settings.min_usage)
    steep = _is_steep(before, after, max(settings.min_fold, settings.min_drop))
    kept = used & steep & (confidence >= settings.min_confidence)
    return ends.take(kept), plain[accepted][kept & unaided[accepted]]


def _locate(
    search: Search,
    ends: Ends,
    flanks: Floats,
    unspliced: Floats,
    noise: Noise,
    references: References | None,
) -> tuple[Ends, Ints, Floats]:
    """Move each guess to its best position. Also gives the best without the references, and
    their log Bayes factor. `flanks` are the fragments and bases in each region's upstream exons.
    """
    reads, regions, direction = search.reads, search.regions, search.direction
    before, after = search.segments(ends)
    firsts, closing = ends.positions - REACH, np.isinf(ends.confidence)
    limits = np.minimum(firsts + WIDTH, regions.ends[ends.regions])
    windows = tile(direction, firsts, firsts + WIDTH, 1)._replace(ends=limits)
    counts = reads.pooled_fragment_ends(search.strand, windows).reshape(-1, WIDTH)
    up, down = (
        np.maximum(reads.pooled_fragment_ends(search.strand, side), 0.5) for side in (before, after)
    )
    # The exons upstream have the first segment's rate, as far as regional swings allow.
    fragments, bases = flanks[:, ends.regions] * ends.firsts()
    trust = 1 / (1 + 2 * noise.regional * fragments)
    up, down = (up + trust * fragments) / (before.widths + trust * bases), down / after.widths
    guesses = Guesses(
        np.maximum(before.starts - firsts, 0),
        np.where(closing, WIDTH, np.clip(after.ends - firsts, REACH + 1, WIDTH)),
        up,
        np.where(closing, np.clip(unspliced[ends.regions], _STRAY_SHARE * up, up / 3), down),
    )
    white = BIN * (noise.white + noise.regional * (1 - noise.persistence)) / noise.inflation
    chances = position_likelihoods(counts, guesses, noise.regional / noise.inflation, white)
    support, plain = np.zeros(len(firsts)), summarise(chances)
    if references:
        kinds = [
            *polya.sequence_odds(references, reads.part, firsts, WIDTH, direction),
            _annotated_odds(search, references, firsts),
        ]
        for kind in closing, ~closing:
            usual = [share * bool(references.genome) for share in _USUAL_SEQUENCE_SHARES]
            usual += [_USUAL_ANNOTATED_SHARE * bool(references.last_exons.contigs)]
            chances[kind] *= mix_prior(chances[kind], [odds[kind] for odds in kinds], usual)
        support = np.log(np.maximum(chances.sum(axis=1, dtype=float), 1e-9))
        if references.genome:
            chances = _with_tails(search, references, chances, windows)
    best, low, high = (firsts + column for column in (summarise(chances) if references else plain))
    # Each end keeps to its own half of the stretch to a neighbour, so that their order holds.
    floors = np.where(ends.firsts(), before.starts, (before.starts + before.ends + BIN) // 2)
    ceilings = np.where(
        ends.lasts(), np.roll(before.starts, -1), (after.starts + after.ends - BIN) // 2
    )
    ceilings[-1:] = firsts[-1:] + WIDTH
    best = np.minimum(np.maximum(best, floors + 1), ceilings)
    low, high = np.minimum(low, best), np.maximum(high, best)
    return ends._replace(positions=best, lows=low, highs=high), firsts + plain[0], support


def _annotated_odds(search: Search, references: References, firsts: Ints) -> Floats:
    known = references.annotated_ends(search.reads.part, search.strand)
    rows, near = ranges(*np.searchsorted(known, [firsts, firsts + WIDTH]))
    columns = known[near] - firsts[rows]
    odds = np.zeros((len(firsts), WIDTH + 2 * _ANNOTATED_SPREAD), np.float32)
    shape = np.exp(-np.abs(np.arange(-_ANNOTATED_SPREAD, _ANNOTATED_SPREAD + 1)) / 2)
    shape[_ANNOTATED_SPREAD] += shape.sum()
    for shift, weight in enumerate(shape * _BASES_AN_ANNOTATED_END / shape.sum()):
        odds[rows, columns + shift] = np.maximum(odds[rows, columns + shift], weight)
    return odds[:, _ANNOTATED_SPREAD:-_ANNOTATED_SPREAD]


def _with_tails(search: Search, references: References, chances: Floats, windows: Bins) -> Floats:
    """Even one clipped tail is worth much in a site's position."""
    tails = np.zeros(chances.size, np.int32)
    for library in search.reads.short:
        tails += search.reads.count(library, library.cleaved_ends(search.strand), windows)
    rows, columns = np.nonzero(tails.reshape(chances.shape)[:, :-1])
    ends = windows.starts[rows] + columns + 1
    real = ~polya.internally_primed(references, search.reads.part, ends, search.direction)
    rows, columns = rows[real], columns[real]
    chances[rows, columns + 1] *= _TAIL_ODDS * tails[rows * WIDTH + columns]
    return chances


def mature_chance(
    search: Search, ends: Ends, closing: Flags, total: Ints, rate: Floats, precursors: Precursors
) -> Floats:
    """The chance that the stretch before each end holds more than unspliced RNA and stray reads."""
    regions = search.regions.take(ends.regions)
    top = rate[ends.firsts()][np.cumsum(ends.firsts()) - 1]
    ends_a_base = top / np.maximum(regions.depths, 1e-9)
    intronic = np.maximum(
        regions.background * ends_a_base * closing, precursors.rates[ends.regions]
    )
    unseen = (regions.runs < 0) & ~ends.firsts()
    intronic = np.maximum(intronic, unseen * _INTRONLESS_RUN_ON * precursors.share * top)
    background = _BACKGROUND_MARGIN * intronic + _BACKGROUND_SHARE * top * closing
    ratio = np.maximum(rate / np.maximum(background, 1e-12), 1)
    # One fragment is a given, since coverage reaches here.
    evidence = np.maximum(total - 1, 0) * (np.log(ratio) - 1 + 1 / ratio)
    return logistic(evidence - np.where(ends.firsts() | ~closing, 2.0, 6.0))


def closing_chance(
    search: Search, ends: Ends, rate: Floats, unspliced: Floats, noise: Noise
) -> Floats:
    """The chance that a transcript ends about where coverage stops.

    It may instead be an internal exon with no spliced read. Sparse reads may stop well short of
    the end, and those of unspliced RNA may go on past it.
    """
    regions = search.regions.take(ends.regions)
    is_short = ends.positions - regions.starts < _LONGEST_USUAL_INTERNAL_EXON
    terminal = logistic(0.8 * regions.depths + np.where(is_short, -5.0, 1.0))

    def last(reach: int) -> tuple[Ints, Ints]:
        starts = np.maximum(ends.positions - reach, search.segments(ends)[0].starts)
        bins = whole(search.direction, starts, ends.positions)
        return search.reads.pooled_fragment_ends(search.strand, bins), bins.widths

    # The rate near the end is gamma-distributed around the segment's.
    counts, widths = last(_LOCAL)
    shape = 1 / (2 * noise.regional + _LEAST_SWING)
    exposure = shape / np.maximum(rate, 1e-9) + widths
    reached = 1 - (1 + _SAME_END / exposure) ** -(shape + np.maximum(counts - 1, 0))
    counts, widths = last(_SAME_END)
    stray = np.clip(unspliced, 1e-12, np.maximum(rate, 1e-12))
    # Against stray reads alone: the transcript's own, at the full rate or tapering off.
    own = np.maximum(np.outer([1, _TAPERED], rate), stray)
    odds = np.logaddexp(*(counts * np.log(own / stray) - (own - stray) * widths))
    odds -= np.log(2 * stray * _SAME_END)
    chance: Floats = terminal * reached * logistic(odds)
    return chance


def _is_used(ends: Ends, counts: Ints, before: Floats, after: Floats, least: float) -> Flags:
    """Whether enough transcripts end here, in all samples together or clearly in one."""
    first = np.flatnonzero(ends.firsts())[np.cumsum(ends.firsts()) - 1]
    excess = before - after - least * before[:, first]
    error = (before + after) / np.sqrt(np.maximum(counts, 1))
    used: Flags = (excess.sum(axis=0) > 0) | (excess > 3 * error).any(axis=0)
    return used


def _is_steep(before: Floats, after: Floats, fold: float) -> Flags:
    return np.logical_or(((before >= fold * after) & (before > 0)).any(axis=0), fold == 1)


def logistic(log_odds: Floats) -> Floats:
    chances: Floats = 1 / (1 + np.exp(-np.clip(log_odds, -40, 40)))
    return chances


def isoscm_ends(search: Search) -> Ends:
    """The published model's change points, and the end of coverage where none is near it."""
    (reads, _, direction, regions, settings), strand = search, search.strand
    stops = regions.ends + settings.extension * regions.closed
    widths = np.maximum(settings.window, -(-(stops - regions.starts) // _MOST_WINDOWS))
    bins = tile(direction, regions.starts, stops - (stops - regions.starts) % widths, widths)
    counts = np.array(
        [
            np.maximum(
                reads.count(library, library.read_ends(strand, direction), bins),
                reads.count(library, library.read_ends(strand, -direction), bins, side=-1),
            )
            for library in reads.short
        ]
    )
    signals = Signals(bins.offsets, counts, np.ones(counts.shape[1]))
    falls, chances = isoscm.segment(signals, ~regions.internal, settings)
    cuts = np.flatnonzero(falls)
    rows = np.searchsorted(bins.offsets, cuts, side="right") - 1
    positions = regions.starts[rows] + widths[rows] * (cuts - bins.offsets[rows])
    inside = positions < regions.ends[rows] + widths[rows]
    cuts, rows = cuts[inside], rows[inside]
    positions = np.minimum(positions[inside], regions.ends[rows])
    # Of the change points that close on the end of coverage, the first stands for all.
    near = regions.closed[rows] & (regions.ends[rows] - positions <= _SAME_END)
    single = ~(near & np.append(False, near[:-1] & (rows[1:] == rows[:-1])))
    unmarked = np.setdiff1d(np.flatnonzero(regions.closed), rows[near])
    last_windows = (
        bins.offsets[unmarked] + (regions.ends - regions.starts)[unmarked] // widths[unmarked]
    )
    last_windows = np.minimum(last_windows, bins.offsets[unmarked + 1] - 1)
    rows, positions = (
        np.append(rows[single], unmarked),
        np.append(positions[single], regions.ends[unmarked]),
    )
    confidence = np.append(chances, 0)[np.append(cuts[single], last_windows)]
    margins = widths[rows] // 2
    stepped = np.ones(len(rows), np.bool_)
    ends = Ends(rows, positions, positions - margins, positions + margins, confidence, stepped)
    ends = ends.take(np.argsort(positions))
    steep = _is_steep(*search.levels(ends)[1:], settings.min_drop)
    return ends.take(steep & (ends.confidence >= settings.min_confidence))
