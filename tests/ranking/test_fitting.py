import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from evaluation.forecasters import Repeat

import raytai
from raytai.ranking.fitting import learn


def test_a_ranker_learns_the_best_config_from_a_sample_of_the_series_long_enough(make_panel):
    ranker = raytai.fit_ranker(make_panel(12, [8] * 6 + [200] * 6), 12, Repeat(), max_series=5)
    assert (ranker.about["series"], ranker.about["model_runs"]) == (5, 5 * 2 * 6)
    assert ranker.rank(make_panel(1, seed=1))[0]["bias"] == 0


def test_features_ignore_values_after_the_cutoff(make_panel):
    profiled = raytai.profile(raytai.Task(make_panel(12), 12), Repeat())
    trees = learn(profiled).trees
    for row in range(12):
        profiled.task.panel.series(row)[-12:] = np.arange(12) * 1e6 * row
    assert learn(profiled).trees == trees


def test_a_model_with_one_config_is_refused_before_anything_is_stored(make_panel, tmp_path):
    with pytest.raises(raytai.ConfigError, match="nothing to rank"):
        raytai.fit_ranker(make_panel(), 12, "seasonal-naive", folder=tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_job_script_saves_a_ranker(ray_cluster, monkeypatch, tmp_path):
    options = ["--space", "published", "--max-series", "2", "--output", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["job", *options])
    script = Path(__file__).parents[2] / "trainers" / "train_ranker.py"
    runpy.run_path(str(script), run_name="__main__")
    assert raytai.Ranker.load(tmp_path).about["model_runs"] == 2 * 2 * 7
