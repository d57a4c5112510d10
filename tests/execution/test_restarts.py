"""A driver is killed in the middle of a job on a pool, and the job is started again."""

import os
import subprocess
import sys

import pandas as pd
import psutil
import pytest
import ray

import raytai
from raytai import AmortizedSearcher, ModelPool, Task, best_configs


@pytest.fixture
def kill_midway(ray_cluster, until):
    """Runs a job in a driver of its own until its model waits and `stored()`, then kills it."""

    def kill(job, model, stored):
        env = os.environ | {"RAY_ADDRESS": ray.get_runtime_context().gcs_address}
        env["TUNE_GLOBAL_CHECKPOINT_S"] = "0.2"
        command = [sys.executable, "-c", "import pickle, sys; pickle.load(sys.stdin.buffer)()"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=env) as driver:
            try:
                driver.stdin.write(ray.cloudpickle.dumps(job))
                driver.stdin.close()
                until(lambda: driver.poll() is not None or (model.notes("waiting") and stored()))
                assert driver.poll() is None
            finally:
                driver.kill()
        (actor,) = model.notes("waiting")
        until(lambda: not psutil.pid_exists(int(actor)))  # It would hold its GPU for ever.
        model.release()

    return kill


def test_a_profile_makes_only_the_runs_that_were_not_stored(
    kill_midway, make_panel, scripted, tmp_path
):
    task, folder = Task(make_panel(1800), 12), tmp_path / "profile"
    # Chunks reach the actor in no fixed order, so it stops at whichever follows a stored one.
    model = scripted(waits=task.panel.ids, once=lambda: any(folder.glob("*.parquet")))

    def job():
        with ModelPool(model, actors=1) as pool:
            return raytai.profile(task, pool=pool, folder=folder)

    def stored():
        return sum(len(pd.read_parquet(part)) for part in folder.glob("*.parquet"))

    kill_midway(job, model, stored)
    kept, resumed, whole = stored(), job(), raytai.profile(task, model)

    assert 0 < resumed.model_runs == whole.model_runs - kept
    assert stored() == whole.model_runs
    pd.testing.assert_frame_equal(resumed.table, whole.table)


def test_an_experiment_resumes_on_a_new_pool_and_runs_each_series_once(
    kill_midway, make_panel, scripted, tmp_path
):
    task, model = Task(make_panel(6), 12), scripted(waits={"s3"})

    def job():
        with ModelPool(model, actors=1) as pool:
            return raytai.tune.run(
                pool.trainable(task),
                searcher=AmortizedSearcher(task),
                name="job",
                storage_path=str(tmp_path),
                resume="AUTO",
                max_concurrent_trials=1,
            )

    def stored():
        states = tmp_path.glob("job/experiment_state*.json")
        return any(state.read_text().count("TERMINATED") == 3 for state in states)

    kill_midway(job, model, stored)
    table = best_configs(job()).sort_values("series")

    assert list(table["series"]) == sorted(model.notes("done")) == list(task.panel.ids)
    assert table["loss"].notna().all()
    assert set(table["trials"]) == {1}
