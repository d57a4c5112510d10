import os
import runpy
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from evaluation.forecasters import Repeat

import raytai
from raytai import ConfigError, DataError, Panel, Space
from raytai.evaluation.heat_maps import heat_maps

ROOT = Path(__file__).parents[2]
MARKUP = ['<script>alert("x")</script>', "<img src=x>{{ 7 * 7 }} & $a_b$"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_has_every_part_offline_and_keeps_ids_as_text(make_panel, tmp_path):
    model = Repeat()
    model.name = "<b>repeat</b>"
    panel = replace(make_panel(2), ids=pd.Index(MARKUP))
    methods = ["raytai", "published-ranker", "hindsight"]
    raytai.evaluate(panel, 12, model=model, methods=methods, windows=2).save(tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    parts = ["Error against cost", "Intervals", "Error over the space", "Feature importance"]
    assert all(text in page.text for text in [*parts, *MARKUP, model.name, "hindsight*"])
    assert not page.tags & {"script", "b", "link"}
    assert len(page.links) == 2 and all(link.startswith("data:image/svg") for link in page.links)


def test_heat_maps_put_each_config_in_its_cell_and_show_series_that_disagree():
    space = Space([{"a": 1, "b": "x"}, {"a": 2, "b": "x"}, {"a": 3, "b": "x"}, {"a": 2, "b": "y"}])
    errors = pd.DataFrame([[2, 2, 2, 2], [2, 1, 2, 4], [4, 8, 4, 1]], index=["p", "q", "r"])
    whole, *series = heat_maps(space, errors)
    np.testing.assert_allclose(whole.ratios, [[1, np.nan], [11 / 8, 7 / 8], [1, np.nan]])
    assert [each.title for each in series] == ["Series q", "Series r"]


def test_a_large_panel_is_sampled_by_the_seed(make_panel):
    panel = make_panel(300, 80)

    def scored(**options):
        result = raytai.evaluate(panel, 6, model=Repeat(), windows=1, **options)
        return result.scores.groupby("method")["series"].agg(set), " ".join(result.notes)

    ids, notes = scored(methods=["hindsight"], max_searched=5)
    assert set(ids.index) == {"stock", "seasonal-naive", "hindsight"}
    assert len(ids["stock"]) == 100 and len(ids["hindsight"]) == 5
    assert ids["hindsight"] < ids["stock"] and "100 of 300" in notes and "5 of the 100" in notes
    assert scored(methods=[])[0]["stock"] == ids["stock"] != scored(methods=[], seed=1)[0]["stock"]


def test_hard_series_are_scored_or_left_out_with_a_note(make_panel, tmp_path):
    good = make_panel(2, 100)
    ends_early = np.r_[good.series(1)[:-6], np.full(6, np.nan)]
    series = [good.series(0), ends_early, np.zeros(100), np.ones(10), np.full(100, np.nan)]
    result = raytai.evaluate(Panel.from_arrays(series, freq="h"), 6, model=Repeat(), windows=2)
    assert (result.summary["forecasts"] == 5).all() and (result.summary["failed"] == 0).all()
    assert "Left out 2 series" in str(result) and "nan" not in str(result)
    result.save(tmp_path / "a.html")
    assert "nan" not in Page(tmp_path / "a.html").text


def test_one_window_of_one_series_under_a_model_without_knobs(make_panel, tmp_path):
    result = raytai.evaluate(make_panel(1), 6, model="seasonal-naive", windows=1)
    assert result.summary["mase_ratio"].tolist() == pytest.approx([1] * 8)
    result.save(tmp_path / "a.html")
    assert "nothing to rank" in Page(tmp_path / "a.html").text


def test_a_given_ranker_makes_raytais_picks(make_panel):
    panel = make_panel()
    ranker = raytai.fit_ranker(panel.take(back=48), 12, Repeat())
    options = {"model": Repeat(), "methods": "raytai-1"}
    assert raytai.evaluate(panel, 12, **options).summary.loc["raytai-1", "mase_ratio"] == 1
    result = raytai.evaluate(panel, 12, ranker=ranker, **options)
    assert result.summary.loc["raytai-1", "mase_ratio"] < 0.8
    assert result.importance["raytai"].index[0] == "bias"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"methods": ["optuna", "grid"]}, ConfigError, "Unknown method 'grid'"),
        ({"windows": 20}, DataError, "fewer windows"),
        ({"max_series": 0}, ConfigError, "max_series"),
        ({"budget": 0}, ConfigError, "budget"),
        ({"seed": -1}, ConfigError, "seed"),
        ({"ranker": "nowhere"}, raytai.StorageError, "no ranker"),
    ],
)
def test_bad_input_is_refused_before_any_run(make_panel, options, error, message):
    model = Repeat()
    with pytest.raises(error, match=message):
        raytai.evaluate(make_panel(), 12, model=model, **options)
    assert model.runs == 0


def test_cheap_methods_import_no_heavy_library():
    code = """
import sys, numpy, raytai
from evaluation.forecasters import Repeat
series = numpy.random.default_rng(0).random((3, 99))
raytai.evaluate(series, 6, model=Repeat(), methods=["raytai", "raytai-1", "hindsight"])
print(sorted({"chronos", "matplotlib", "optuna", "ray", "torch", "tsfresh"} & set(sys.modules)))
"""
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "[]\n"


def test_the_job_script_runs_on_actors_and_reports_wall_time(
    ray_cluster, monkeypatch, tmp_path, capsys
):
    options = "--ray --model seasonal-naive --method best-fixed --max-series 3 --output"
    monkeypatch.setattr(sys, "argv", ["job", *options.split(), str(tmp_path / "a.html")])
    runpy.run_path(str(ROOT / "searchers" / "compare_search.py"), run_name="__main__")
    assert "wall ms" in capsys.readouterr().out
    assert "best-fixed*" in Page(tmp_path / "a.html").text
