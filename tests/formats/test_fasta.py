import pytest
from oracles.short_reads import dna

from isoweave.formats import fasta
from isoweave.model.dna import decode


@pytest.mark.parametrize("block_bytes", [5, 11, 12, 13, 64, 1000])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_records_survive_the_edges_of_blocks(tmp_path, monkeypatch, block_bytes, newline):
    monkeypatch.setattr(fasta, "_BLOCK_BYTES", block_bytes)
    records = [(f"t{number} a>b", dna(7 * number, number)) for number in range(9)]
    lines = []
    for header, text in records:
        lines += [f">{header}", *(text[at : at + 10] for at in range(0, len(text), 10))]
    (tmp_path / "t.fa").write_bytes(newline.join(lines).encode())
    found = fasta.read_fasta(tmp_path / "t.fa")
    assert [(header, decode(bases).decode()) for header, bases in found] == records
