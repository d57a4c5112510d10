"""The pool on real Ray actors, with Tune's trials."""

import os
import sys
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import ray
from ray import tune

from raytai import ConfigError, ModelError, ModelPool, PoolError, Task
from raytai.data.metrics import score_windows
from raytai.execution.pool import binding
from raytai.execution.runs import Runs
from raytai.models.naive import SeasonalNaive

pytestmark = pytest.mark.usefixtures("ray_cluster")


class Counting(SeasonalNaive):
    """Its forecasts are how often it was loaded, and how many threads torch has."""

    name, loads = "counting", 0

    def load(self, device):
        self.loads += 1

    def predict(self, histories, horizon, config):
        import torch

        return np.full((len(histories), horizon, 9), [self.loads] + [torch.get_num_threads()] * 8)


@pytest.fixture(scope="module")
def pool(ray_cluster):
    with ModelPool(["chronos-bolt-tiny", "seasonal-naive", Counting()], actors=1) as pool:
        yield pool


@pytest.fixture
def quiet_tune(monkeypatch):
    monkeypatch.setenv("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")


def test_actors_give_the_forecasts_of_this_process(pool, make_panel):
    panel = make_panel(30, length=np.arange(30) * 20 + 60)
    configs = [{"context_length": 96}, {"transform": "log"}, {"model": "seasonal-naive"}]
    runs = Runs.of(configs, *np.ix_(range(30), range(3), [0, 12]))

    local = ModelPool(["chronos-bolt-tiny", "seasonal-naive"], actors=0, device="cpu")

    np.testing.assert_allclose(pool.run(panel, 12, runs), local.run(panel, 12, runs), rtol=1e-4)


def test_a_lone_actor_loads_once_and_gets_all_the_cores_without_reserving_any(pool, make_panel):
    for _ in range(2):
        forecasts = pool.run(make_panel(), 1, Runs.of([{"model": "counting"}], 0))
    assert list(forecasts[0, 0, :2]) == [1, min(2, os.cpu_count())]
    (actor,) = pool.actors
    assert (actor.device, actor.gpu_ids, actor.threads) == ("cpu", (), 2)
    assert ray.get(ray.remote(num_cpus=2)(lambda: "placed").remote(), timeout=120) == "placed"


def test_a_panel_goes_through_the_object_store_once(pool, make_panel, monkeypatch):
    panel, put, stored = make_panel(2000), ray.put, []
    monkeypatch.setattr(ray, "put", lambda value: stored.append(value) or put(value))
    runs = Runs.of([{"model": "seasonal-naive"}], np.arange(2000))

    batches = [rows for rows, _ in pool.stream(panel, 12, runs)]
    pool.run(panel, 12, runs.take([0]))
    pool.trainable(Task(panel, 12))

    assert len(batches) > 1
    assert sorted(np.concatenate(batches)) == list(range(2000))
    assert sum(value is panel for value in stored) == 1


def test_trials_report_the_tasks_metrics_without_importing_torch(
    pool, make_panel, tmp_path, quiet_tune
):
    panel = replace(make_panel(2), ids=pd.Index([7, ("north", 1.5)], tupleize_cols=False))
    task = Task(panel, 12, windows=2, metric="sql")

    class Spying(pool.trainable(task)):
        def step(self):
            return {**super().step(), "torch": "torch" in sys.modules}

    space = {"series": tune.grid_search([7, "('north', 1.5)"]), "context_length": 96}
    trials = tune.run(
        Spying,
        config=space,
        reuse_actors=True,
        max_concurrent_trials=1,
        storage_path=str(tmp_path),
        verbose=0,
    ).trials

    for row, trial in enumerate(trials):
        runs = Runs.of([{"context_length": 96}], row, 0, task.backs)
        windows = score_windows(task.panel, runs.series, runs.back, pool.run(panel, 12, runs))
        expected = {name: each.mean() for name, each in windows.items()}
        expected |= {"loss": expected["sql"], "runs": 2, "torch": False}
        assert {name: trial.last_result[name] for name in expected} == pytest.approx(expected)
    assert len(trials) == 2
    assert binding(Spying) == (pool, task)
    assert binding(lambda config: 0) is None


