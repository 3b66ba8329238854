"""One long read against one transcript: a chain of shared seeds, and edit distances between them.

Distances come from furthest-reaching diagonals (Ukkonen 1985), whose cost is the square of the
edits rather than the product of the lengths. Positions are on the transcript's strand.
"""

from typing import NamedTuple

from isoweave.mapping.long_hits import BASES_AN_EDIT, BURST, NO_GAP, STRUCTURAL, write_hit
from isoweave.mapping.packed import WORD, Packed, differences
from isoweave.mapping.seeds import K
from isoweave.model.arrays import Ints
from isoweave.runtime.intrinsics import leading_zeros, trailing_zeros
from isoweave.runtime.jit import helper, inline

MAX_EDITS = 500
"""Between two seeds, or beyond the last."""
FRONT_SIZE = 2 * MAX_EDITS + 5

IN_READ, IN_TRANSCRIPT, _SCORE, _PREVIOUS = range(4)
ANCHOR_COLUMNS = 4

_DROP = 30
"""An extension ends when its score falls this far."""
_LAG = 60
"""Between seeds, a diagonal this many bases behind the leader is given up."""
_LOOK_BACK = 48
_UNREACHED = -(1 << 30)
_DRIFT = 0.05
"""How far, a base, errors alone may shift an alignment's diagonal."""
_FOREIGN_EDITS = 20
_FOREIGN_RATE = 0.25
"""A stretch with so many edits beyond this rate, and beyond a burst, is another exon."""


class Pair(NamedTuple):
    reads: Packed
    read: int
    reference: Packed
    transcript: int


@inline
def _matching(pair: Pair, in_read: int, in_transcript: int, room: int, leftward: bool) -> int:
    """How many bases match from two positions, up to `room`."""
    matched = 0
    while matched < room:
        count = min(room - matched, WORD)
        step = -matched - count if leftward else matched
        word = differences(
            pair.reads, pair.read, in_read + step,
            pair.reference, pair.transcript, in_transcript + step, count,
        )  # fmt: skip
        if word:
            if leftward:
                return matched + count - 32 + (leading_zeros(word) >> 1)
            return matched + (trailing_zeros(word) >> 1)
        matched += count
    return matched


@helper
def advance(
    pair: Pair,
    origin: tuple[int, int],
    room: tuple[int, int],
    leftward: bool,
    to_corner: bool,
    front: Ints,
) -> tuple[int, int, int]:
    """Align away from `origin`; return the read's and the transcript's bases used, and the edits.

    With `to_corner` all of `room` is used. Otherwise the alignment stops where it scores best.
    `front` holds, for each diagonal, the most read bases that so many edits can reach.
    """
    (in_read, in_transcript), (read_room, transcript_room) = origin, room
    sign, centre = -1 if leftward else 1, MAX_EDITS + 2
    corner, shorter = transcript_room - read_room, min(read_room, transcript_room)
    front[centre] = reach = _matching(pair, in_read, in_transcript, shorter, leftward)
    best, best_score = (reach, reach, 0), 2 * reach
    low = high = 0
    for edits in range(1, MAX_EDITS + 1):
        # Scores are doubled here, since they count the bases of both sequences.
        penalty = 2 * BASES_AN_EDIT * edits
        if to_corner:
            if low <= corner <= high and front[centre + corner] == read_room:
                return read_room, transcript_room, edits - 1
        elif low > high or 2 * shorter + edits - penalty <= best_score:
            return best
        front[centre + low - 1] = front[centre + high + 1] = front[centre + high + 2] = _UNREACHED
        low, high = max(low - 1, -read_room), min(high + 1, transcript_room)
        below, lead, leader = _UNREACHED, _UNREACHED, 0
        for diagonal in range(low, high + 1):
            here, limit = front[centre + diagonal], min(read_room, transcript_room - diagonal)
            reach = min(max(below, max(here, front[centre + diagonal + 1]) + 1), limit)
            at = in_read + sign * reach, in_transcript + sign * (reach + diagonal)
            reach += _matching(pair, at[0], at[1], limit - reach, leftward)
            below, front[centre + diagonal] = here, reach
            if 2 * reach + diagonal > lead:
                lead, leader = 2 * reach + diagonal, diagonal
        if lead - penalty > best_score:
            reach = front[centre + leader]
            best, best_score = (reach, reach + leader, edits), lead - penalty
        floor = lead - 2 * _LAG if to_corner else best_score + penalty - 2 * _DROP
        while low <= high and 2 * front[centre + low] + low < floor:
            low += 1
        while low <= high and 2 * front[centre + high] + high < floor:
            high -= 1
    return (read_room, transcript_room, max(read_room, transcript_room)) if to_corner else best


