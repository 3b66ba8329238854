"""FASTA files of transcripts or genomes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from isoweave.formats.inputs import BYTE_ORDER_MARK, PathLike, open_stream, reading
from isoweave.model.arrays import Bytes
from isoweave.model.dna import NOT_A_BASE, decode, encode
from isoweave.runtime.errors import InputError
from isoweave.runtime.progress import Advance, ignore

_BLOCK_BYTES = 1 << 22


def read_fasta(path: PathLike, advance: Advance = ignore) -> Iterator[tuple[str, Bytes]]:
    """Each record's whole header line, without `>`, and its base codes."""
    for number, record in enumerate(_records(path, advance), 1):
        line, _, lines = record.partition(b"\n")
        with reading(path):
            header = line.decode().strip()
        if not header:
            raise InputError(f"{path}: record {number} has no name after '>'")
        letters = lines.translate(None, b" \t\r\n")
        bases = encode(letters)
        if len(bases) and bases.max() == NOT_A_BASE:
            raise InputError(
                f"{path}: record {number} ({header.split()[0]}) holds "
                f"{chr(letters[bases.argmax()])!r}, which is not a base; give DNA or RNA sequences"
            )
        yield header, bases


def write_fasta(path: Path, records: Iterable[tuple[str, Bytes]]) -> None:
    with path.open("wb") as file:
        for header, bases in records:
            file.write(b">%s\n%s\n" % (header.encode(), decode(bases)))


def _records(path: PathLike, advance: Advance) -> Iterator[bytes]:
    with open_stream(path, advance) as stream, reading(path):
        block = stream.read(_BLOCK_BYTES).removeprefix(BYTE_ORDER_MARK).lstrip()
        if not block.startswith(b">"):
            raise InputError(f"{path}: not a FASTA file (it does not start with '>')")
        block = block[1:]
        pieces: list[bytes] = []
        while block:
            # Blocks end with a whole line, so a header's '>' may be the first byte of the next.
            *finished, unfinished = (block + stream.readline()).split(b"\n>")
            for piece in finished:
                yield b"".join([*pieces, piece])
                pieces = []
            pieces.append(unfinished)
            following = stream.read(_BLOCK_BYTES)
            block = following and b"\n" + following
        yield b"".join(pieces)
