import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raytai.data.metrics import score_windows
from raytai.data.panel import Panel
from raytai.errors import ConfigError, ModelError
from raytai.execution.pool import ModelPool
from raytai.execution.runs import Runs
from raytai.models import patchtst
from raytai.models.naive import SeasonalNaive
from raytai.models.patchtst import PatchTST
from raytai.models.running import run

CONFIG = {"context_length": 100, "patch_size": 16}


def fit_and_run(model, panel, horizon, config=CONFIG):
    return run(model.fit(panel, horizon, config), panel, horizon, config)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_it_beats_seasonal_naive_with_honest_intervals(make_panel, device):
    panel, model = make_panel(30, 300), PatchTST(steps=120)
    model.load(device)
    history, rows = panel.take(back=24), np.arange(len(panel))
    ours = score_windows(panel, rows, 24, fit_and_run(model, history, 24))
    naive = score_windows(panel, rows, 24, run(SeasonalNaive(), history, 24, {}))
    assert ours["mase"].mean() < 0.9 * naive["mase"].mean()
    assert 0.7 < ours["coverage"].mean() < 0.9
    assert model.fit(history, 24, CONFIG).network.log_gaps.device.type == device


def test_backtests_never_train_on_values_past_the_cutoff(make_panel):
    def backtest(panel):
        with ModelPool(PatchTST(steps=3), actors=0) as pool:
            return pool.run(panel, 12, Runs.of([CONFIG], np.arange(3), back=12))

    def changed(panel, back):
        values = panel.values.copy()
        values[panel.offsets[-1] - back] += 100
        return replace(panel, values=values)

    panel = make_panel(4, 40)  # The last series is trained on, and not forecast.
    np.testing.assert_array_equal(backtest(changed(panel, 12)), backtest(panel))
    assert not np.array_equal(backtest(changed(panel, 13)), backtest(panel))


def test_a_network_is_trained_once_for_each_panel_horizon_and_config(make_panel):
    model = PatchTST(steps=1)
    first = model.fit(make_panel(), 6, CONFIG).network
    others = [
        model.fit(make_panel(seed=1), 6, CONFIG),
        model.fit(make_panel(), 7, CONFIG),
        model.fit(make_panel(), 6, CONFIG | {"patch_size": 32}),
        model.fit(make_panel(), 6, CONFIG | {"context_length": 101}),
    ]
    assert all(other.network is not first for other in others)
    assert model.fit(make_panel(), 6, CONFIG).network is first
    assert len(pickle.dumps(model)) < 500


def test_the_cache_drops_the_least_recently_used_network(make_panel, monkeypatch):
    model, panels = PatchTST(steps=1), [make_panel(seed=seed) for seed in range(3)]
    first, second = (model.fit(panel, 6, CONFIG).network for panel in panels[:2])
    monkeypatch.setattr(patchtst, "CACHE_BYTES", 2 * sum(w.nbytes for w in first.parameters()))
    model.fit(panels[0], 6, CONFIG)
    model.fit(panels[2], 6, CONFIG)
    assert model.fit(panels[0], 6, CONFIG).network is first
    assert model.fit(panels[1], 6, CONFIG).network is not second


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e9)])
def test_training_and_forecasts_follow_the_units_across_gaps(make_panel, scale, shift):
    panel = make_panel(3, [240, 50, 7])
    panel.values[[100, 238, 239, 270]] = np.nan
    plain = fit_and_run(PatchTST(steps=5), panel, 6)
    moved = fit_and_run(PatchTST(steps=5), replace(panel, values=panel.values * scale + shift), 6)
    np.testing.assert_allclose((moved - shift) / scale, plain, rtol=1e-3)


def test_a_horizon_past_the_data_has_a_small_head_and_open_intervals(make_panel):
    model, panel, config = PatchTST(steps=3), make_panel(2, 600), {"patch_size": 8}
    forecasts = fit_and_run(model, panel, 2000, config)
    assert (forecasts[..., -1] > forecasts[..., 0]).all()
    assert sum(w.numel() for w in model.fit(panel, 2000, config).network.parameters()) < 1e6


@pytest.mark.parametrize("series", [[4.0, 6.0], [3.0, 9.0, 3.0, 5.0, 5.0, 5.0], [5.0] * 30])
def test_panels_too_short_or_flat_to_learn_from_are_forecast_in_their_own_units(series):
    panel = Panel.from_arrays([1e-6 * np.array(series)])
    forecasts = fit_and_run(PatchTST(steps=3), panel, 3, {})
    np.testing.assert_allclose(forecasts, 5e-6, rtol=0.7)


def test_the_space_keeps_only_patches_shorter_than_the_context():
    model = PatchTST()
    assert len(model.published_space(pd.offsets.Hour(), 24)) == 35
    daily = model.space(pd.offsets.Day(), 14)
    assert all(config["context_length"] > config["patch_size"] for config in daily)


def test_it_must_be_fitted_and_refuses_bad_configs(make_panel):
    with pytest.raises(ModelError, match="not pretrained"):
        PatchTST().predict(make_panel(), 6, CONFIG)
    with pytest.raises(ConfigError, match="at most 4,096"):
        PatchTST().fit(make_panel(), 6, {"context_length": 5000, "patch_size": 8})
    with pytest.raises(ConfigError, match="steps"):
        PatchTST(steps=0)
