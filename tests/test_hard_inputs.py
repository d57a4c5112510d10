"""Series that have broken other forecasting libraries, through `forecast`, on every model."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from forecaster_fixtures import FORECASTERS

import raytai
from raytai import DataError, Panel
from raytai.data.metrics import MEDIAN, score_windows
from raytai.models import transforms
from raytai.models.registry import get_forecaster

pytestmark = pytest.mark.parametrize("any_model", [*FORECASTERS, "auto"], indirect=True)

NEW_YORK = "America/New_York"
FIXED = {"context_length": 96}


def wave(length, seed=0):
    """A daily cycle of hourly values around 5, with swings of 1."""
    noise = np.random.default_rng(seed).normal(0, 0.2, length)
    return 5 + np.sin(2 * np.pi * np.arange(length) / 24) + noise


def hourly(*series):
    return Panel.from_arrays(series, freq="h", start="2024-01-01")


def table(stamps):
    return pd.DataFrame({"time": stamps, "load": wave(len(stamps))})


@pytest.fixture
def forecast(any_model):
    """`raytai.forecast`, checking what must hold of every result. It makes one pick by default."""

    def checked(data, horizon=4, **options):
        result = raytai.forecast(data, horizon, model=any_model, **{"budget": 1} | options)
        quantiles = result.quantiles[~result.panel.ids.isin(list(result.failures))]
        assert np.isfinite(quantiles).all()
        assert (np.diff(quantiles) >= 0).all()
        assert set(result.failures) <= {"void"}
        return result

    return checked


def test_a_constant_series_is_forecast_as_that_value(forecast):
    result = forecast(hourly(np.full(100, 5000), np.zeros(100)), budget=None)
    np.testing.assert_allclose(result.quantiles[0], 5000, rtol=1e-9)
    np.testing.assert_allclose(result.quantiles[1], 0, atol=1e-9)


def test_level_and_scale_cost_no_precision(forecast, tmp_path):
    unit, path = wave(96), tmp_path / "levels.csv"
    shifts, scales = np.array([[0, 1e6, 1e12, 0, 0], [1, 100, 100, 1e12, 1e-9]])
    stamps = pd.date_range("2024", periods=96, freq="h")
    pd.DataFrame(shifts + scales * unit[:, None], stamps, list("abcde")).to_csv(path)
    quantiles = forecast(path, config=FIXED).quantiles
    restored = (quantiles - shifts[:, None, None]) / scales[:, None, None]
    np.testing.assert_allclose(restored, quantiles[[0] * 5], atol=1e-3 * unit.std())


def test_the_choice_of_config_ignores_the_unit(forecast):
    scales = np.array([1, 1e12, 1e-9])
    quantiles = forecast(hourly(*np.outer(scales, wave(96)))).quantiles
    np.testing.assert_allclose(quantiles / scales[:, None, None], quantiles[[0] * 3], atol=1e-3)


def test_infinity_counts_as_missing_and_the_user_is_told(forecast):
    result = forecast([4, 5, np.inf, 7, 6, 5, -np.inf, 6])
    gapped = forecast([4, 5, np.nan, 7, 6, 5, np.nan, 6])
    np.testing.assert_array_equal(result.quantiles, gapped.quantiles)
    assert "2 infinite value(s) count as missing." in result.panel.notes


def test_an_all_missing_series_is_named_and_gets_no_numbers(forecast):
    result = forecast(table(pd.date_range("2024", periods=40)).assign(void=np.nan), budget=None)
    assert list(result.failures) == ["void"]
    assert np.isnan(result.quantiles[1]).all()
    assert result.configs["reason"][1].startswith("no forecast")


def test_configs_that_a_short_series_cannot_tell_apart_run_once(forecast):
    result = forecast(hourly(wave(20)), budget=4)
    assert (abs(result.quantiles[0, :, MEDIAN] - 5) < 3).all()
    assert result.configs["runs"][0] <= result.model_runs <= 4


def test_contexts_that_all_cover_a_series_are_merged(forecast):
    space = raytai.Space.grid(context_length=[192, 144, 96])
    assert forecast(hourly(wave(20)), space=space, budget=8).configs["runs"].tolist() == [1]


def test_sixty_months_get_a_context_of_whole_years(forecast):
    months = pd.date_range("2019", periods=60, freq="MS")
    result = forecast(pd.Series(wave(120)[::2], months), 12)
    assert result.configs.iloc[0].get("context_length", 60) >= 24
    assert (abs(result.quantiles[0, :, MEDIAN] - 5) < 3).all()


@pytest.mark.parametrize(
    ("day", "freq", "following"),
    [(1, "M", "02-01 03-01"), (15, "ME", "02-15 03-15"), (31, "MS", "02-29 03-31")],
)
def test_future_months_keep_the_anchor(forecast, day, freq, following):
    months = pd.date_range(end="2024-01-01", periods=14, freq="MS")
    result = forecast(table([month + pd.DateOffset(day=day) for month in months]), 2, freq=freq)
    assert result.forecasts["time"].dt.strftime("%m-%d").tolist() == following.split()


@pytest.mark.parametrize("past", [24, 28], ids=["in the future", "in the history"])
def test_the_autumn_change_keeps_the_zone_and_every_hour(forecast, past):
    hours = pd.date_range("2024-11-02", periods=past + 4, freq="h", tz=NEW_YORK)
    result = forecast(table(hours[:past]).sample(frac=1, random_state=0))
    assert result.panel.values.tolist() == wave(past).tolist()
    assert result.forecasts["time"].tolist() == hours[past:].tolist()
    assert str(result.forecasts["time"].dt.tz) == NEW_YORK


@pytest.mark.parametrize("ids", [[2, 10], ["007", "NA"]])
def test_integer_ids_stay_integers_and_text_stays_text(forecast, tmp_path, ids):
    days = table(pd.date_range("2024", periods=12))
    pd.concat(days.assign(store=name) for name in ids).to_csv(tmp_path / "a.csv", index=False)
    result = forecast(tmp_path / "a.csv")
    assert result.forecasts["store"].unique().tolist() == result.configs["store"].tolist() == ids


def test_missing_rows_and_holidays_are_gaps(forecast):
    days = pd.bdate_range("2024-11-01", "2024-12-31")
    absent = days.isin(pd.to_datetime(["2024-11-28", "2024-12-10", "2024-12-25", "2024-12-26"]))
    result = forecast(table(days)[~absent])
    gapped = forecast(table(days).assign(load=np.where(absent, np.nan, wave(len(days)))))
    assert np.isnan(result.panel.values).tolist() == absent.tolist()
    np.testing.assert_array_equal(result.quantiles, gapped.quantiles)
    assert result.forecasts["time"].dt.day.tolist() == [1, 2, 3, 6]


def test_only_a_daylight_saving_hour_may_repeat(forecast):
    hours = pd.date_range("2024-11-02", periods=30, freq="h", tz=NEW_YORK).tz_localize(None)
    result = forecast(table(hours))
    assert any("daylight-saving" in note for note in result.panel.notes)
    assert result.forecasts["time"][0] == hours[-1] + pd.Timedelta(hours=1)
    with pytest.raises(DataError, match="Rows 25, 26"):
        forecast(table(hours + pd.Timedelta(days=2)))


def test_a_series_gets_the_same_forecast_alone_and_among_thirty(forecast, any_model):
    if any_model != "auto" and hasattr(get_forecaster(any_model), "fit"):
        pytest.skip("it is trained on the panel")
    series = [wave(20 + 2 * row, row) * 10.0 ** (row % 7) for row in range(30)]
    together = forecast(hourly(*series), config=FIXED).quantiles[11]
    alone = forecast(hourly(series[11]), config=FIXED).quantiles[0]
    np.testing.assert_allclose(together, alone, rtol=0, atol=1e-3 * series[11].std())


def test_intervals_do_not_collapse_past_the_native_horizon(forecast):
    quantiles = forecast(hourly(wave(192)), 108).quantiles[0]
    widths = quantiles[:, -1] - quantiles[:, 0]
    assert widths[64:].mean() > 0.7 * widths[:64].mean() > 0


def test_a_long_series_and_a_long_horizon_take_bounded_memory(forecast):
    panel = hourly(wave(100_000))
    forecast(panel.take(last=20))  # Loading the model is not what is measured.
    tracemalloc.start()
    try:
        chosen, far = forecast(panel, 24), forecast(panel, 2000, config=FIXED)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100e6
    assert (abs(chosen.quantiles[0, :, MEDIAN] - 5) < 3).all()
    assert (abs(far.quantiles[0, :, MEDIAN] - 5) < 10).all()


def test_sparse_counts_get_no_negative_forecast_and_finite_scores(forecast):
    counts = np.random.default_rng(0).poisson([[0.1], [0.02]], (2, 60))
    counts[1, :50] = counts[1, -4:] = 0
    counts[1, 52] = 1
    panel = hourly(*counts, np.zeros(60))
    quantiles = forecast(panel.take(back=4), budget=None).quantiles
    assert quantiles.min() == 0
    with np.errstate(all="raise"):
        scores = score_windows(panel, np.arange(3), 4, quantiles)
    assert np.isfinite(list(scores.values())).all()


def test_heavy_tails_leave_the_median_in_place(forecast):
    values = 100 + np.random.default_rng(0).standard_cauchy(96)
    result = forecast(hourly(values), 12)
    assert result.forecasts["forecast"].equals(result.forecasts["0.5"])
    assert abs(result.forecasts["forecast"] - 100).median() < values.std()
    assert (abs(result.quantiles - 100) < 3 * np.ptp(values)).all()


def test_quantiles_stay_in_order_under_every_step_of_a_transform(forecast):
    panel = hourly(wave(60) ** 3 - 100)
    for name in [*transforms.STEPS, "log+cycles+trend+flip"]:
        quantiles = forecast(panel, config=FIXED | {"transform": name}).quantiles
        assert (quantiles[..., -1] > quantiles[..., 0]).all(), name
