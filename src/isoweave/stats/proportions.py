"""The one test behind PSI, isoform share and 3' end usage.

A sample's logit is the design's prediction, plus biological scatter, plus a measurement error whose
variance is 1 / (n m (1 - m)) for a proportion m known as well as n coin tosses tell it. Logits
of the observed proportions would be biased by an amount that depends on n, so a difference in depth
would look like an effect. Instead, the logit is expanded about the fit without the effect:

    z = logit(m) + (observed - m) / (m (1 - m))

The moderated t is that of z, with the inverse of both variances together as weights.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri, expit, logit

from isoweave.model.arrays import Flags, Floats, Ints
from isoweave.runtime.progress import Advance, ignore
from isoweave.runtime.threads import ordered_map
from isoweave.stats.linear import fit_rows
from isoweave.stats.moderation import moderate, two_sided_p
from isoweave.stats.multiple import adjust

_CELLS_AT_ONCE = 1 << 16
_NULL_STEPS = 3
_LARGEST_COUNTING_ERROR = 0.7
_FEWEST_TRIALS = 3
_ROWS_FOR_SCATTER = 2000
_ROWS_PER_PRIOR = 300
_MOST_PRIORS = 10


class Proportions(NamedTuple):
    """Arrays with a row a feature and a column a sample."""

    values: Floats
    """NaN where a sample says nothing. Noise may take a value outside 0 to 1."""
    trials: Floats
    """How many coin tosses would give the value's precision."""
    shared_errors: tuple[Floats, ...] = ()
    """Each is the standard deviation, in logits, of an error that all samples make together."""
    prior_pull: float = 0.0
    """For estimates drawn to a prior: their shared error over their measurement variance."""


@dataclass(frozen=True)
class Tests:
    """An entry a feature; NaN where it has none."""

    delta_logit: Floats
    t: Floats
    df: Floats
    pvalue: Floats
    padj: Floats
    not_tested: list[str | None]
    """The reason, for each feature without a p-value."""
    summary: dict[str, Any]


class _Scores(NamedTuple):
    effect: Floats
    delta_logit: Floats
    unscaled_variance: Floats
    measured_variance: Floats
    """The part of `unscaled_variance` that is not biological."""
    shared_variance: Floats
    squares: Floats
    df: Floats


