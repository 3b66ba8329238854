"""DNA as one code a base: A, C, G, T are 0 to 3, so a base's complement is 3 minus it."""

from typing import NamedTuple

import numpy as np

from isoweave.model.arrays import Bytes, Ints

UNKNOWN = 4
"""N, and every other IUPAC code for more than one base."""

NOT_A_BASE = 5

LETTERS = np.frombuffer(b"ACGTN", np.uint8)
COMPLEMENT = np.array([3, 2, 1, 0, UNKNOWN], np.uint8)
CODE_OF_LETTER = np.full(256, NOT_A_BASE, np.uint8)
for _code, _letters in enumerate([b"Aa", b"Cc", b"Gg", b"TtUu", b"NRYSWKMBDHVXnryswkmbdhvx."]):
    CODE_OF_LETTER[list(_letters)] = _code


class Sequences(NamedTuple):
    """Many sequences, end to end."""

    offsets: Ints
    bases: Bytes


def encode(letters: bytes) -> Bytes:
    return np.frombuffer(letters.translate(CODE_OF_LETTER.tobytes()), np.uint8)


def decode(bases: Bytes) -> bytes:
    return LETTERS[bases].tobytes()


def reverse_complement(bases: Bytes) -> Bytes:
    return COMPLEMENT[bases[::-1]]
