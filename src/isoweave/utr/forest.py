"""Random forests, always judged and explained on genes that they never saw."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from isoweave.model.arrays import Floats, Ints
from isoweave.runtime.errors import InputError, UsageError
from isoweave.runtime.threads import ordered_map

FOLDS = 5
TREES = 100
LEAVES = 64
"""Exact SHAP values cost trees x leaves x depth^2 a transcript: days, for unlimited trees."""


class HeldOut(NamedTuple):
    predicted: Floats
    shap: Floats
    """By transcript and feature, then the forest's mean; no columns unless asked for."""


def require_lightgbm() -> Any:
    try:
        import lightgbm
    except ImportError:
        raise UsageError("explain needs LightGBM: pip install lightgbm") from None
    except OSError as error:
        raise UsageError(f"LightGBM cannot load ({error}); install libgomp or libomp") from None
    return lightgbm


def gene_folds(genes: Ints, features: Floats, seed: int) -> Ints:
    """A fold for each transcript. A gene's share one, as do gene copies with the same features."""
    rows = np.arange(len(genes))
    links = []
    for keys in (genes, features):
        _, firsts, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        links.append(firsts[kinds])
    edges = np.tile(rows, 2), np.concatenate(links)
    graph = coo_array((np.ones(2 * len(rows)), edges), (len(rows), len(rows)))
    count, families = connected_components(graph, directed=False)
    if count < FOLDS:
        raise InputError("nearly all genes have the same motif scores, so none can be held out")
    folds: Ints = np.random.default_rng(seed).permutation(count)[families] % FOLDS
    return folds


def cross_validate(
    features: Floats, values: Floats, folds: Ints, seed: int, threads: int, with_shap: bool = False
) -> HeldOut:
    lightgbm = require_lightgbm()
    result = HeldOut(
        np.empty(len(values)), np.empty((len(values), with_shap * (features.shape[1] + 1)))
    )
    settings = {
        "objective": "regression",
        "boosting": "rf",
        "num_leaves": LEAVES,
        "min_data_in_leaf": 5,
        "bagging_freq": 1,
        "bagging_fraction": 0.632,
        "feature_fraction_bynode": 1 / 3,
        "max_bin": 63,
        "force_col_wise": True,
        "seed": seed % 2**31,
        "verbosity": -1,
        # Folds run side by side instead, which keeps every sum in one order.
        "num_threads": 1,
    }

    def hold_out(fold: int) -> None:
        held = folds == fold
        data = lightgbm.Dataset(features[~held], values[~held], params=settings)
        forest = lightgbm.train(settings, data, TREES)
        result.predicted[held] = forest.predict(features[held], num_threads=1)
        if with_shap:
            # For a forest, LightGBM averages predictions over the trees but sums contributions.
            summed = forest.predict(features[held], pred_contrib=True, num_threads=1)
            result.shap[held] = summed / forest.num_trees()

    for _ in ordered_map(hold_out, range(FOLDS), threads):
        pass
    return result
