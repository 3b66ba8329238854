"""The likelihood of all libraries, laid out so that each block can be solved alone."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from isoweave.abundance.libraries import Library
from isoweave.abundance.partition import Partition
from isoweave.model.arrays import Bytes, Floats, Ints, offsets_of
from isoweave.runtime.jit import inline, kernel
from isoweave.runtime.progress import Advance, ignore
from isoweave.runtime.threads import ordered_map

_ENTRIES_PER_TASK = 50_000
_ENTRIES_PER_POSITION = 10


class Units(NamedTuple):
    """Units by block. One that spans several blocks has a part in each."""

    counts: Floats
    libraries: Ints
    sources: Ints
    """For a part, its unit's number in its library; else -1."""
    outside: Floats
    """For a part, the rate that the other blocks give its unit."""
    offsets: Ints
    columns: Bytes
    """Positions, counted from the block's first."""
    weights: Floats


class Problem(NamedTuple):
    block_offsets: Ints
    families: Ints
    unit_offsets: Ints
    """Each block's range of `units`."""
    units: Units
    unique: Floats
    """By library and position: the reads of units with one transcript, which `units` omits."""
    exposure: Floats
    dispersion: Floats


def lay_out(libraries: Sequence[Library], parts: Partition) -> Problem:
    blocks = len(parts.block_offsets) - 1
    block_of = np.repeat(np.arange(blocks), np.diff(parts.block_offsets))
    columns = np.arange(len(block_of)) - parts.block_offsets[block_of]
    # A transcript's block above bit 8 and its column below; -1 for all but the first of twins.
    places = np.full(len(parts.position_of), -1, np.int32)
    places[parts.members] = block_of << 8 | columns
    unique = np.zeros((len(libraries), len(places)))

    def deal(cursors: Ints, units: Units) -> None:
        unique[:] = 0
        for number, library in enumerate(libraries):
            _deal(library.evidence.rows, number, places, unique[number], cursors, units)

    sizes = np.zeros((blocks, 2), np.int64)
    deal(sizes, _empty_units(0, 0))
    unit_offsets, entry_offsets = offsets_of(sizes[:, 0]), offsets_of(sizes[:, 1])
    units = _empty_units(unit_offsets[-1], entry_offsets[-1])
    deal(np.column_stack((unit_offsets[:-1], entry_offsets[:-1])), units)
    return Problem(
        parts.block_offsets,
        parts.families,
        unit_offsets,
        units,
        np.ascontiguousarray(unique[:, parts.members]),
        np.array([library.exposure[parts.members] for library in libraries]),
        np.array([library.dispersion for library in libraries]),
    )


def _empty_units(units: int, entries: int) -> Units:
    return Units(
        counts=np.empty(units),
        libraries=np.empty(units, np.int16),
        sources=np.empty(units, np.int32),
        outside=np.zeros(units),
        offsets=np.zeros(units + 1, np.int64),
        columns=np.empty(entries, np.uint8),
        weights=np.empty(entries, np.float32),
    )


@kernel
def _deal(
    rows: tuple[Floats, Ints, Ints, Floats], library: int, places: Ints, unique: Floats,
    cursors: Ints, units: Units,
) -> None:  # fmt: skip
    """Advance each block's unit and entry cursors, and fill `units` unless it is empty."""
    counts, offsets, transcripts, weights = rows
    last_unit = np.full(len(cursors), -1)
    for unit in range(len(counts)):
        size = only = spans_blocks = 0
        for transcript in transcripts[offsets[unit] : offsets[unit + 1]]:
            if places[transcript] >= 0:
                spans_blocks |= size > 0 and places[transcript] >> 8 != places[only] >> 8
                size, only = size + 1, transcript
        if size == 1:
            unique[only] += counts[unit]
            continue
        for entry in range(offsets[unit], offsets[unit + 1]):
            place = places[transcripts[entry]]
            if place < 0:
                continue
            block = place >> 8
            is_new = last_unit[block] != unit
            last_unit[block] = unit
            cursors[block, 0] += is_new
            cursors[block, 1] += 1
            if len(units.counts):
                part, end = cursors[block, 0] - 1, cursors[block, 1]
                if is_new:
                    units.counts[part], units.libraries[part] = counts[unit], library
                    units.sources[part] = unit if spans_blocks else -1
                units.offsets[part + 1] = end
                units.columns[end - 1], units.weights[end - 1] = place & 255, weights[entry]


def update_outside(problem: Problem, libraries: Sequence[Library], abundance: Floats) -> Ints:
    """Tell each block what the others now hold, by position; return the blocks that it affects."""
    units = problem.units
    split = np.flatnonzero(units.sources >= 0)
    blocks = np.searchsorted(problem.unit_offsets, split, "right") - 1
    first_unit = offsets_of([len(library.evidence.counts) for library in libraries])
    sources = first_unit[units.libraries[split]] + units.sources[split]
    own = _rates(units, split, problem.block_offsets[blocks], abundance)
    units.outside[split] = np.maximum(np.bincount(sources, own)[sources] - own, 0)
    return np.unique(blocks)


@kernel
def _rates(units: Units, chosen: Ints, first_positions: Ints, abundance: Floats) -> Floats:
    rates = np.empty(len(chosen))
    for number, unit in enumerate(chosen):
        rates[number] = own_rate(units, unit, abundance[first_positions[number] :])
    return rates


@inline
def own_rate(units: Units, unit: int, abundance: Floats) -> float:
    """What a block, whose `abundance` this is, adds to a unit's rate."""
    rate = 0.0
    for entry in range(units.offsets[unit], units.offsets[unit + 1]):
        rate += units.weights[entry] * abundance[units.columns[entry]]
    return rate


@inline
def trust(problem: Problem, library: int, position: int, abundance: float) -> float:
    """A negative binomial count has this share of a Poisson count's score and information."""
    excess: float = problem.dispersion[library] * problem.exposure[library, position] * abundance
    return 1 / (1 + excess)


def for_blocks(
    solve: Callable[[Ints], None],
    problem: Problem,
    blocks: Ints,
    threads: int,
    advance: Advance = ignore,
) -> None:
    """Call `solve` on runs of `blocks`. The runs do not depend on the number of threads."""
    entries = np.diff(problem.units.offsets[problem.unit_offsets])
    work = (entries + _ENTRIES_PER_POSITION * np.diff(problem.block_offsets))[blocks]
    task_of_block = np.cumsum(work) // _ENTRIES_PER_TASK
    tasks = np.split(blocks, np.flatnonzero(np.diff(task_of_block)) + 1) if len(blocks) else []
    for _ in ordered_map(solve, tasks, threads):
        advance(1 / len(tasks))
