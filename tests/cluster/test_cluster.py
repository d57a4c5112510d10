"""The real `ray up`, `ray submit` and `ray down`. The tests share one cluster, and run in order."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from raytai import ModelPool, Panel

pytestmark = pytest.mark.cluster

ROOT = Path(__file__).parents[2]
JOB = Path(__file__).with_name("job.py")
SERIES = "panels/shops.parquet"
# Each script's arguments for a small job, and a file that it must leave in the head's home.
# demo.py takes no arguments that would make it small.
SCRIPTS = {
    "searchers/tune_panel.py": (
        "--series 4 --baseline seasonal-naive --output picks.csv",
        "picks.csv",
    ),
    "searchers/tune_lightgbm.py": ("--series 1 --trials 2", "tuning-memory/**/*.parquet"),
    "searchers/compare_search.py": (
        f"{SERIES} --horizon 4 --method raytai-1 --ray",
        "evaluation.html",
    ),
    "trainers/train_ranker.py": (f"{SERIES} --horizon 4", "ranker/*.json"),
    "trainers/train_tiny.py": (
        f"{SERIES} --models ssm --steps 2 --batch-size 4",
        "weights/ssm/model.safetensors",
    ),
    "trainers/train_pretrained.py": (
        "panels --losses losses --output rankers",
        "rankers/*.json",
    ),
}


@pytest.fixture(scope="module")
def output(cluster):
    cluster.ray("submit", JOB)
    return cluster.home(cluster.head)


@pytest.fixture(scope="module")
def report(output):
    return json.loads((output / "report.json").read_text())


def test_the_job_ran_on_the_wheel_that_the_config_installed(cluster, report):
    assert Path(report["package"]).is_relative_to(cluster.home(cluster.head) / ".raytai" / "venv")


def test_each_nodes_gpu_got_an_actor_that_forecast_and_profiled(cluster, report):
    forecast, profile = (
        {actor["node"]: actor for actor in report["actors"][stage]}
        for stage in ("forecast", "profile")
    )
    assert forecast.keys() == {cluster.head, cluster.worker}
    for node, actor in forecast.items():
        assert actor["gpu_ids"] == ["0"]
        assert 0 < actor["runs"] < profile[node]["runs"]
        assert actor["pid"] == profile[node]["pid"]


def test_trials_and_baselines_ran_on_the_pool(report, output):
    before, after = (sum(a["runs"] for a in report["actors"][s]) for s in ("profile", "tune"))
    assert after - before == 2 * len(pd.read_parquet(output / "tune.parquet"))


def test_the_autoscaler_was_told_what_the_pool_holds(report):
    assert report["demand"] == [{"GPU": 1}, {"GPU": 1}]


def test_the_results_equal_those_of_this_machine_alone(output):
    job = runpy.run_path(str(JOB))
    with ModelPool(job["MODELS"], actors=0) as pool:
        tables = dict(job["compute"](pool)) | {"tune": job["picks"](pool)}
    for name, expected in tables.items():
        found = pd.read_parquet(output / f"{name}.parquet")[expected.columns]
        pd.testing.assert_frame_equal(found, expected, rtol=1e-4, atol=1e-4, check_dtype=False)


@pytest.fixture(scope="module")
def panels(cluster, tmp_path_factory):
    """Sends the head a small panel, and a catalog that lists one series of it."""
    folder = tmp_path_factory.mktemp("panels")
    values = 50 + np.random.default_rng(0).normal(size=(3, 60)).cumsum(axis=1)
    panel = Panel.from_arrays(values, freq="QS", start="2010-01-01")
    panel.to_frame().to_parquet(folder / "shops.parquet")
    panel.take([0]).to_frame().to_parquet(folder / "shop.parquet")
    (folder / "catalog.csv").write_text(
        "name,family,freq,horizon,description,real_timestamps\nshop,shop,QS,4,Sales,True\n"
    )
    cluster.ray("rsync-up", f"{folder}/", "~/panels/")


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_runs_with_ray_submit(script, cluster, panels):
    arguments, result = SCRIPTS[script]
    printed = cluster.ray("submit", ROOT / script, "--", *arguments.split())
    assert "Connected to Ray cluster" in printed
    assert list(cluster.home(cluster.head).glob(result))


def test_the_cluster_takes_the_token_of_ray_up_and_no_other(cluster):
    def status(token):
        ray = Path(sys.executable).with_name("ray")
        env = os.environ | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
        command = [ray, "status", "--address", f"{cluster.head}:6379"]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)

    assert status((Path.home() / ".ray" / "auth_token").read_text().strip()).returncode == 0
    refused = status("another")
    assert refused.returncode != 0
    assert "AuthenticationError" in refused.stderr


def test_ray_down_stops_ray_on_both_hosts(cluster, until):
    def raylets():
        running = psutil.process_iter(["name", "status"])
        return sum(p.info["name"] == "raylet" and p.info["status"] != "zombie" for p in running)

    assert raylets() == 2
    cluster.ray("down", "--yes")
    until(lambda: raylets() == 0)
