"""A user's own job on real Ray."""

import logging
import math
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import ConcurrencyLimiter, Repeater

from raytai import AmortizedSearcher, ConfigError, DataError, Ranker, StorageError

SERIES = np.random.default_rng(0).normal(size=(4, 60)).cumsum(axis=1)


@pytest.fixture
def run(ray_cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")

    def run(train, searcher, **options):
        defaults = {"metric": "score", "mode": "max", "reuse_actors": True, "verbose": 0}
        return tune.run(
            train, search_alg=searcher, storage_path=str(tmp_path), **defaults | options
        )

    return run


def remembered(folder):
    files = folder.glob("*/trials-*.parquet")
    return pd.concat(map(pd.read_parquet, files)).sort_values("time")


def test_a_job_with_every_kind_of_knob_and_ending_is_remembered(run, tmp_path):
    space = {
        "net": {"x": tune.uniform(0, 1), "activation": tune.choice([math.sin, math.cos])},
        "twice": tune.sample_from(lambda config: 2 * config["net"]["x"]),
        "weights": np.ones(3),
        "epochs": 4,
    }

    def train(config):
        x = config["net"]["x"]
        assert config["twice"] == 2 * x and config["weights"].sum() == 3
        assert config["net"]["activation"] in (math.sin, math.cos)
        if x == 0.3:
            raise RuntimeError("crash")
        for _ in range(config["epochs"]):
            tune.report({"score": math.nan if x == 0.2 else x})

    points = [{"net": {"x": x}} for x in (0.9, 0.1, 0.2, 0.3)]
    searcher = AmortizedSearcher(
        SERIES[0], memory=tmp_path / "m", points_to_evaluate=points, seed=0
    )
    results = run(
        train,
        ConcurrencyLimiter(searcher, 1),
        config=space,
        num_samples=6,
        scheduler=ASHAScheduler(max_t=4, reduction_factor=2),
        raise_on_failed_trial=False,
    )
    assert [trial.status == "ERROR" for trial in results.trials] == [0, 0, 0, 1, 0, 0]
    assert [trial.last_result["training_iteration"] for trial in results.trials[:2]] == [4, 1]
    losses = remembered(tmp_path / "m")["loss"].tolist()
    assert losses[:4] == pytest.approx([-0.9, -0.1, math.nan, math.nan], nan_ok=True)
    assert len(losses) == 6


def test_a_choice_of_other_objects_does_not_learn_from_these(run, tmp_path, caplog):
    class HaltError(Exception):
        pass

    class Halt(tune.Callback):  # The memory is read before any trial.
        def setup(self, **info):
            raise HaltError

    def search(functions, **options):
        searcher = AmortizedSearcher(SERIES[0], memory=tmp_path / "m")
        space = {"f": tune.choice(functions)}
        run(lambda config: {"score": config["f"](0)}, searcher, config=space, **options)

    search([math.sin, math.cos], num_samples=2, max_concurrent_trials=1)
    caplog.set_level(logging.INFO, "raytai")
    for functions, count in (([math.sin, math.cos], 1), ([math.cos, math.sin], 0)):
        caplog.clear()
        with pytest.raises(HaltError):
            search(functions, callbacks=[Halt()])
        assert f"Learning from {count} past searches" in caplog.text


def test_a_repeater_stores_each_configs_mean_once(run, tmp_path):
    searcher = AmortizedSearcher(SERIES[0], memory=tmp_path / "m")
    results = run(
        lambda config: {"score": config["x"] + config["__trial_index__"]},
        Repeater(searcher, 2),
        config={"x": tune.uniform(0, 1)},
        num_samples=6,
    )
    means = {-(trial.config["x"] + 0.5) for trial in results.trials}
    assert sorted(remembered(tmp_path / "m")["loss"]) == pytest.approx(sorted(means))


def test_grid_search_is_refused_before_the_first_trial(run):
    with pytest.raises(ConfigError, match="'depth' is a grid_search"):
        run(lambda config: 0, AmortizedSearcher(SERIES[0]), config={"depth": tune.grid_search([1])})


def test_a_ranker_learns_from_experiments_on_disk_and_starts_a_search(run, tmp_path):
    space = {"net": {"x": tune.uniform(0, 1), "sizes": tune.choice([[1], [2, 3]])}, "epochs": 2}
    experiments = {}
    for row in range(2):
        results = run(
            lambda config: {"score": config["net"]["x"] + len(config["net"]["sizes"])},
            AmortizedSearcher(SERIES[row], seed=row),
            config={**space, "store": f"store {row}"},
            name=f"store {row}",
            num_samples=10,
            max_concurrent_trials=1,
        )
        experiments[results.experiment_path] = SERIES[row]
    Ranker.from_tune(experiments, metric="score", mode="max").save(tmp_path / "ranker")

    best, *_, worst = Ranker.load(tmp_path / "ranker").rank(SERIES[3])
    assert best.keys() == space.keys()
    assert (best["net"]["sizes"], worst["net"]["sizes"]) == ([2, 3], [1])
    searcher = AmortizedSearcher(SERIES[3], ranker=tmp_path / "ranker", seed=0)
    searcher.set_search_properties("score", "max", space)
    first = searcher.suggest("0")["net"]
    assert first["sizes"] == [2, 3] and first["x"] > 0.5

    for mode, other, message in (("min", space, "mode"), ("max", {"y": tune.randn()}, "space")):
        searcher = AmortizedSearcher(SERIES[3], ranker=tmp_path / "ranker")
        with pytest.raises(ConfigError, match=message):
            searcher.set_search_properties("score", mode, other)
    with pytest.raises(DataError, match="'mae'"):
        Ranker.from_tune(experiments, metric="mae", mode="min")
    with pytest.raises(StorageError, match="Cannot read a Tune experiment"):
        Ranker.from_tune({tmp_path / "ranker": SERIES[0]}, metric="score", mode="max")


KILLED_JOB = """
import os, signal, sys, numpy, ray
from ray import tune
from raytai import AmortizedSearcher
from raytai.search.caller import calling_controller

address, folder = sys.argv[1:]
ray.init(address)

driver = os.getpid()

class Kill(tune.Callback):
    def on_trial_complete(self, iteration, trials, trial, **info):
        before = sum(each.is_finished() for each in trials)
        if os.getpid() == driver and before == 1:
            calling_controller().checkpoint(force=True, wait=True)
        if os.getpid() == driver and before == 3:  # Two trials past the last snapshot.
            os.kill(driver, signal.SIGKILL)

def train(config):
    return {"score": config["x"]}

searcher = AmortizedSearcher(numpy.arange(50.0), memory=f"{folder}/m", seed=0)
tune.Tuner(
    train,
    param_space={"x": tune.uniform(0, 1)},
    tune_config=tune.TuneConfig(
        search_alg=searcher, metric="score", mode="max", num_samples=7, reuse_actors=True,
        max_concurrent_trials=1,
    ),
    run_config=tune.RunConfig(name="job", storage_path=folder, callbacks=[Kill()], verbose=0),
).fit()
"""


def test_a_killed_job_keeps_its_finished_trials_and_is_restored(ray_cluster, tmp_path):
    environment = {**os.environ, "TUNE_GLOBAL_CHECKPOINT_S": "1000"}
    address = ray.get_runtime_context().gcs_address
    command = [sys.executable, "-c", KILLED_JOB, address, str(tmp_path)]
    assert subprocess.run(command, env=environment, timeout=300).returncode == -signal.SIGKILL
    finished = remembered(tmp_path / "m")
    assert len(finished) == 4

    def train(config):
        return {"score": config["x"]}

    results = tune.Tuner.restore(str(tmp_path / "job"), train).fit()
    assert len({result.metrics["score"] for result in results}) == 7
    stored = remembered(tmp_path / "m")
    assert stored["search"].nunique() == 1
    assert set(stored["trial"]) >= {*finished["trial"], *(r.metrics["trial_id"] for r in results)}
