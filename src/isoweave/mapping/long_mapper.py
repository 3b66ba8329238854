"""Long reads against the seed index: vote for transcripts, then align to the likely ones."""

from typing import NamedTuple

import numpy as np

from isoweave.mapping.long_alignment import (
    ANCHOR_COLUMNS,
    FRONT_SIZE,
    IN_READ,
    IN_TRANSCRIPT,
    Pair,
    align,
)
from isoweave.mapping.long_hits import (
    HIT_COLUMNS,
    LEFT_CLIP,
    RIGHT_CLIP,
    TRANSCRIPT,
    Hits,
    molecule_clips,
)
from isoweave.mapping.packed import WORD, Packed, bases_at, pack, reverse_bases
from isoweave.mapping.seeds import (
    WINDOW,
    K,
    SeedIndex,
    bucket_of,
    find_seeds,
    is_occurrence,
    is_reversed,
    position_of,
    prefetch_bucket,
    transcript_of,
)
from isoweave.model.arrays import Bytes, Ints
from isoweave.model.dna import Sequences
from isoweave.runtime.intrinsics import prefetch, store_word
from isoweave.runtime.jit import helper, inline, kernel

MAX_OCCURRENCES = 1000
"""A seed that is more frequent is a repeat, and is not looked up."""
MAX_CANDIDATES = 1000

_MAX_MATCHES = 1 << 19
_SEED_SPACING = 14
"""After a seed that is found, those that mostly overlap it add nothing."""
_CHIMERIC_SEEDS = 4
_TARGET, _IN_READ, _IN_TRANSCRIPT = range(3)


class _Scratch(NamedTuple):
    """A target is a transcript above the bit that says whether the read is reversed on it."""

    ranks: Ints
    seeds: Ints
    matches: Ints
    votes: Ints
    """One a target; zero between reads."""
    targets: Ints
    anchors: Ints
    front: Ints


def map_long_reads(index: SeedIndex, genes: Ints, reads: Sequences) -> Hits:
    forward = pack(reads)
    backward = forward._replace(
        bits=np.zeros_like(forward.bits), unknown=np.zeros_like(forward.unknown)
    )
    count, longest = len(forward.lengths), forward.lengths.max()
    scratch = _Scratch(
        ranks=np.empty((2, longest + WINDOW), np.int32),
        seeds=np.empty(longest + 1, np.int64),
        matches=np.empty((_MAX_MATCHES, 3), np.int32),
        votes=np.zeros(2 * len(genes), np.int32),
        targets=np.empty(_MAX_MATCHES, np.int32),
        anchors=np.empty((_MAX_MATCHES, ANCHOR_COLUMNS), np.int32),
        front=np.empty(FRONT_SIZE, np.int64),
    )
    offsets, chimeric = np.zeros(count + 1, np.int64), np.zeros(count, np.bool_)
    table = np.empty((8 * count + MAX_CANDIDATES, HIT_COLUMNS), np.int32)
    done = 0
    while True:
        hits = Hits(offsets, table, forward.lengths, chimeric)
        done = _map(index, genes, forward, backward, scratch, hits, done)
        if done == count:
            return hits._replace(table=table[: offsets[-1]])
        table = np.concatenate([table, table])


@kernel
def _map(
    index: SeedIndex,
    genes: Ints,
    forward: Packed,
    backward: Packed,
    scratch: _Scratch,
    hits: Hits,
    first: int,
) -> int:
    """Map reads from `first` until the table is full; return the number of the next read."""
    for read in range(first, len(forward.lengths)):
        table = hits.table[hits.offsets[read] :]
        if len(table) < MAX_CANDIDATES:
            return read
        length = forward.lengths[read]
        seeds = scratch.seeds[: find_seeds(forward, read, scratch.ranks, scratch.seeds)]
        matches = scratch.matches[: _look_up(index, seeds, scratch.matches)]
        targets = scratch.targets[: _gather_anchors(matches, length, scratch)]
        _reverse_complement(forward, read, backward)
        begin = 0
        for row in range(len(targets)):
            target = targets[row]
            end, scratch.votes[target] = scratch.votes[target] - 1, 0
            anchors = scratch.anchors[begin:end]
            pair = Pair(backward if target & 1 else forward, read, index.sequences, target >> 1)
            if target & 1:
                _reverse_rows(anchors)
            align(pair, target & 1, anchors, scratch.front, table[row])
            begin = end
        hits.offsets[read + 1] = hits.offsets[read] + len(targets)
        hits.chimeric[read] = _is_chimeric(table[: len(targets)], length, matches, genes)
    return len(forward.lengths)


