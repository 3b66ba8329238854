import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoweave.model.names import alias_contigs, match_ids


@pytest.mark.parametrize(
    ("wanted", "known", "rows"),
    [
        (["b", "x", "a", "b"], ["a", "b"], [1, -1, 0, 1]),
        (["ENST1.2", "ENST2.1"], ["ENST2", "ENST1"], [1, 0]),
        (["ENST2", "ENST1"], ["ENST1.2", "ENST2.1"], [1, 0]),
        (["ENST1.2"], ["ENST1.3"], [-1]),
        (["ENST1", "ENST1.2"], ["ENST1"], [0, -1]),
        (["ENST1", "ENST1.2"], ["ENST1.2"], [-1, 0]),
        (["ENST1_PAR_Y", "ENST1"], ["ENST1.4", "ENST1.4_PAR_Y"], [1, 0]),
        (["ENST1.4_PAR_Y"], ["ENST1"], [-1]),
        (["AT1G14040", "AT1G2"], ["AT1G14040.1", "AT1G14040.2", "AT1G2.1"], [-1, -1]),
        (["PB.1.2"], ["PB.1.1"], [-1]),
        (["PB.1.2"], ["PB.1"], [-1]),
        (["PB.1"], ["PB.1.2"], [-1]),
        (["ENST1", "PB.1.2"], ["PB.1.1", "PB.1.2", "ENST1.7"], [2, 1]),
        ([], ["a"], []),
    ],
)
def test_match_ids(wanted, known, rows):
    assert match_ids(wanted, known).tolist() == rows


_IDS = st.lists(st.from_regex(r"[AB][12](\.[12]){0,2}(_PAR_Y)?", fullmatch=True), unique=True)


@given(_IDS, _IDS)
def test_matching_is_one_to_one_and_symmetric(left, right):
    forward = {(i, j) for i, j in enumerate(match_ids(left, right)) if j >= 0}
    backward = {(i, j) for j, i in enumerate(match_ids(right, left)) if i >= 0}
    assert forward == backward
    assert {(left.index(n), right.index(n)) for n in set(left) & set(right)} <= forward


@pytest.mark.parametrize(
    ("wanted", "known", "aliases"),
    [
        (["1", "MT", "Un"], ["chr1", "chrM"], {"1": "chr1", "MT": "chrM"}),
        (["chrX", "chrM"], ["X", "MT"], {"chrX": "X", "chrM": "MT"}),
        (["1"], ["chr1", "1"], {"1": "1"}),
        (["1"], ["chr1", "Chr1"], {}),
        (["1", "chr1"], ["chr1"], {"chr1": "chr1"}),
    ],
)
def test_alias_contigs(wanted, known, aliases):
    assert alias_contigs(wanted, known) == aliases