@inline
def _steps(anchors: Ints, earlier: int, later: int) -> tuple[int, int]:
    return (
        anchors[later, IN_READ] - anchors[earlier, IN_READ],
        anchors[later, IN_TRANSCRIPT] - anchors[earlier, IN_TRANSCRIPT],
    )


@inline
def _is_structural(read_step: int, transcript_step: int) -> bool:
    shift = abs(read_step - transcript_step)
    return shift >= STRUCTURAL + _DRIFT * (min(read_step, transcript_step) - K)


@inline
def _link(anchors: Ints, earlier: int, later: int) -> None:
    read_step, transcript_step = _steps(anchors, earlier, later)
    if read_step > 0 and transcript_step > 0:
        # One seed beyond a structural gap does not pay for it: it may be a repeat.
        cost = min(abs(read_step - transcript_step) // 2, K + 1)
        score = anchors[earlier, _SCORE] + min(read_step, transcript_step, K) - cost
        if score > anchors[later, _SCORE]:
            anchors[later, _SCORE], anchors[later, _PREVIOUS] = score, earlier


@helper
def _chain(anchors: Ints) -> int:
    """Link anchors, given in read order, to their predecessors; return the best chain's last."""
    last = 0
    for later in range(len(anchors)):
        anchors[later, _SCORE], anchors[later, _PREVIOUS] = K, -1
        _link(anchors, last, later)
        read_step, transcript_step = _steps(anchors, last, later)
        if anchors[later, _PREVIOUS] < 0 or abs(read_step - transcript_step) > 4:
            for earlier in range(later - 1, max(later - _LOOK_BACK, 0) - 1, -1):
                if anchors[earlier, _SCORE] + K > anchors[later, _SCORE]:
                    _link(anchors, earlier, later)
        if anchors[later, _SCORE] > anchors[last, _SCORE]:
            last = later
    return last


@helper
def _fill_chain(pair: Pair, anchors: Ints, later: int, front: Ints) -> tuple[int, int]:
    """The edits between a chain's anchors, and the place of any stretch that does not match."""
    edits = worst_edits = worst_size = worst_place = 0
    end = anchors[later, IN_READ] + K
    while anchors[later, _PREVIOUS] >= 0:
        earlier = anchors[later, _PREVIOUS]
        read_step, transcript_step = _steps(anchors, earlier, later)
        known = min(read_step, transcript_step, K)
        origin = anchors[earlier, IN_READ] + known, anchors[earlier, IN_TRANSCRIPT] + known
        room = read_step - known, transcript_step - known
        between = room[0] + room[1]
        if room[0] and room[1]:
            between = advance(pair, origin, room, False, True, front)[2]
        if between - worst_edits > _FOREIGN_RATE * (room[0] - worst_size):
            worst_edits, worst_size, worst_place = between, room[0], origin[0] + room[0] // 2
        edits, later = edits + between, earlier
    error_rate = (edits - worst_edits) / (end - anchors[later, IN_READ] - worst_size)
    limit = _FOREIGN_EDITS + _FOREIGN_RATE * worst_size + BURST * error_rate**2 / 2
    return edits, worst_place if worst_edits > limit else NO_GAP


@helper
def align(pair: Pair, is_reversed: int, anchors: Ints, front: Ints, hit: Ints) -> None:
    """Fill `hit`. A chain with a structural gap is not aligned base by base."""
    first = last = _chain(anchors)
    gap = NO_GAP
    while anchors[first, _PREVIOUS] >= 0:
        earlier = anchors[first, _PREVIOUS]
        read_step, transcript_step = _steps(anchors, earlier, first)
        if _is_structural(read_step, transcript_step):
            gap = anchors[earlier, IN_READ] + (read_step + K) // 2
        first = earlier

    edits = 0
    if gap == NO_GAP:
        edits, gap = _fill_chain(pair, anchors, last, front)

    length = pair.reads.lengths[pair.read]
    start = anchors[first, IN_READ] + 0, anchors[first, IN_TRANSCRIPT] + 0
    end = anchors[last, IN_READ] + K, anchors[last, IN_TRANSCRIPT] + K
    rest = length - end[0], pair.reference.lengths[pair.transcript] - end[1]
    before = after = (0, 0, 0)
    if gap == NO_GAP:
        before = advance(pair, start, start, True, False, front)
        after = advance(pair, end, rest, False, False, front)
        edits += before[2] + after[2]
    elif is_reversed:
        gap = length - gap
    clips = start[0] - before[0], rest[0] - after[0]
    spares = start[1] - before[1], rest[1] - after[1]
    write_hit(hit, pair.transcript, is_reversed, clips, spares, edits, gap)
