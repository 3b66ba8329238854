import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

from isoweave.model.annotation import Structures
from isoweave.model.dna import Sequences
from isoweave.model.motifs import Motif
from isoweave.utr import analyses
from isoweave.utr.affinity import Utrs, affinities, find_utrs, site_probabilities
from isoweave.utr.archetypes import find_archetypes
from isoweave.utr.forest import gene_folds


def slow_affinity(bases, matrix):
    sites = [bases[at : at + len(matrix)] for at in range(len(bases) - len(matrix) + 1)]
    return sum(
        math.prod(row[b] for row, b in zip(matrix, s, strict=True)) for s in sites if 4 not in s
    )


@pytest.mark.parametrize("seed", range(3))
def test_affinity_is_the_sum_of_every_sites_probability(seed):
    random = np.random.default_rng(seed)
    motifs = [Motif("m", random.dirichlet([0.5] * 4, width), ()) for width in (1, 4, 5, 7, 8, 13)]
    edges = np.cumsum([0, 1, 3, 7, 8, 60, 200])
    bases = random.choice(5, edges[-1], p=[0.245] * 4 + [0.02]).astype(np.uint8)
    utrs = Utrs(np.arange(6), bases, edges[None, :-1], edges[None, 1:])
    found = affinities(utrs, 0, motifs, threads=2)
    for row, column in np.ndindex(found.shape):
        expected = slow_affinity(utrs.sequence(0, row).tolist(), motifs[column].probabilities)
        assert found[row, column] == pytest.approx(expected, rel=1e-9)
        assert site_probabilities(utrs.sequence(0, row), motifs[column]).sum() == pytest.approx(
            expected
        )


def test_utrs_follow_strand_and_skip_introns():
    """Exons 0-10, 20-30 and 40-60. The last two transcripts lack a UTR, or a CDS."""
    structures = Structures(
        ["c"] * 4,
        np.array([1, -1, 1, 1]),
        np.arange(0, 13, 3),
        np.tile([0, 20, 40], 4),
        np.tile([10, 30, 60], 4),
        np.array([23, 23, 0, -1]),
        np.array([55, 55, 55, -1]),
    )
    utrs = find_utrs(
        structures, Sequences(np.arange(0, 161, 40), np.zeros(160, np.uint8)), np.arange(4)
    )
    assert utrs.transcripts.tolist() == [0, 1]
    assert utrs.starts.tolist() == [[0, 40], [35, 67]]
    assert utrs.ends.tolist() == [[13, 45], [40, 80]]


def test_as_few_archetypes_as_there_are_kinds_of_motif():
    random = np.random.default_rng(1)
    profiles = np.repeat(random.normal(size=(2000, 5)), [6, 5, 3, 2, 1], axis=1)
    profiles = stats.zscore(profiles + random.normal(0, 0.25, profiles.shape))
    found = find_archetypes(np.corrcoef(profiles.T))
    assert found.weights.shape == (17, 5)
    assert (found.weights >= 0).all() and found.weights.sum(axis=0) == pytest.approx(1)
    assert [16] in [found.top_motifs(number).tolist() for number in range(5)]
    scores = profiles @ found.weights
    best = scores @ np.linalg.lstsq(scores, profiles)[0]
    assert found.fidelity == pytest.approx(analyses.correlation(best, profiles, axis=0), abs=0.01)
    assert find_archetypes(np.corrcoef(profiles.T), 4).fidelity.min() < 0.9


def test_no_gene_or_copy_of_one_is_in_two_folds():
    genes = np.random.default_rng(1).integers(0, 100, 1000)
    features = np.random.default_rng(2).normal(size=(1000, 3))
    features[:20] = features[20:40]
    folds = gene_folds(genes, features, 1)
    assert (folds[:20] == folds[20:40]).all()
    assert len(set(zip(genes, folds, strict=True))) == 100 and set(folds) == set(range(5))


def test_statistics_match_scipy():
    random = np.random.default_rng(2)
    values, groups = random.normal(size=(4, 6)), list("aabbbc")
    expected = stats.f_oneway(values[:, :2], values[:, 2:5], values[:, 5:], axis=1).pvalue
    assert analyses.changes(values, values, groups)["pvalue"].to_numpy() == pytest.approx(expected)
    times = [0, 0, 41, 41, 61, 61]
    line, found = (
        stats.linregress(times, values[2]),
        analyses.shap_changes(values.T, list(map(str, times))),
    )
    assert (found["effect"][2], found["pvalue"][2]) == pytest.approx((line.slope, line.pvalue))
    found = analyses.shap_changes(values.T, list("bbbaaa"))
    assert found["pvalue"][0] == pytest.approx(stats.ttest_ind(values[0, :3], values[0, 3:]).pvalue)
    psi = pl.DataFrame(
        {"observed_psi": [0.0, 0.2, 0.5, 0.8, 1], "predicted_psi": [0.1, 0.6, 1, 0.6, 0.9]}
    )
    assert analyses.inclusion_auroc(psi) == 3.5 / 4
