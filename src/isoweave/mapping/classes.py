"""Collapsing reads into classes: those that fit the same transcripts with the same weights.

A read is a row of entries. An entry is a transcript above bit 5 and a weight level below it.
Levels are fine near the read's best weight, where they matter, and coarse far below it.
"""

from typing import Literal, NamedTuple

import numpy as np

from isoweave.model.arrays import Floats, Ints, offsets_of
from isoweave.model.evidence import Evidence
from isoweave.runtime.intrinsics import prefetch, shift_right, wrapping_multiply
from isoweave.runtime.jit import inline, kernel

NEGLIGIBLE = 14.0
"""A transcript whose log weight is this far below a read's best is left out of its row."""

_DEFICIT_OF_LEVEL = np.array([0, 0.4, 0.8, 1.3, 1.9, 2.7, 3.7, 5, 6.7, 9, 12])
_STEPS = 20
_LEVEL_OF_STEP = np.abs(
    (np.arange(_STEPS * NEGLIGIBLE + 1)[:, None] + 0.5) / _STEPS - _DEFICIT_OF_LEVEL
).argmin(axis=1)
_HASH, _TALLY = 0, 1
_AHEAD = 16


class Rows(NamedTuple):
    """Reads as rows of entries in transcript order. An empty row is not counted."""

    offsets: Ints
    entries: Ints
    """int32."""


@inline
def make_entry(transcript: int, deficit: float) -> int:
    """`deficit` is how far the log weight is below the read's best, up to NEGLIGIBLE."""
    level: int = _LEVEL_OF_STEP[int(_STEPS * deficit)]
    return transcript << 5 | level


@kernel
def hash_rows(rows: Rows) -> Ints:
    """64 bits a row stand in for comparing rows: ten million classes collide once in 10^5 runs."""
    hashes = np.empty(len(rows.offsets) - 1, np.int64)
    for row in range(len(hashes)):
        mixed = 0x243F6A8885A308D3
        for entry in rows.entries[rows.offsets[row] : rows.offsets[row + 1]]:
            mixed = wrapping_multiply(mixed ^ entry, 0x5851F42D4C957F2D)
            mixed ^= shift_right(mixed, 29)
        hashes[row] = mixed
    return hashes


class ClassTable:
    """Classes in the order of their first read, so that batch sizes leave no trace."""

    def __init__(self) -> None:
        # Open addressing. A slot is a hash, and a tally: the count above the class's 28-bit number.
        self._slots = np.zeros((1 << 10, 2), np.int64)
        self._classes = 0
        self._sizes: list[Ints] = [np.empty(0, np.int32)]
        self._entries: list[Ints] = [np.empty(0, np.int32)]

    def add(self, rows: Rows, hashes: Ints) -> None:
        while 3 * (self._classes + len(hashes)) > 2 * len(self._slots):
            self._slots = _doubled(self._slots)
        sizes, entries = _count(self._slots, self._classes, rows, hashes)
        self._classes += len(sizes)
        self._sizes.append(sizes)
        self._entries.append(entries)

    def evidence(self, platform: Literal["short", "long"], effective_lengths: Floats) -> Evidence:
        tallies = self._slots[self._slots[:, _TALLY] > 0, _TALLY]
        counts = np.empty(self._classes)
        counts[tallies & (1 << 28) - 1] = tallies >> 28
        self._entries = [entries := np.concatenate(self._entries)]
        weights = np.exp(-_DEFICIT_OF_LEVEL).astype(np.float32)[entries.astype(np.uint8) & 31]
        offsets = offsets_of(np.concatenate(self._sizes))
        return Evidence(platform, counts, offsets, entries >> 5, weights, effective_lengths)


@inline
def _slot_of(slots: Ints, hashed: int) -> int:
    slot = hashed & (len(slots) - 1)
    while slots[slot, _TALLY] and slots[slot, _HASH] != hashed:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _doubled(slots: Ints) -> Ints:
    larger = np.zeros((2 * len(slots), 2), np.int64)
    for old in range(len(slots)):
        if slots[old, _TALLY]:
            new = _slot_of(larger, slots[old, _HASH])
            larger[new, _HASH], larger[new, _TALLY] = slots[old, _HASH], slots[old, _TALLY]
    return larger


@kernel
def _count(slots: Ints, classes: int, rows: Rows, hashes: Ints) -> tuple[Ints, Ints]:
    """Tally the rows; return the sizes and entries of those that start a class."""
    sizes, entries = np.empty(len(hashes), np.int32), np.empty_like(rows.entries)
    new = used = 0
    for row in range(len(hashes)):
        prefetch(slots, 2 * (hashes[min(row + _AHEAD, len(hashes) - 1)] & (len(slots) - 1)))
        begin, end = rows.offsets[row], rows.offsets[row + 1]
        if begin == end:
            continue
        slot = _slot_of(slots, hashes[row])
        if slots[slot, _TALLY] == 0:
            slots[slot, _HASH], slots[slot, _TALLY] = hashes[row], classes + new
            sizes[new] = end - begin
            new += 1
            for entry in range(begin, end):
                entries[used] = rows.entries[entry]
                used += 1
        slots[slot, _TALLY] += 1 << 28
    return sizes[:new].copy(), entries[:used].copy()
