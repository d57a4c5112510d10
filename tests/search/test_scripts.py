"""The job scripts, on real models and real Ray."""

import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

import raytai

SEARCHERS = Path(__file__).parents[2] / "searchers"


@pytest.fixture
def run(ray_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ray.tune.experiment.experiment.DEFAULT_STORAGE_PATH", str(tmp_path))

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(str(SEARCHERS / script), run_name="__main__")

    return run


def test_tune_panel_runs_the_configs_that_forecast_would_pick(run):
    run("tune_panel.py", "--series=4", "--baseline=seasonal-naive", "--output=best.parquet")
    table = pd.read_parquet("best.parquet")
    history = raytai.Task(raytai.sample().sample(4), 24).history()
    picked = raytai.forecast(history, 24, model="chronos-bolt-tiny", budget=1).configs
    assert table["series"].tolist() == list(history.ids)
    for knob in ("context_length", "transform"):
        assert table[knob].tolist() == picked[knob].tolist()
    assert table[["loss", "seasonal-naive_loss"]].notna().all(axis=None)


def test_tune_lightgbm_remembers_every_trial(run, tmp_path, capsys):
    run("tune_lightgbm.py", "--series=1", "--trials=3", "--memory=memory")
    trials = pd.concat(map(pd.read_parquet, tmp_path.glob("memory/*/trials-*.parquet")))
    assert trials["loss"].count() == 3
    assert f"MAE {trials['loss'].min():.4g} with" in capsys.readouterr().out
