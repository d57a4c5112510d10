"""Our reading of LightGBM's trees, against LightGBM's own."""

import subprocess
import sys

import lightgbm
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from raytai.ranking.gains import pretrained
from raytai.ranking.pretraining import SETTINGS
from raytai.ranking.trees import MAX_LEAVES, Trees


@given(st.integers(0, 1000), st.integers(2, MAX_LEAVES), st.sampled_from([0, 1]))
def test_any_trees_predict_as_in_lightgbm(seed, leaves, signal):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(900, 4)).round(1).astype(np.float32)
    target = signal * (np.sin(3 * rows).sum(axis=1) + rows[:, 0] * rows[:, 1])
    gaps = rng.random(rows.shape) < 0.15
    gaps[:600, 2:] = False  # Two features meet NaN only after training.
    rows[gaps] = np.nan
    settings = {"num_leaves": leaves, "min_data_in_leaf": 2, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows[:600], target[:600]), 8)
    found = Trees(booster.model_to_string()).predict(rows)
    np.testing.assert_allclose(found, booster.predict(rows), atol=1e-12)


def test_the_shipped_trees_predict_as_in_lightgbm_even_on_their_thresholds():
    ranker, rng = pretrained("auto"), np.random.default_rng(0)
    splits = ranker.booster.trees_to_dataframe().groupby("split_feature")["threshold"]
    rows = rng.normal(size=(700, len(ranker.features)))
    for name, thresholds in splits:
        thresholds = thresholds.mask(thresholds.abs() < 1e-30, 0)  # LightGBM reads these as zero.
        rows[:, int(name.removeprefix("Column_"))] = rng.choice([*thresholds, np.nan], len(rows))
    found = Trees(ranker.trees).predict(rows)
    np.testing.assert_allclose(found, ranker.booster.predict(rows), atol=1e-12)
    assert SETTINGS["num_leaves"] <= MAX_LEAVES


def test_a_default_forecast_imports_no_heavy_library_but_torch():
    heavy = {"lightgbm", "optuna", "ray", "scipy", "sklearn", "transformers", "tsfresh"}
    script = (
        "import raytai, sys\n"
        "raytai.forecast(raytai.sample().take([0], last=200), 24)\n"
        f"print(sorted({heavy!r} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
