"""Change points by exhaustive search, and generalised least squares with dense matrices."""

from itertools import combinations, pairwise

import numpy as np
from scipy.special import betaln
from scipy.stats import nbinom


def log_score(samples, cuts):
    """IsoSCM's marginal likelihood times its prior, for windows cut at these places."""
    count, total = samples.shape[1], 0.0
    for start, stop in pairwise([0, *cuts, count]):
        k = stop - start - 1
        outer = start == 0 or stop == count
        total += nbinom.logsf(k - 1, 10, 0.05) if outer else nbinom.logpmf(k, 10, 0.05)
        total += betaln(samples[:, start:stop].sum(axis=1) + 1, (stop - start) * 10 + 1).sum()
    return total


def may_split(samples, start, cuts, fold):
    level, *later = (
        samples[:, a:b].mean(axis=1) for a, b in pairwise([start, *cuts, samples.shape[1]])
    )
    return ((level > np.max(later, axis=0)) & (level >= fold * later[0])).any()


def recursion(samples, fold):
    """The paper's constrained recursion, with each best solution kept whole."""
    count, best = samples.shape[1], {}
    for start in range(count - 1, -1, -1):
        options = [[stop, *best[stop]] for stop in range(start + 1, count)]
        options = [[], *(cuts for cuts in options if may_split(samples, start, cuts, fold))]
        best[start] = max(
            options, key=lambda cuts: log_score(samples, [start] * (start > 0) + cuts)
        )
    return best[0]


def exhaustive(samples):
    """Every way to cut, with its score."""
    places = range(1, samples.shape[1])
    ways = [list(cuts) for size in range(len(places) + 1) for cuts in combinations(places, size)]
    return ways, np.array([log_score(samples, cuts) for cuts in ways])


def step_by_least_squares(counts, expected, cut, noise):
    """The coefficient of a step in the relative residuals, its variance, and the misfit."""
    at = np.arange(len(counts))
    covariance = noise.regional * noise.persistence ** np.abs(at[:, None] - at)
    precision = np.linalg.inv(covariance + np.diag(noise.white + 1 / expected))
    design = np.stack([np.ones(len(at)), (at - cut) * noise.slope_sd, at < cut], axis=1)
    residuals = np.log((counts + 3) / (expected + 3)) * (1 + 3 / expected)
    variances = np.linalg.inv(design.T @ precision @ design + np.diag([0, 1, 0]))
    projected = design.T @ precision @ residuals
    misfit = residuals @ precision @ residuals - projected @ variances @ projected
    return (variances @ projected)[2], variances[2, 2], misfit
