import gzip

import numpy as np
import pytest

from isoweave import InputError
from isoweave.formats.motifs import read_motifs

MEME = """MEME version 5

ALPHABET= ACGT

MOTIF first PUM2
letter-probability matrix: alength= 4 w= 2 nsites= 20 E= 0
 0.7 0.1 0.1 0.1
 0 0 0 1
URL https://example.org

MOTIF UG MEME-2 width = 1
log-odds matrix: alength= 4 w= 1
 -100 5 5 5
letter-probability matrix:
.25 .25 2.5e-1 .25
--------------------
"""


@pytest.mark.parametrize(
    "saved",
    [
        MEME.encode(),
        MEME.replace("ACGT", "ACGU").encode(),
        b"\xef\xbb\xbf" + MEME.replace("\n", "\r\n").replace(" 0", "\t0").encode(),
        gzip.compress(MEME.encode()),
    ],
)
def test_meme_files(tmp_path, saved):
    (tmp_path / "m").write_bytes(saved)
    first, second = read_motifs(tmp_path / "m")
    assert (first.name, first.proteins, second.proteins) == ("first", ("PUM2",), ())
    assert first.probabilities == pytest.approx(np.array([[0.7, 0.1, 0.1, 0.1], [0, 0, 0, 1]]))
    assert second.probabilities.tolist() == [[0.25] * 4]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ACGT", "ACDEFGHIKLMNPQRSTVWY", "not a MEME file of DNA or RNA"),
        ("MOTIF", "motif", "not a MEME file"),
        (" 0 0 0 1\n", "", "has 1 rows, not 2"),
        (" 0 0 0 1", " 0 0 1", "four numbers"),
        ("0.7 0.1", "0,7 0,1", "four numbers"),
        (" 0 0 0 1", " 3 0 0 17", "add up to 1"),
        ("MOTIF UG", "MOTIF first", "2 motifs are named first"),
    ],
)
def test_faulty_meme_files(tmp_path, old, new, cause):
    (tmp_path / "m").write_text(MEME.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_motifs(tmp_path / "m")


def test_a_cisbp_download_is_filtered_to_rnacompete(tmp_path):
    (tmp_path / "RBP_Information_all_motifs.txt").write_text(
        "Motif_ID\tDBID\tRBP_Name\tDBID\tMotif_Type\n.\tx\tNONE\t.\t.\n"
        "M1\tx\tA\ty\tRNAcompete\nM1\tx\tB\ty\tRNAcompete\nM2\tx\tC\ty\tSELEX\nM3\tx\tD\ty\tSELEX\n"
    )
    (tmp_path / "pwms_all_motifs").mkdir()
    matrix = "Pos\tA\tC\tG\tU\n1\t0\t0\t0\t1\n"
    for name, text in [("M1", matrix), ("M2", matrix), ("M3", "")]:
        (tmp_path / "pwms_all_motifs" / f"{name}.txt").write_text(text)
    assert [(m.name, m.proteins) for m in read_motifs(tmp_path)] == [("M1", ("A", "B"))]
    assert [m.name for m in read_motifs(tmp_path, all_assays=True)] == ["M1", "M2"]
