import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from utilsforecast import losses

from raytai import Panel
from raytai.data.metrics import MEDIAN, QUANTILES, naive_scale, score, score_windows


@settings(max_examples=8)
@given(seed=st.integers(0, 999), horizon=st.integers(1, 9), freq=st.sampled_from(["h", "D", "YS"]))
def test_metrics_agree_with_utilsforecast(seed, horizon, freq):
    rng = np.random.default_rng(seed)
    series = [rng.normal(1, 3, length) for length in rng.integers(60, 90, 3)]
    panel = Panel.from_arrays(series, freq=freq, start="1900")
    forecasts = np.sort(rng.normal(1, 3, (3, horizon, len(QUANTILES))))
    ours = score_windows(panel, np.arange(3), horizon, forecasts)

    names = [f"q{level}" for level in QUANTILES]
    test = panel.take(last=horizon).to_frame()
    test = test.join(pd.DataFrame(forecasts.reshape(-1, len(names)), columns=names))
    test["m"], test["m-lo-80"], test["m-hi-80"] = (test[names[at]] for at in (MEDIAN, 0, -1))
    past = {"seasonality": panel.season, "train_df": panel.take(back=horizon).to_frame()}
    theirs = {
        "mae": losses.mae(test, ["m"])["m"],
        "mase": losses.mase(test, ["m"], **past)["m"],
        "smape": 200 * losses.smape(test, ["m"])["m"],
        "sql": 2 * losses.scaled_mqloss(test, {"m": names}, np.array(QUANTILES), **past)["m"],
        "coverage": losses.coverage(test, ["m"], 80)["m"],
    }
    assert ours.keys() == theirs.keys()
    for name, values in theirs.items():
        np.testing.assert_allclose(ours[name], values, err_msg=name)


@pytest.mark.filterwarnings("error")
def test_missing_actuals_are_skipped_and_a_window_of_them_scores_nan():
    forecasts = np.tile(np.arange(9.0), (2, 3, 1))
    gapped = score(np.array([[1, np.nan, 9], [np.nan] * 3]), forecasts, np.ones(2))
    whole = score(np.array([[1.0, 9.0]]), forecasts[:1, :2], np.ones(1))
    for name, values in gapped.items():
        np.testing.assert_array_equal(values, [whole[name][0], np.nan])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("history", "scale"),
    [
        ([1, 5, 2, 8], 2),
        ([1, 5, 2], 3.5),
        ([1, 5, np.nan, 8], 3),
        ([1, 5, 1, 5], 4),
        ([-7, -7, -7, -7], 7),
        ([0, 0, 0, 0], 1),
        ([np.nan], 1),
    ],
)
def test_the_scale_is_always_positive(history, scale):
    assert naive_scale(np.array(history, dtype=float), 2) == scale


def test_each_window_is_scaled_by_what_precedes_it():
    panel = Panel.from_arrays([[0, 1, 2, 100, 200], [3]])
    scores = score_windows(panel, np.array([0, 0, 1]), np.array([2, 1, 1]), np.zeros((3, 1, 9)))
    np.testing.assert_allclose(scores["mase"], [100, 6, np.nan])