def test_a_pool_without_actors_works_in_a_tuner_and_names_a_bad_series(
    make_panel, scripted, tmp_path
):
    with ModelPool(scripted(raises={"s1"}), actors=0) as pool:
        results = tune.Tuner(
            pool.trainable(Task(make_panel(), 12)),
            param_space={"series": tune.grid_search(["s0", "s1", "absent"]), "baseline": True},
            tune_config=tune.TuneConfig(reuse_actors=True, max_concurrent_trials=1),
            run_config=tune.RunConfig(storage_path=str(tmp_path), verbose=0),
        ).fit()

    good, bad, absent = results
    assert good.metrics["loss"] == good.metrics["mase"] > 0
    assert np.isnan(bad.metrics["loss"])
    assert "cannot do this one" in bad.metrics["failure"]
    assert "one of the task's series" in str(absent.error)


def test_calls_that_wait_together_share_a_batch_and_keep_their_own_errors(
    make_panel, scripted, until, monkeypatch
):
    model = scripted(waits={"s0"})
    with ModelPool(model, actors=1) as pool:
        task = Task(make_panel(8), 12)
        scorer = ray.get(pool.trainable(task).scorer)
        sent, receive = [], ray.get
        monkeypatch.setattr(ray, "get", lambda ref, **kw: sent.append(ref) or receive(ref, **kw))

        def together(configs):
            """Score the configs at once, while the actor is held up by another series."""
            results = {}

            def trial(config):
                try:
                    results[config["series"]] = scorer.score(config)["loss"]
                except ConfigError as error:
                    results[config["series"]] = error

            (model.folder / "go").unlink(missing_ok=True)
            held = len(model.notes("waiting"))
            threads = [
                threading.Thread(target=trial, args=[c]) for c in [{"series": "s0"}, *configs]
            ]
            threads[0].start()
            until(lambda: len(model.notes("waiting")) > held)
            sent.clear()
            for thread in threads[1:]:
                thread.start()
            until(lambda: len(sent) == len(configs))
            assert pool.actors  # The dispatcher has now seen every earlier call.
            model.release()
            for thread in threads:
                thread.join()
            return results

        losses = together([{"series": f"s{row}"} for row in range(1, 8)])
        assert sorted(len(batch.split()) for batch in model.notes("done")) == [1, 7]
        assert losses == {name: scorer.score({"series": name})["loss"] for name in losses}

        mixed = together([{"series": "s1", "transform": "absent"}, {"series": "s2"}])
        assert isinstance(mixed["s1"], ConfigError)
        assert mixed["s2"] == losses["s2"]

    with pytest.raises(PoolError, match="closed"):
        scorer.score({"series": "s1"})
    with pytest.raises(PoolError, match="closed"):
        pool.run(task.panel, 12, Runs.of([{}], 0))


@pytest.mark.parametrize(
    "options", [{"actors": 3}, {"gpus": 0.5}, {"device": "cuda"}, {"threads": 3}]
)
def test_a_request_that_this_ray_can_never_meet_is_an_error(options):
    with pytest.raises(PoolError, match=r"Ray has 2 CPU\(s\) and 0 GPU"):
        ModelPool("seasonal-naive", **options)


def test_a_model_that_cannot_be_loaded_or_sent_is_an_error_at_the_start():
    class Damaged(SeasonalNaive):
        def load(self, device):
            raise OSError("truncated file")

    with pytest.raises(ModelError, match="cannot be loaded: OSError: truncated file"):
        ModelPool(Damaged(), actors=1)
    locked = SeasonalNaive()
    locked.lock = threading.Lock()
    with pytest.raises(ModelError, match="cannot be pickled"):
        ModelPool(locked, actors=1)
