"""Panels on real Ray."""

import os

import numpy as np
import pytest
import ray.tune
from ray.tune.schedulers import ASHAScheduler, HyperBandScheduler
from search.models import Mean

import raytai
from raytai import AmortizedSearcher, ConfigError, ModelPool, Panel, Task, best_configs
from raytai.data.metrics import score_windows
from raytai.execution.runs import Runs


@pytest.fixture(scope="module")
def task(make_panel):
    series = [make_panel(3).series(row) for row in range(3)]
    ids = ["a/b", "x" * 300, "=1", "too short"]
    return Task(Panel.from_arrays([*series, np.arange(5.0)], freq="h", ids=ids), 12)


@pytest.fixture(scope="module")
def pool(ray_cluster):
    with ModelPool([Mean(), "seasonal-naive"], actors=1) as pool:
        yield pool


def test_a_panel_gives_one_row_per_series_with_its_baseline_beside_it(task, pool, tmp_path):
    searcher = AmortizedSearcher(
        task, model="mean", trials_per_series=4, baselines=["seasonal-naive"]
    )
    results = raytai.tune.run(pool.trainable(task), searcher=searcher, storage_path=str(tmp_path))
    table = best_configs(results)

    assert table["series"].tolist() == list(task.panel.ids)
    assert table["trials"].tolist() == [4] * 4
    assert table["loss"].isna().tolist() == [False, False, False, True]
    picks = results.results_df.query("`config/model` == 'mean'").groupby("config/series")["loss"]
    assert table["loss"][:3].tolist() == picks.min()[table["series"][:3]].tolist()
    runs = Runs.of([{"model": "seasonal-naive"}], np.arange(3), 0, 12)
    naive = score_windows(task.panel, runs.series, 12, pool.run(task.panel, 12, runs))["mase"]
    assert table["seasonal-naive_loss"][:3].tolist() == pytest.approx(naive)
    results.trials.reverse()  # As after a restore.
    assert best_configs(results).equals(table)
    assert "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS" not in os.environ
    with pytest.raises(ConfigError, match="No trial reported 'rmse'"):
        best_configs(results, metric="rmse")
    with pytest.raises(ConfigError, match="make a new one"):
        raytai.tune.run(pool.trainable(task), searcher=searcher, storage_path=str(tmp_path))


def test_a_users_forecaster_is_profiled_ranked_and_run_on_actors(pool, make_panel):
    panel, before = make_panel(4), pool.actors[0].runs
    profiled = raytai.profile(Task(panel, 12), pool=pool)
    assert profiled.space == Mean().space(panel.freq, 12)
    assert pool.actors[0].runs - before == profiled.model_runs == 4 * 9

    ranker = raytai.fit_ranker(panel, 12, pool=pool)
    result = raytai.forecast(panel, 12, ranker=ranker, budget=1, pool=pool)
    assert result.configs["shift"].tolist() == [0] * 4
    local = raytai.forecast(panel, 12, model=Mean(), ranker=ranker, budget=1)
    assert result.quantiles == pytest.approx(local.quantiles)


def test_tuner_runs_a_panel_and_a_crashed_series_keeps_its_row(task, ray_cluster, tmp_path):
    def train(config):
        if config["series"] == "too short":
            raise RuntimeError("crash")
        return {"loss": config["window"]}

    settings = ray.tune.TuneConfig(
        search_alg=AmortizedSearcher(task, model=Mean()),
        num_samples=-1,
        reuse_actors=True,
        max_concurrent_trials=1,
    )
    run_config = ray.tune.RunConfig(storage_path=str(tmp_path), verbose=0)
    table = best_configs(ray.tune.Tuner(train, tune_config=settings, run_config=run_config).fit())
    assert table["series"].tolist() == list(task.panel.ids)
    assert table["loss"].isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "num_samples is 1"),
        ({"num_samples": -1, "scheduler": ASHAScheduler(metric="loss", mode="min")}, "PerSeries"),
    ],
)
def test_rays_own_run_cannot_get_a_panel_wrong(task, pool, tmp_path, options, message):
    searcher = AmortizedSearcher(task, model="mean")
    with pytest.raises(ConfigError, match=message):
        ray.tune.run(
            pool.trainable(task), search_alg=searcher, storage_path=str(tmp_path), **options
        )


def test_asha_compares_trials_only_within_a_series(task, ray_cluster, tmp_path):
    ids = list(task.panel.ids)

    def train(config):  # Each series is far worse than the last, and each trial than its first.
        for _ in range(4):
            ray.tune.report({"loss": 100 * ids.index(config["series"]) + config["window"]})

    space = raytai.Space.grid(window=[1, 2])
    results = raytai.tune.run(
        train,
        searcher=AmortizedSearcher(task, model=Mean(), space=space, trials_per_series=2),
        scheduler=ASHAScheduler(max_t=4, reduction_factor=2),
        max_concurrent_trials=1,
        storage_path=str(tmp_path),
    )
    steps = [trial.last_result["training_iteration"] for trial in results.trials]
    assert steps == [4] * 4 + [1] * 4


def test_a_scheduler_that_plans_over_all_trials_is_refused():
    with pytest.raises(ConfigError, match="HyperBandScheduler"):
        raytai.tune.PerSeries(HyperBandScheduler())


def test_a_trainable_that_does_not_fit_the_searcher_is_refused(task, pool, ray_cluster):
    searcher = AmortizedSearcher(task, model="mean", baselines=["seasonal-naive"])
    with pytest.raises(ConfigError, match="different tasks"):
        raytai.tune.run(pool.trainable(Task(task.panel, 12, windows=2)), searcher=searcher)
    with ModelPool(Mean(), actors=0) as small, pytest.raises(ConfigError, match="not seasonal"):
        raytai.tune.run(small.trainable(task), searcher=searcher)