@helper
def _look_up(index: SeedIndex, seeds: Ints, matches: Ints) -> int:
    """Write the seeds' occurrences, in read order, and return their number."""
    for seed in seeds:
        prefetch_bucket(index, seed)
    for seed in seeds:
        prefetch(index.occurrences, bucket_of(index, seed)[0])
    count = resume = 0
    for seed in seeds:
        position = position_of(seed)
        if position < resume:
            continue
        begin, end = bucket_of(index, seed)
        if end - begin > min(MAX_OCCURRENCES, len(matches) - count):
            continue
        for occurrence in index.occurrences[begin:end]:
            if is_occurrence(occurrence, seed):
                target = transcript_of(occurrence) << 1 | is_reversed(occurrence, seed)
                matches[count, _TARGET], matches[count, _IN_READ] = target, position
                matches[count, _IN_TRANSCRIPT] = position_of(occurrence)
                count, resume = count + 1, position + _SEED_SPACING
    return count


@helper
def _gather_anchors(matches: Ints, length: int, scratch: _Scratch) -> int:
    """Keep the targets with about half the most seeds or more, and group their matches.

    Returns their number. Each one's `votes` then holds 1 + the end of its anchors.
    """
    votes, targets, anchors = scratch.votes, scratch.targets, scratch.anchors
    # A seed votes once, however often a transcript repeats it.
    seen = most = 0
    for row in range(len(matches)):
        target = matches[row, _TARGET]
        targets[seen] = target
        seen += votes[target] == 0
        if votes[target] == 0 or not _repeats(matches, row):
            votes[target] += 1
            most = max(most, votes[target])
    kept = 0
    for number in range(seen):
        target = targets[number]
        is_kept = 2 * votes[target] + 2 >= most and kept < MAX_CANDIDATES
        votes[target], targets[kept] = is_kept, target
        kept += is_kept
    for row in range(len(matches)):
        votes[matches[row, _TARGET]] += votes[matches[row, _TARGET]] > 0
    cursor = 1
    for number in range(kept):
        target = targets[number]
        cursor, votes[target] = cursor + votes[target] - 1, cursor
    for row in range(len(matches)):
        target, position = matches[row, _TARGET], matches[row, _IN_READ]
        if votes[target]:
            at = votes[target] - 1
            anchors[at, IN_READ] = length - K - position if target & 1 else position
            anchors[at, IN_TRANSCRIPT] = matches[row, _IN_TRANSCRIPT]
            votes[target] += 1
    return kept


@inline
def _repeats(matches: Ints, row: int) -> bool:
    """Whether the match before is of the same seed in the same transcript."""
    same: bool = (
        matches[row, _TARGET] >> 1 == matches[row - 1, _TARGET] >> 1
        and matches[row, _IN_READ] == matches[row - 1, _IN_READ]
    )
    return same


@inline
def _reverse_rows(anchors: Ints) -> None:
    for row in range(len(anchors) // 2):
        for column in (IN_READ, IN_TRANSCRIPT):
            other = len(anchors) - 1 - row
            anchors[row, column], anchors[other, column] = (
                anchors[other, column],
                anchors[row, column],
            )


@helper
def _reverse_complement(forward: Packed, read: int, backward: Packed) -> None:
    start, length = forward.starts[read], forward.lengths[read]
    _reverse(forward.bits, start, length, -1, backward.bits)
    if forward.has_unknown[read]:
        _reverse(forward.unknown, start, length, 0, backward.unknown)


@inline
def _reverse(source: Bytes, start: int, length: int, flip: int, target: Bytes) -> None:
    for done in range(0, length, WORD):
        count = min(WORD, length - done)
        word = bases_at(source, start + length - done - count, count) ^ flip
        store_word(target, (start + done) >> 2, reverse_bases(word, count))


@helper
def _is_chimeric(table: Ints, length: int, matches: Ints, genes: Ints) -> bool:
    """Whether the read goes on, beyond its molecule, with several seeds of one other gene."""
    left, right = molecule_clips(table, length)
    if left + right >= length or max(left, right) < _CHIMERIC_SEEDS * _SEED_SPACING:
        return False
    # A majority vote among the first occurrences of the seeds out there.
    leader = lead = 0
    position = -1
    for row in range(len(matches)):
        if matches[row, _IN_READ] != position:
            position, gene = matches[row, _IN_READ], genes[matches[row, _TARGET] >> 1]
            if position + K <= left or position >= length - right:
                leader = gene if lead == 0 else leader
                lead += 1 if gene == leader else -1
    for row in range(len(table)):
        beside = table[row, LEFT_CLIP] >= length - right or table[row, RIGHT_CLIP] >= length - left
        if genes[table[row, TRANSCRIPT]] == leader and not beside:
            return False
    return lead >= _CHIMERIC_SEEDS
