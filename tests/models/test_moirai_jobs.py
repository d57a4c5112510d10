"""Moirai in each of raytai's jobs, with a small module whose configs really differ."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import raytai
from raytai.data.metrics import score_windows
from raytai.data.panel import Panel
from raytai.execution.runs import Runs
from raytai.models.registry import get_forecaster
from raytai.models.training import Recipe, train
from raytai.models.windows import Windows

HORIZON = 12
LEARNED = 64  # The one patch size that it is trained with. The default for hours is 32.


def waves(count, period, noise):
    """A period that divides the patch is quick to learn: every token then holds the same wave."""
    rng = np.random.default_rng(count)
    phases = np.arange(700) / period + rng.random((count, 1))
    return list(9 + np.sin(2 * np.pi * phases) + rng.normal(0, noise, phases.shape))


@pytest.fixture(scope="module")
def trained(save_moirai):
    from uni2ts.model.moirai import MoiraiForecast

    windows = Windows(Panel.from_arrays(waves(40, 16, 0.3)), 2 * LEARNED, HORIZON)

    def teach(module):
        stock = MoiraiForecast(HORIZON, 1, 0, 0, windows.context, module=module)

        def likelihood(size):
            batch = windows.draw(size)
            values = torch.cat([batch.context, batch.future], dim=1)[..., None]
            padding = torch.zeros(values.shape[:2], dtype=torch.bool)
            return stock._val_loss(LEARNED, values.nan_to_num(), ~values.isnan(), padding).mean()

        train(module, likelihood, Recipe(60, 16, 1e-2))

    return str(save_moirai(width=64, layers=1, train=teach))


@pytest.fixture(scope="module")
def panel():
    """Three steady series, and three that drift out of phase, so that old patches mislead."""
    return Panel.from_arrays(waves(3, 16, 0.2) + waves(3, 16.1, 0.05), freq="h")


@pytest.fixture(scope="module")
def ranker(trained, panel):
    history = panel.take(back=HORIZON)
    return raytai.fit_ranker(history, HORIZON, trained, space="published", windows=8)


def error(panel, **options):
    result = raytai.forecast(panel.take(back=HORIZON), HORIZON, **options)
    return score_windows(panel, np.arange(len(panel)), HORIZON, result.quantiles)["mase"].mean()


def test_a_profile_shows_that_the_best_config_depends_on_the_series(trained, panel):
    space = raytai.Space.grid(patch_size=[LEARNED, 32], context_length=[168, 672])
    profile = raytai.profile(raytai.Task(panel, HORIZON, windows=4), trained, space=space)
    short, long, untrained, _ = profile.losses().mean(axis=1).T
    assert (short < 0.6 * untrained).all()
    assert long[:3].sum() < 1.3 * short[:3].sum()
    assert long[3:].sum() > 2 * short[3:].sum()


def test_a_fitted_ranker_finds_the_patch_size_that_the_model_learned(trained, panel, ranker):
    assert {ranker.rank(panel.take([row]))[0]["patch_size"] for row in range(6)} == {LEARNED}
    assert error(panel, ranker=ranker, budget=1) < 0.6 * error(panel, model=trained, budget=1)


def test_without_a_ranker_backtests_beat_the_default_config(trained, panel):
    assert error(panel, model=trained) < 0.8 * error(panel, model=trained, budget=1)


def test_evaluate_compares_with_the_automatic_patch_size(trained, panel):
    short = panel.take([0, 1], last=100)
    options = {"methods": ["raytai-1", "published-ranker"], "windows": 1}
    summary = raytai.evaluate(short, HORIZON, model=trained, **options).summary
    stock = get_forecaster(trained).stock(short.take(back=HORIZON), HORIZON)
    expected = score_windows(short, np.arange(2), HORIZON, stock)["mase"].mean()
    assert summary.loc["stock", "mase"] == pytest.approx(expected)
    assert summary.loc["published-ranker", "mase"] < summary.loc["raytai-1", "mase"]


def test_one_command_runs_the_published_experiment(trained, tmp_path, monkeypatch, capsys):
    days = Panel.from_arrays(waves(2, 16, 0.2), freq="D", start="2024-01-01").take(last=40)
    days.to_frame().to_csv(tmp_path / "days.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["", "days.csv", "--horizon", "2", "--model", trained])
    runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/published.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()[3:]
    errors = {line.split("  ")[0]: float(line.split()[-10]) for line in lines}
    assert 0 < errors["each window's best*"] <= errors["ranker"]
    assert errors["best of the space*"] <= errors["fixed, on earlier windows"]
    assert 0 < errors["best fixed*"] < 10


def test_the_searcher_runs_its_picks_on_an_actor(trained, panel, ranker, ray_cluster, tmp_path):
    task = raytai.Task(panel.take([0, 1]), HORIZON)
    runs = Runs.of([{"patch_size": LEARNED}], [0, 1])
    with raytai.ModelPool(trained, actors=0) as pool:
        expected = pool.run(panel, HORIZON, runs)
    with raytai.ModelPool(trained, actors=1) as pool:
        np.testing.assert_allclose(pool.run(panel, HORIZON, runs), expected, rtol=1e-4)
        searcher = raytai.AmortizedSearcher(task, model=trained, ranker=ranker)
        results = raytai.tune.run(pool.trainable(task), searcher=searcher, storage_path=tmp_path)
    assert raytai.best_configs(results)["patch_size"].tolist() == [LEARNED, LEARNED]
