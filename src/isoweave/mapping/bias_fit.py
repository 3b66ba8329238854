"""Learning the curves of bias from where fragments lie within their transcripts.

Abundances are free, so nothing is learned from which transcripts are expressed. Each round shares
the fragments among isoforms, then takes a Newton step on the logs of the curves, which are
straight between knots. A curve that the data do not call for is left flat.
"""

from dataclasses import dataclass

import numpy as np

from isoweave.mapping.bias import BIN_VALUES, BINS, CURVES
from isoweave.mapping.bias_sample import Places, Sample, share_fragments
from isoweave.model.arrays import Flags, Floats, Ints
from isoweave.runtime.jit import kernel

_NEAR = [0, 50, 120, 220, 350]
_FAR = [*_NEAR, 550, 850, 1300, 2000, 3000, 4500, 6500, 9000, 13_000]
_ALONG = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]
_GC = [0.15, 0.25, *np.arange(0.3, 0.76, 0.05), 0.85]
_LEAST_FACTOR = {"from_3_prime": 1e-3, "from_5_prime": 1e-3, "along": 1e-2, "gc": 1e-2}

_ROUNDS = 12
_TESTING_ROUND = 2
_SHARING_STEPS = 4
_OVERSHOOT = 1.3
_LARGEST_STEP = 1.5
# How far a knot's log is expected to lie from the line through its neighbours, and from 0.
_BEND, _REACH = 0.1, 5.0
# A curve is kept if its chi-square is above this, plus so much a knot and so much a fragment.
_EVIDENCE, _EVIDENCE_PER_KNOT, _EVIDENCE_PER_FRAGMENT = 25, 3, 0.02**2
# Isoforms with less than about a fragment are taken for absent, or they would soak up the bias.
_SPARSITY = 0.5

_LONG = 1500
_TAG_REACH, _TAG_SHARE, _FEWEST_TAG_CLUSTERS = 500, 0.75, 3


@dataclass(frozen=True)
class Bias:
    curves: Floats
    """Each has a peak of 1."""
    found: list[str]
    """The names of those that are not flat."""
    is_tag: bool
    """Whether the fragments of most long genes gather at the 3' end."""


NO_BIAS = Bias(np.ones(BINS), [], False)


@dataclass(frozen=True)
class _Basis:
    matrix: Floats
    """The logs of the curves are this times the coefficients, one a knot."""
    penalty: Floats
    names: list[str]
    """The curve of each coefficient."""


def learn_bias(sample: Sample) -> Bias:
    shares, reads, expected = _share(sample, NO_BIAS.curves, sample.reads)
    basis = _basis(_leans_to_3_prime(sample, shares))
    coefficients, active = np.zeros(len(basis.names)), np.ones(len(basis.names), np.bool_)
    for number in range(_ROUNDS):
        surplus = _tally(sample.hits.bins, shares) - _tally(sample.grid.bins, expected)
        if number <= _TESTING_ROUND:
            information = _information(sample.grid, expected, basis.matrix)
        curvature = information + basis.penalty
        pull = basis.matrix.T @ surplus + information @ coefficients
        if number >= _TESTING_ROUND:
            active = _called_for(curvature, pull, basis.names, active, shares.sum())
            if not active.any():
                return NO_BIAS
        step = _solve(curvature, pull, active) - coefficients
        step *= min(_OVERSHOOT, _LARGEST_STEP / np.abs(step).max(initial=1e-9))
        coefficients = (coefficients + step) * active
        curves = np.exp(basis.matrix @ coefficients)
        shares, reads, expected = _share(sample, curves, reads)
        if number > _TESTING_ROUND and np.abs(step).max() < 0.01:
            break
    seen = _tally(sample.hits.bins, shares)
    for name, bins in CURVES.items():
        # The peak is looked for where there are fragments; elsewhere the curve is a guess.
        cumulative = np.cumsum(seen[bins]) / seen[bins].sum()
        low, high = np.searchsorted(cumulative, [0.002, 0.998])
        curves[bins] = np.clip(
            curves[bins] / curves[bins][low : high + 1].max(), _LEAST_FACTOR[name], 1
        )
    found = list(dict.fromkeys(np.array(basis.names)[active].tolist()))
    return Bias(curves, found, _is_tag(sample, shares))


def _basis(from_3_prime: bool) -> _Basis:
    """Within a transcript, a steady fall from one end is a steady rise from the other.

    Bias is taken to lose fragments, so only the better covered end's curve reaches far.
    """
    ends = (_FAR, _NEAR) if from_3_prime else (_NEAR, _FAR)
    knots_of = dict(zip(CURVES, [*ends, _ALONG, _GC], strict=True))
    names = [name for name, knots in knots_of.items() for _ in knots]
    matrix, bends = np.zeros((BINS, len(names))), np.zeros((len(names), len(names)))
    for name, knots in knots_of.items():
        first = names.index(name)
        for number, corner in enumerate(np.eye(len(knots))):
            matrix[CURVES[name], first + number] = np.interp(BIN_VALUES[name], knots, corner)
        for number in range(1, len(knots) - 1):
            before, after = np.diff(knots[number - 1 : number + 2])
            line = np.array([after, -before - after, before]) / (before + after)
            bends[first + number, first + number - 1 : first + number + 2] = line
    return _Basis(matrix, bends.T @ bends / _BEND**2 + np.eye(len(names)) / _REACH**2, names)