def compare_proportions(
    data: Proportions, design: Floats, threads: int = 1, advance: Advance = ignore
) -> Tests:
    """Test the last column of `design` in every row."""
    count = len(data.values)
    seen = (data.trials > 0) & ~np.isnan(data.values)
    highest = np.max(data.values, axis=1, where=seen, initial=-np.inf)
    lowest = np.min(data.values, axis=1, where=seen, initial=np.inf)
    is_constant = (highest <= 0) | (lowest >= 1)
    rows = np.flatnonzero(~is_constant)
    scatter = _biological_variance(data, design, rows)

    def score(block: Ints) -> _Scores:
        return _score(data, design, block, scatter)

    table = np.full((len(_Scores._fields), count), np.nan)
    blocks = np.array_split(rows, len(rows) * len(design) // _CELLS_AT_ONCE + 1)
    for block, scored in zip(blocks, ordered_map(score, blocks, threads), strict=True):
        table[:, block] = scored
        advance(len(block))
    advance(count - len(rows))
    scores = _Scores(*table)

    reasons = np.full(count, None)
    untested = np.zeros(count, bool)
    typical_trials = data.trials.sum(axis=1, where=seen) / np.maximum(seen.sum(axis=1), 1)
    is_informed = _is_informed(scores, design) & (typical_trials >= _FEWEST_TRIALS)
    for reason, applies in {
        "no reads": ~seen.any(axis=1),
        "0 in every sample": highest <= 0,
        "1 in every sample": lowest >= 1,
        "too few samples with reads": np.isnan(scores.effect),
        "no replicates": np.full(count, len(design) == design.shape[1]),
        "too few informative reads": ~is_informed,
        "too few replicates with reads": scores.df == 0,
    }.items():
        reasons[applies & ~untested] = reason
        untested |= applies

    tested = np.flatnonzero(~untested)
    error, df = np.full((2, count), np.nan)
    error[tested], df[tested], priors = _moderated_errors(_Scores(*table[:, tested]))
    t = scores.effect / error
    pvalue = two_sided_p(t, df)
    summary = {"tested": len(tested), "biological_sd": scatter**0.5, "variance_priors": priors}
    return Tests(scores.delta_logit, t, df, pvalue, adjust(pvalue), reasons.tolist(), summary)


def plain_effect(
    values: Floats, design: Floats, variances: Floats | None = None
) -> tuple[Floats, Floats]:
    """The effect on the values' own scale, with equal weights, and its error from `variances`.

    For two groups, it is the difference of their means.
    """
    effect, error = np.full((2, len(values)), np.nan)
    rows = np.flatnonzero(~np.isnan(values).all(axis=1))
    for block in np.array_split(rows, len(rows) * len(design) // _CELLS_AT_ONCE + 1):
        seen = ~np.isnan(values[block])
        fit = fit_rows(design, np.where(seen, values[block], 0), seen.astype(np.float64))
        effect[block] = fit.coefficient
        if variances is not None:
            error[block] = np.sqrt(np.sum(fit.influence**2 * variances[block], axis=1, where=seen))
    return effect, np.where(np.isnan(effect), np.nan, error)


def _score(data: Proportions, design: Floats, rows: Ints, scatter: float) -> _Scores:
    observed, trials = data.values[rows].astype(np.float64), data.trials[rows].astype(np.float64)
    seen = (trials > 0) & ~np.isnan(observed)
    observed, trials = np.where(seen, observed, 0.5), np.where(seen, trials, 0)
    # Half a read keeps the logits finite. It is the same share in every sample, whatever its depth.
    margin = 0.5 / (1 + trials.sum(axis=1) / seen.sum(axis=1))[:, None]
    observed = margin + (1 - 2 * margin) * observed
    logits = logit(np.clip(observed, margin, 1 - margin))
    limit = -logit(margin / 2)

    def expand(centre: Floats) -> tuple[Floats, Floats, Floats]:
        centre = np.clip(centre, -limit, limit)
        mean = expit(centre)
        slope = mean * (1 - mean)
        precision = trials * slope
        return centre + (observed - mean) / slope, precision / (1 + scatter * precision), centre

    null = design[:, :-1]
    centre = fit_rows(null, logits, trials / (4 + scatter * trials)).fitted
    for _ in range(_NULL_STEPS):
        working, weights, centre = expand(centre)
        centre += np.clip(fit_rows(null, working, weights).fitted - centre, -2, 2)
    working, weights, _ = expand(centre)
    fit = fit_rows(design, working, weights)

    measured = np.where(seen, 1 / np.where(seen, weights, 1) - scatter, 0)
    shared = (data.prior_pull * (fit.influence * measured).sum(axis=1)) ** 2
    for errors in data.shared_errors:
        shared += np.sum(fit.influence * errors[rows], axis=1, where=seen) ** 2
    return _Scores(
        effect=fit.coefficient,
        delta_logit=np.where(np.isnan(fit.coefficient), np.nan, (fit.influence * logits).sum(1)),
        unscaled_variance=fit.unscaled_variance,
        measured_variance=(fit.influence**2 * measured).sum(axis=1),
        shared_variance=shared,
        squares=fit.residual_squares,
        df=fit.residual_df,
    )


def _is_informed(scores: _Scores, design: Floats) -> Flags:
    """Whether enough reads bear on the effect for t to follow its distribution."""
    rest = design[:, -1] - design[:, :-1] @ np.linalg.lstsq(design[:, :-1], design[:, -1])[0]
    # The effect over the covariate's range, so that a slope's unit does not matter.
    return scores.measured_variance * np.ptp(rest) ** 2 < _LARGEST_COUNTING_ERROR**2


def _biological_variance(data: Proportions, design: Floats, rows: Ints) -> float:
    """The variance in logits that gives well-measured rows their expected median residual."""
    rows = rows[:: len(rows) // _ROWS_FOR_SCATTER + 1]
    scores = _score(data, design, rows, 0.0)
    usable = np.flatnonzero(_is_informed(scores, design) & (scores.df > 0))
    if not len(usable):
        return 0.0
    best = usable[scores.measured_variance[usable] <= np.median(scores.measured_variance[usable])]
    expected = chdtri(scores.df[best], 0.5)
    low, high = 0.01, 4.0
    for _ in range(9):
        middle = (low * high) ** 0.5
        is_small = np.median(_score(data, design, rows[best], middle**2).squares / expected) > 1
        low, high = (middle, high) if is_small else (low, middle)
    return low * high


def _moderated_errors(scores: _Scores) -> tuple[Floats, Floats, list[dict[str, Any]]]:
    """Each effect's standard error and its degrees of freedom, and the priors behind them.

    Residuals vary little where counting noise makes them, and much where biology does, so rows
    share a prior only with rows that are measured about as well.
    """
    count = len(scores.effect)
    variance, df = np.empty((2, count))
    priors = []
    order = np.argsort(scores.measured_variance, kind="stable")
    classes = min(max(count // _ROWS_PER_PRIOR, 1), _MOST_PRIORS)
    for rows in np.array_split(order, classes) if count else ():
        # A gene's two isoforms, or an exon's two ends, are one observation made twice.
        keys = np.log(
            1e-12 + np.column_stack([scores.squares[rows], scores.measured_variance[rows]])
        )
        distinct = np.unique(keys.round(4), axis=0, return_index=True)[1]
        moderated = moderate(scores.squares[rows] / scores.df[rows], scores.df[rows], distinct)
        variance[rows], df[rows] = moderated.variance, moderated.df
        prior_df = moderated.prior_df if np.isfinite(moderated.prior_df) else None
        priors.append({"rows": len(rows), "df": prior_df, "variance": moderated.prior_variance})
    # Replicates that agree better than their reads allow do so by chance, or by a shared prior.
    variance = np.maximum(variance * scores.unscaled_variance, scores.measured_variance)
    return np.sqrt(variance + scores.shared_variance), df, priors
