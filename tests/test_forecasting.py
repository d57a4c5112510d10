import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from evaluation.forecasters import Repeat

import raytai
from raytai import ConfigError, DataError, ModelError, Panel

LEVELS = [f"0.{tenth}" for tenth in range(1, 10)]


def test_forecasts_continue_each_series_under_the_users_column_names(make_panel):
    frame = make_panel(2, [100, 110]).to_frame().set_axis(["shop", "hour", "sold"], axis=1)
    table = raytai.forecast(frame, 3, model="seasonal-naive").forecasts
    assert list(table.columns) == ["shop", "hour", "forecast", *LEVELS]
    for shop, past in frame.groupby("shop"):
        future = table[table["shop"] == shop]
        assert future["hour"].tolist() == (past["hour"][-3:] + pd.Timedelta(hours=3)).tolist()
        np.testing.assert_allclose(future["forecast"], past["sold"].iloc[-24:-21])


@pytest.mark.parametrize("budget", [1, 2, 3, 8, 20])
def test_the_budget_is_kept_and_every_run_is_counted(make_panel, budget):
    model = Repeat()
    result = raytai.forecast(make_panel(), 12, model=model, budget=budget)
    assert 6 <= result.model_runs == model.runs <= 6 * budget


def test_backtests_leave_a_bad_default_and_say_so(make_panel):
    result = raytai.forecast(make_panel(12), 12, model=Repeat())
    assert (result.configs["bias"] == 0).all()
    assert result.configs["reason"].str.contains("backtests").all()
    assert (
        raytai.forecast(make_panel(12), 12, model=Repeat(), budget=1).configs["bias"] == 1
    ).all()


def test_a_given_config_runs_as_it_is(make_panel):
    panel = make_panel()
    result = raytai.forecast(panel, 12, model=Repeat(), config={"bias": 0.5})
    np.testing.assert_allclose(result.quantiles, Repeat().predict(panel, 12, {"bias": 0.5}))
    assert result.model_runs == 6


@pytest.mark.parametrize("model", ["chronos-bolt-tiny", None])
def test_real_weights_follow_the_season_the_same_each_time(make_panel, model):
    panel = make_panel(3, 144)
    result, again = (raytai.forecast(panel.take(back=24), 24, model=model) for _ in range(2))
    actuals = panel.matrix(24)
    misses = np.abs(result.quantiles[..., 4] - actuals).mean(axis=1)
    assert (misses < 0.6 * actuals.std(axis=1)).all()
    assert (np.diff(result.quantiles) >= 0).all()
    pd.testing.assert_frame_equal(result.forecasts, again.forecasts)


def test_a_series_without_values_is_named_and_the_rest_are_forecast(make_panel):
    panel = make_panel(3)
    panel.series(1)[:] = np.nan
    result = raytai.forecast(panel, 6, model=Repeat())
    assert list(result.failures) == ["s1"]
    assert np.isnan(result.quantiles[1]).all() and np.isfinite(result.quantiles[[0, 2]]).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"horizon": 0}, ConfigError, "horizon"),
        ({"horizon": 241}, DataError, "longer than the history"),
        ({"budget": 0}, ConfigError, "budget"),
        ({"model": "chronos-3"}, ModelError, "chronos-bolt-tiny"),
        ({"model": "nobody/nothing"}, ModelError, "nobody/nothing"),
        ({"config": {"contxt": 5}}, ConfigError, "context_length"),
        ({"config": {"bias": 0}, "budget": 4}, ConfigError, "nothing to choose"),
        ({"ranker": 5}, ConfigError, "ranker"),
    ],
)
def test_bad_input_is_refused_before_any_run(make_panel, monkeypatch, options, error, message):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    model = Repeat()
    with pytest.raises(error, match=message):
        raytai.forecast(make_panel(), **{"horizon": 12, "model": model} | options)
    assert model.runs == 0


def test_a_ranker_for_another_space_is_refused(make_panel):
    ranker = raytai.fit_ranker(make_panel(), 12, Repeat(), space=raytai.Space.grid(bias=[0, 7]))
    with pytest.raises(ConfigError, match="another space"):
        raytai.forecast(make_panel(), 12, model=Repeat(), ranker=ranker)


def test_a_plot_shows_the_chosen_series_and_keeps_ids_as_text(make_panel):
    panel = replace(make_panel(3), ids=pd.Index(["a", r"$\nonsense$", "c"]))
    result = raytai.forecast(panel, 5, model="seasonal-naive")
    figure = result.plot([r"$\nonsense$", "a"])
    figure.savefig(io.BytesIO())
    assert [axes.get_title("left") for axes in figure.axes] == [r"$\nonsense$", "a"]
    history, median = figure.axes[0].lines
    np.testing.assert_array_equal(history.get_ydata(), panel.series(1)[-48:])
    np.testing.assert_array_equal(median.get_ydata(), result.quantiles[1, :, 4])
    with pytest.raises(ConfigError, match="Cannot plot"):
        result.plot("d")


def test_a_plot_marks_values_between_gaps():
    panel = Panel.from_arrays([[1.0, np.nan, 2.0, 3.0]])
    history = raytai.forecast(panel, 1, model="seasonal-naive").plot().axes[0].lines[0]
    assert history.get_markevery() == [True, False, False, False]
