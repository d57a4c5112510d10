import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raytai import ConfigError
from raytai.data.metrics import METRICS
from raytai.evaluation.summary import by_panel, summarise


def rows(method, errors, *, seconds=1.0, **columns):
    """Scores for errors of shape (series, windows)."""
    errors = np.asarray(errors, dtype=float)
    series, window = np.indices(errors.shape).reshape(2, -1)
    table = {"method": method, "series": series, "window": window, "coverage": 0.8, "runs": 2.0}
    table |= {"cpu_seconds": seconds, "wall_seconds": seconds}
    return pd.DataFrame(table | dict.fromkeys(METRICS, errors.ravel()) | columns)


def test_a_panels_ratio_is_of_mean_errors():
    scores = pd.concat([rows("stock", [[1, 1], [3, 3]]), rows("a", [[2, 2], [1, 1]], seconds=3)])
    found = summarise(scores).loc["a"]
    expected = {"mase": 1.5, "mase_ratio": 0.75, "mase_low": 1 / 3, "mase_high": 2, "cpu_ratio": 3}
    assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_panels_combine_by_geometric_mean_and_total_time():
    scores = pd.concat(
        [
            rows("stock", [[10], [10]], panel="x"),
            rows("a", [[2.5], [2.5]], panel="x", seconds=5),
            rows("stock", [[1]], panel="y", seconds=4),
            rows("a", [[2]], panel="y", seconds=2),
        ]
    )
    found = summarise(scores).loc["a"]
    expected = {"mase_ratio": 0.5**0.5, "mase_worst": 2, "mase_low": 0.25, "cpu_ratio": 2}
    assert found[list(expected)].to_dict() == pytest.approx(expected)
    assert found["worst_panel"] == "y"
    assert by_panel(scores).loc[("a", "x"), "sql_ratio"] == pytest.approx(0.25)


def test_a_method_is_compared_only_on_the_forecasts_that_it_made():
    scores = pd.concat(
        [rows("stock", [[2], [50], [np.nan], [90]]), rows("a", [[1], [np.nan], [7]])]
    )
    found = summarise(scores).loc["a"]
    assert (found["series"], found["forecasts"], found["failed"]) == (1, 2, 1)
    assert found["mase_ratio"] == pytest.approx(0.5)
    assert np.isnan(found["mase_low"])


def test_a_lone_series_gets_its_interval_from_windows():
    found = summarise(pd.concat([rows("stock", [[2, 2]]), rows("a", [[1, 4]])])).loc["a"]
    assert (found["mase_low"], found["mase_high"]) == pytest.approx((0.5, 2))


def test_two_perfect_forecasts_tie():
    found = summarise(pd.concat([rows("stock", [[0], [0]]), rows("a", [[0], [0]])]))
    assert found.loc["a", "mase_ratio"] == 1


def test_scores_without_the_reference_are_refused():
    with pytest.raises(ConfigError, match="no 'stock' rows"):
        summarise(rows("a", [[1]]))


@given(st.integers(0, 1000), st.floats(0.1, 10))
def test_a_constant_factor_has_no_width_however_series_differ(seed, factor):
    errors = np.random.default_rng(seed).lognormal(0, 2, (5, 3))
    found = summarise(pd.concat([rows("stock", errors), rows("a", factor * errors)])).loc["a"]
    assert found[["mase_low", "mase_ratio", "mase_high"]].tolist() == pytest.approx([factor] * 3)