def _solve(curvature: Floats, pull: Floats, active: Flags) -> Floats:
    solution = np.zeros(len(pull))
    solution[active] = np.linalg.solve(curvature[np.ix_(active, active)], pull[active])
    return solution


def _called_for(
    curvature: Floats, pull: Floats, names: list[str], active: Flags, fragments: float
) -> Flags:
    """Drop curves, the least needed first, while the fit hardly suffers."""
    while active.any():
        best, margins = pull @ _solve(curvature, pull, active), []
        for name in dict.fromkeys(np.array(names)[active]):
            rest = active & (np.array(names) != name)
            needed = _EVIDENCE + _EVIDENCE_PER_KNOT * names.count(name)
            needed += _EVIDENCE_PER_FRAGMENT * fragments
            margins.append(((best - pull @ _solve(curvature, pull, rest)) / needed, rest))
        margin, rest = min(margins, key=lambda pair: pair[0])
        if margin > 1:
            break
        active = rest
    return active


def _information(grid: Places, expected: Floats, matrix: Floats) -> Floats:
    """The covariance of the knots' weights within transcripts, summed over fragments."""
    columns = np.argsort(-matrix, axis=1)[:, :2]
    return _covariance(grid, expected, columns, np.take_along_axis(matrix, columns, 1))


@kernel
def _covariance(grid: Places, expected: Floats, columns: Ints, values: Floats) -> Floats:
    """Each bin has weights `values` on two knots, `columns`."""
    size = columns.max() + 1
    result, sums, total = np.zeros((size, size)), np.zeros(size), 0.0
    for place in range(len(expected)):
        if expected[place]:
            total += expected[place]
            for one in range(8):
                bin_one = grid.bins[place, one >> 1]
                row, weight = columns[bin_one, one & 1], expected[place] * values[bin_one, one & 1]
                sums[row] += weight
                for other in range(8):
                    bin_other = grid.bins[place, other >> 1]
                    result[row, columns[bin_other, other & 1]] += (
                        weight * values[bin_other, other & 1]
                    )
        if total and (place + 1 == len(expected) or grid.owners[place + 1] != grid.owners[place]):
            for row in range(size):
                for column in range(size):
                    result[row, column] -= sums[row] * sums[column] / total
            sums[:], total = 0.0, 0.0
    return result


@kernel
def _tally(bins: Ints, weights: Floats) -> Floats:
    totals = np.zeros(BINS)
    for place in range(len(weights)):
        for curve in range(4):
            totals[bins[place, curve]] += weights[place]
    return totals


@kernel
def _biased(places: Places, curves: Floats) -> Floats:
    weights = places.weights.copy()
    for place in range(len(weights)):
        for curve in range(4):
            weights[place] *= curves[places.bins[place, curve]]
    return weights


def _share(sample: Sample, curves: Floats, reads: Floats) -> tuple[Floats, Floats, Floats]:
    """A few steps of EM: each hit's share, each transcript's reads, and the grid's part of them."""
    hits, grid = sample.hits, sample.grid
    fits, places = _biased(hits, curves), _biased(grid, curves)
    totals = np.bincount(grid.owners, places)
    for _ in range(_SHARING_STEPS):
        shares, reads = share_fragments(
            hits, fits, np.maximum(reads - _SPARSITY, 1e-3 * reads + 1e-9) / totals
        )
    return shares, reads, places * (reads * (reads > 1e-3) / totals)[grid.owners]


def _values(sample: Sample, name: str) -> Floats:
    bins = sample.hits.bins[:, list(CURVES).index(name)]
    return BIN_VALUES[name][bins - CURVES[name].start]


def _leans_to_3_prime(sample: Sample, shares: Floats) -> bool:
    is_long = sample.lengths[sample.hits.transcripts] >= _LONG
    return bool((shares * is_long) @ (_values(sample, "along") - 0.5) >= 0)


def _is_tag(sample: Sample, shares: Floats) -> bool:
    """The median over genes, because some end at a site that is not annotated."""
    hits = sample.hits
    clusters = sample.clusters[hits.transcripts]
    on_long = shares * (sample.lengths[hits.transcripts] >= _LONG)
    totals = np.bincount(clusters, on_long)
    near = np.bincount(clusters, on_long * (_values(sample, "from_3_prime") < _TAG_REACH))
    near = (near / np.maximum(totals, 1))[totals >= 15]
    return len(near) >= _FEWEST_TAG_CLUSTERS and bool(np.median(near) >= _TAG_SHARE)
