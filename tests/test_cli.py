import io
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from raytai.cli import main

NAIVE = "sales.csv --horizon 3 --model seasonal-naive"
PYTHON = [sys.executable, "-c"]
ENV = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}


@pytest.fixture(autouse=True)
def folder(make_panel, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    panel = replace(make_panel(3, 400), ids=pd.Index(["=1+1", "Kraków", "plain"]))
    panel.to_frame().to_csv("sales.csv", index=False)


@pytest.fixture
def raytai(monkeypatch, capsys):
    """Runs the command, and returns its exit status or message, its output and its errors."""

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["raytai", *arguments.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_importing_and_help_load_no_heavy_library():
    code = """
import atexit, sys
atexit.register(lambda: print({"numpy", "pandas", "ray", "rich", "torch"} & set(sys.modules)))
from raytai.cli import main
main()
"""
    output = subprocess.check_output([*PYTHON, code, "--help"], env=ENV, text=True)
    assert all(command in output for command in ("forecast", "fit", "evaluate", "train"))
    assert output.endswith("set()\n")


def test_standard_output_is_the_same_csv_as_a_file_in_any_locale(raytai):
    command = [*PYTHON, "from raytai.cli import main; main()", "forecast", *NAIVE.split()]
    printed = subprocess.check_output(command, env=ENV | {"PYTHONIOENCODING": "ascii"})
    assert raytai(f"forecast {NAIVE} --output out.csv")[:2] == (0, "")
    assert printed == Path("out.csv").read_bytes()
    ids = pd.read_csv(io.BytesIO(printed))["unique_id"]
    assert ids.value_counts().to_dict() == {"'=1+1": 3, "Kraków": 3, "plain": 3}


@pytest.mark.parametrize("id_name", ["unique_id", "model"])
def test_forecast_writes_its_table_its_choices_and_a_plot(raytai, id_name):
    pd.read_csv("sales.csv").rename(columns={"unique_id": id_name}).to_csv("sales.csv", index=False)
    status, _, errors = raytai(f"forecast {NAIVE} --output f.xlsx --choices c.parquet --plot p.PNG")
    assert status == 0 and "Forecast(3 series, 3 steps" in errors
    assert len(pd.read_excel("f.xlsx")) == 9 and len(pd.read_parquet("c.parquet")) == 3
    assert Path("p.PNG").read_bytes().startswith(b"\x89PNG")


def test_fit_makes_a_ranker_that_forecast_uses_and_fits_again_without_runs(raytai):
    fit = "fit sales.csv --horizon 6 --space published --windows 1 --output mine"
    status, output, _ = raytai(fit)
    assert status == 0 and "--ranker mine" in output
    parts = sorted(Path("mine").rglob("*.parquet"))
    assert raytai(fit)[:2] == (0, output) and sorted(Path("mine").rglob("*.parquet")) == parts != []

    assert raytai("forecast sales.csv --horizon 6 --ranker mine --budget 1 --choices c.csv")[0] == 0
    choices = pd.read_csv("c.csv")
    assert (choices["model"] == "chronos-bolt-tiny").all()
    assert choices["reason"].str.contains("by ranker").all()


@pytest.mark.parametrize(
    "arguments", ["forecast --output", "forecast --choices", "evaluate --scores"]
)
@pytest.mark.parametrize("name", ["./sales.csv", "link.csv"])
def test_no_output_replaces_the_data(raytai, arguments, name):
    before = Path("sales.csv").read_bytes()
    Path("link.csv").symlink_to("sales.csv")
    command, option = arguments.split()
    assert f"DATA and {option} both name" in raytai(f"{command} {NAIVE} {option} {name}")[0]
    assert Path("sales.csv").read_bytes() == before


def test_evaluate_prints_a_table_and_writes_a_page_and_scores(raytai):
    status, output, _ = raytai(f"evaluate {NAIVE} --method raytai --windows 2 --scores s.csv")
    assert status == 0 and "95% interval" in output
    assert "Error against cost" in Path("evaluation.html").read_text("utf-8")
    counts = pd.read_csv("s.csv")["method"].value_counts().to_dict()
    assert counts == {"raytai": 6, "stock": 6, "seasonal-naive": 6}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("forecast none.csv --horizon 3", "none.csv"),
        ("forecast sales.csv --horizon 3 --target sold", "sold"),
        ("forecast sales.csv --horizon 900", "longer than the history"),
        ("forecast sales.csv --horizon 3 --model prophet", "Unknown model"),
        ("forecast sales.csv --horizon 3 --ranker nowhere", "no ranker"),
        ("forecast sales.csv --horizon 3 --config {context", "JSON"),
        ("forecast sales.csv --horizon 3 --config [1]", "dict"),
        ("forecast sales.csv --horizon 3 --output out.doc", ".parquet"),
        ("forecast sales.csv --horizon 3 --output no/out.csv", "create no"),
        ("forecast sales.csv --horizon 3 --output a.csv --choices ./a.csv", "its own file"),
        ("forecast sales.csv --horizon 3 --plot p.bmp", ".png"),
        ("forecast sales.csv --horizon 3 --plot no/p.png", "create no"),
        ("fit sales.csv --horizon 300", "no history"),
        ("fit sales.csv --horizon 3 --metric rmse", "Unknown metric"),
        ("fit sales.csv --horizon 3 --space wide", "published"),
        ("fit sales.csv --horizon 3 --output sales.csv", "sales.csv"),
        ("evaluate sales.csv --horizon 100", "fewer windows"),
        ("evaluate sales.csv --horizon 3 --method grid", "Unknown method"),
        ("evaluate sales.csv --horizon 3 --output page.csv", ".html"),
        ("evaluate sales.csv --horizon 3 --output no/page.html", "create no"),
        ("evaluate sales.csv --horizon 3 --scores scores", ".csv"),
    ],
)
def test_bad_input_gets_one_line_before_any_run(raytai, monkeypatch, arguments, message):
    monkeypatch.delattr("raytai.execution.pool.ModelPool.stream")
    status, output, _ = raytai(arguments)
    assert status.startswith("raytai: ") and message in status and "\n" not in status
    assert output == "" and os.listdir() == ["sales.csv"]
