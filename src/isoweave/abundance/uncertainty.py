"""Draws from the posterior, and the isoforms that the reads cannot tell apart."""

import numpy as np

from isoweave.abundance.inference import Inference
from isoweave.abundance.marginal import BINS, Cells, cut_cells
from isoweave.abundance.partition import find_root
from isoweave.abundance.prior import LEVELS, Prior
from isoweave.abundance.problem import Problem, for_blocks
from isoweave.abundance.propagation import (
    Posterior,
    Scratch,
    make_cavity,
    new_scratch,
    pass_messages,
)
from isoweave.abundance.quadratic import Quadratic, add_multiple, dot, expand, factorize, solve
from isoweave.model.arrays import Floats, Ints
from isoweave.runtime.jit import helper, kernel
from isoweave.runtime.progress import Advance

_FEWEST_GROUP_READS = 5.0
_TWIN_CONCENTRATION = 0.5


def draw_replicates(
    inference: Inference, count: int, seed: int, threads: int, advance: Advance
) -> Floats:
    """Independent draws of abundance, by transcript and replicate."""
    problem, position_of = inference.problem, inference.parts.position_of
    draws = np.empty((len(problem.families), count), np.float32)

    def draw(blocks: Ints) -> None:
        random = np.random.default_rng([seed, blocks[0]])
        scratch = new_scratch(problem, blocks)
        _draw(problem, inference.prior, inference.posterior, blocks, scratch, random, draws)

    for_blocks(draw, problem, np.arange(len(problem.block_offsets) - 1), threads, advance)
    # Nothing says how twins divide their reads, so the replicates try every way.
    twins = np.flatnonzero(np.bincount(position_of)[position_of] > 1)
    _, sets = np.unique(position_of[twins], return_inverse=True)
    shares = np.random.default_rng(seed).gamma(_TWIN_CONCENTRATION, size=(len(twins), count))
    totals = np.zeros_like(shares)
    np.add.at(totals, sets, shares)
    draws = draws[position_of]
    draws[twins] *= shares / totals[sets]
    return draws


@kernel
def _draw(
    problem: Problem, prior: Prior, state: Posterior, blocks: Ints, scratch: Scratch,
    random: np.random.Generator, draws: Floats,
) -> None:  # fmt: skip
    """Draw one transcript after another, each from its true prior times its cavity.

    The cavity is that of the block's normal, given the transcripts drawn so far. The largest
    transcripts come last, so they make up the block's total for whatever the others took.
    """
    quadratic, factor, centre = scratch.quadratic, scratch.factor, scratch.centre
    for block in blocks:
        first, last = problem.block_offsets[block], problem.block_offsets[block + 1]
        size = last - first
        expand(problem, block, state.mean[first:last], quadratic)
        pass_messages(problem, prior, state, first, size, scratch)
        priors = np.empty((size, BINS))
        for column in range(size):
            table = prior.table[prior.kinds.of_transcript[first + column]]
            for number in range(BINS):
                priors[column, number] = dot(table[number], scratch.messages[column], LEVELS)
        order = scratch.positions
        _sort_by_falling_reads(state.mean[first:last], quadratic.exposure, order)
        for row in range(size):
            for other in range(row + 1):
                factor[row, other] = quadratic.curvature[order[row], order[other]]
            factor[row, row] += state.site_precision[first + order[row]]
            centre[row] = quadratic.linear[order[row]] + state.site_slope[first + order[row]]
        factorize(factor, size)
        solve(factor, centre, size)
        for replicate in range(draws.shape[1]):
            shift = scratch.vector
            shift[:] = 0.0
            for row in range(size - 1, -1, -1):
                column, pivot = order[row], factor[row, row]
                # The first transcript drawn has the same cavity in every replicate.
                if replicate == 0 or row < size - 1:
                    slope = pivot * (pivot * centre[row] - shift[row])
                    slope -= state.site_slope[first + column]
                    precision = pivot**2 - state.site_precision[first + column]
                    cut_cells(make_cavity(quadratic, column, slope, precision), scratch.cells, row)
                value = _pick(scratch.cells, row, priors[column], random.random())
                draws[first + column, replicate] = value
                add_multiple(shift, value - centre[row], factor[row], row)


@helper
def _sort_by_falling_reads(abundance: Floats, exposure: Floats, order: Ints) -> None:
    for column in range(len(abundance)):
        reads, row = abundance[column] * exposure[column], column
        while row and abundance[order[row - 1]] * exposure[order[row - 1]] < reads:
            order[row] = order[row - 1]
            row -= 1
        order[row] = column


@helper
def _pick(cells: Cells, row: int, prior: Floats, quantile: float) -> float:
    total = 0.0
    for cell in range(cells.counts[row]):
        total += cells.masses[row, cell] * prior[cells.bins[row, cell]]
    rest, value = quantile * total, 0.0
    for cell in range(cells.counts[row]):
        mass = cells.masses[row, cell] * prior[cells.bins[row, cell]]
        value = cells.values[row, cell]
        if rest < mass:
            value += (rest / mass - 0.5) * cells.widths[row, cell]
            break
        rest -= mass
    return value


def find_groups(inference: Inference, threads: int) -> Ints:
    """A number for each transcript, which it shares with those that it cannot be told from."""
    problem = inference.problem
    parents = np.arange(len(problem.families))

    def link(blocks: Ints) -> None:
        quadratic = new_scratch(problem, blocks).quadratic
        _link(problem, inference.posterior.mean, blocks, quadratic, parents)

    shared = np.flatnonzero(np.diff(problem.unit_offsets))
    for_blocks(link, problem, shared, threads)
    return parents[inference.parts.position_of]


@kernel
def _link(
    problem: Problem, abundance: Floats, blocks: Ints, quadratic: Quadratic, parents: Ints
) -> None:
    for block in blocks:
        first, last = problem.block_offsets[block], problem.block_offsets[block + 1]
        expand(problem, block, abundance[first:last], quadratic)
        for one in range(last - first):
            for other in range(one):
                if _are_inseparable(quadratic, last - first, one, other):
                    parents[find_root(parents, first + one)] = find_root(parents, first + other)
        for position in range(first, last):
            parents[position] = find_root(parents, position)


@helper
def _are_inseparable(quadratic: Quadratic, size: int, one: int, other: int) -> bool:
    """Whether the data show the two together, yet every split between them fits about as well.

    That is: giving all their reads to either one costs under 2 in log likelihood.
    """
    exposure, point, curvature = quadratic.exposure, quadratic.point, quadratic.curvature
    reads_one, reads_other = point[one] * exposure[one], point[other] * exposure[other]
    reads = reads_one + reads_other
    shared = curvature[one, other] / (exposure[one] * exposure[other])
    if quadratic.unique[one] or quadratic.unique[other] or shared * reads**2 < _FEWEST_GROUP_READS:
        return False
    bend = curvature[one, one] / exposure[one] ** 2 - 2 * shared
    bend += curvature[other, other] / exposure[other] ** 2
    slope = quadratic.linear[one] / exposure[one] - quadratic.linear[other] / exposure[other]
    for column in range(size):
        pull = curvature[one, column] / exposure[one] - curvature[other, column] / exposure[other]
        slope -= pull * point[column]
    best = min(max(slope / (bend + 1e-300), -reads_one), reads_other)
    highest = best * (slope - bend * best / 2)
    lowest = min(
        reads_other * (slope - bend * reads_other / 2), -reads_one * (slope + bend * reads_one / 2)
    )
    return bool(highest - lowest < 2)
