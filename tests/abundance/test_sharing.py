"""A long-read protocol whose capture depends on length, and on quirks of each transcript."""

import numpy as np
import pytest
from oracles.abundance import as_evidence, as_transcripts, random_genes

from isoweave.abundance.fit import FitOptions, fit, short_read_moments
from isoweave.abundance.sharing import contribution, pool
from isoweave.model.evidence import evidence_from_counts

MATRIX, GENES = random_genes(200, 5)
RANDOM = np.random.default_rng(5)
LENGTHS = RANDOM.lognormal(7.3, 0.6, len(GENES)).astype(np.int64)
TRANSCRIPTS = as_transcripts(GENES, LENGTHS)
TRUTH = RANDOM.lognormal(-0.5, 1, len(GENES))
QUIRKS = RANDOM.lognormal(0, 0.5, len(GENES))


def libraries(seed, truth=TRUTH, slope=-0.8, quirks=QUIRKS):
    random = np.random.default_rng(seed)
    short = as_evidence(MATRIX, random.poisson(MATRIX @ truth))
    rates = truth * LENGTHS**slope * quirks * random.lognormal(0, 0.1, len(truth))
    return short, evidence_from_counts(random.poisson(200_000 * rates / rates.sum()))


def shared_by(samples):
    return pool(
        (
            contribution(long, TRANSCRIPTS, *short_read_moments([short], TRANSCRIPTS, 1))
            for short, long in samples
        ),
        TRANSCRIPTS,
    )


def fitted(evidence, shared=None):
    common = [shared if each.platform == "long" else None for each in evidence]
    return fit(evidence, TRANSCRIPTS, FitOptions(replicates=0), shared=common)


def spread(abundance, other):
    """Of the log ratios, which would be constant if the two agreed."""
    return np.std(np.log((abundance / abundance.sum() + 1e-4) / (other / other.sum() + 1e-4)))


@pytest.fixture(scope="module")
def shared():
    return shared_by(libraries(seed) for seed in range(3))


def test_the_pool_finds_the_curve_and_each_transcripts_own_factor(shared):
    assert shared.coefficients["log_length"] == pytest.approx(-0.8, abs=0.1)
    assert np.corrcoef(np.log(shared.factors), np.log(QUIRKS))[0, 1] > 0.85
    assert np.log1p(shared.dispersion) ** 0.5 == pytest.approx(0.5, abs=0.1)


def test_scatter_that_differs_between_samples_is_not_shared():
    random = np.random.default_rng(1)
    own = (libraries(seed, quirks=random.lognormal(0, 0.5, len(GENES))) for seed in range(4))
    assert np.log(shared_by(own).factors).std() < 0.08


def test_a_sample_of_long_reads_alone_becomes_comparable_with_short_reads(shared):
    short, long = libraries(10)
    reference = fitted([short]).abundance
    alone, borrowing = (
        spread(fitted([long], each).abundance, reference) for each in (None, shared)
    )
    assert borrowing < alone / 2


def test_sharing_brings_a_joint_sample_nearer_to_the_truth(shared):
    own, common = (fitted(libraries(11), each) for each in (None, shared))
    assert (own.bias_sources[1], common.bias_sources[1]) == ("own", "shared")
    assert common.biases[1] == pytest.approx(shared.coefficients)
    assert spread(common.abundance, TRUTH) < spread(own.abundance, TRUTH)


def test_abundances_are_not_shared(shared):
    changed = np.arange(len(TRUTH)) % 10 == 0
    _, long = libraries(12, TRUTH * np.where(changed, 8, 1))
    ratio = fitted([long], shared).abundance / fitted([libraries(13)[1]], shared).abundance
    assert np.median(ratio[changed]) / np.median(ratio[~changed]) == pytest.approx(8, rel=0.06)


def test_a_library_of_another_protocol_keeps_its_own_curve(shared):
    result = fitted(libraries(14, slope=0.3), shared)
    assert result.bias_sources[1] == "shared, adjusted"
    assert result.biases[1]["log_length"] == pytest.approx(0.3, abs=0.1)
