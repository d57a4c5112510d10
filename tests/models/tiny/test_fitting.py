"""Training tiny models: from Python, from the command line and as Tune trials."""

import runpy
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from raytai import ConfigError, DataError, StorageError
from raytai.cli import app
from raytai.data.catalog import read_catalog
from raytai.models import running
from raytai.models.registry import TINY_MODELS, get_forecaster
from raytai.models.tiny import corpus
from raytai.models.tiny.fitting import pretrain, train_tiny
from raytai.models.tiny.saving import load_network, new_network
from raytai.models.training import Recipe

QUICK = {"steps": 2, "batch_size": 4, "device": "cpu"}


def weights(folder):
    return Path(folder, "model.safetensors").read_bytes()


@pytest.mark.parametrize("kind", TINY_MODELS)
def test_pretraining_moves_every_weight(kind, make_panel, tmp_path):
    panel = make_panel(3, [9, 60, 400])
    panel.series(2)[200:230] = np.nan
    pretrain(kind, [(panel, 1.0)], tmp_path, Recipe(3, 8, weight_decay=0))
    trained = load_network(kind, str(tmp_path)).state_dict()
    for name, start in new_network(kind).named_parameters():
        assert trained[name].isfinite().all() and (trained[name] != start).any(), name
    assert {path.name for path in tmp_path.iterdir()} == {"config.json", "model.safetensors"}


def test_a_run_stopped_in_its_second_stage_ends_as_an_unbroken_one(make_panel, tmp_path):
    job = {"kind": "tm", "mix": [(make_panel(), 1.0)], "recipe": Recipe(6, 2), "device": "cpu"}
    stages = []

    def interrupt(stage, step, loss):
        if stage == "absolute":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pretrain(output=tmp_path / "a", report=interrupt, **job)
    pretrain(output=tmp_path / "a", report=lambda stage, *_: stages.append(stage), **job)
    pretrain(output=tmp_path / "b", **job)
    assert stages == 3 * ["absolute"] + ["intervals"]  # Of its four steps, one was taken.
    assert weights(tmp_path / "a") == weights(tmp_path / "b")


def test_training_from_scratch_learns(make_panel, tmp_path):
    options = {"from_scratch": True, "batch_size": 8}
    short, long = (
        train_tiny(make_panel(), 12, tmp_path / str(steps), steps=steps, **options)["held_out"]
        for steps in (1, 30)
    )
    assert long["after"]["sql"] < short["after"]["sql"]


def test_a_fine_tuning_that_does_harm_is_undone(make_panel, tmp_path):
    held_out = train_tiny(make_panel(), 12, tmp_path, learning_rate=1, **QUICK)["held_out"]
    assert held_out["kept"] == 0 and held_out["after"] == held_out["before"]
    assert weights(tmp_path) == weights(get_forecaster("tiny").source)


def test_the_held_out_values_are_not_trained_on(make_panel, tmp_path):
    panel = make_panel(1, 90)
    changed = replace(panel, values=panel.values + 9 * (np.arange(90) >= 78))
    first = train_tiny(panel, 12, tmp_path / "a", from_scratch=True, **QUICK)
    second = train_tiny(changed, 12, tmp_path / "b", from_scratch=True, **QUICK)
    assert weights(tmp_path / "a") == weights(tmp_path / "b")
    assert first["held_out"] != second["held_out"]


def test_a_finished_run_is_reused_and_no_other_model_is_overwritten(make_panel, tmp_path):
    panel = make_panel(2)
    record = train_tiny(panel, 12, tmp_path, **QUICK)
    written = (tmp_path / "config.json").stat().st_mtime_ns
    assert train_tiny(panel, 12, tmp_path, **QUICK) == record
    last_changed = replace(panel, values=np.append(panel.values[:-1], 0))
    for data, options in [
        (panel, {"seed": 1}),
        (panel, {"from_scratch": True}),
        (last_changed, {}),
    ]:
        with pytest.raises(StorageError, match="choose a new folder"):
            train_tiny(data, 12, tmp_path, **QUICK, **options)
    assert (tmp_path / "config.json").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"model": "seasonal-naive"}, ConfigError, "cannot be trained here"),
        ({"steps": 0}, ConfigError, "steps must be"),
        ({"learning_rate": float("nan")}, ConfigError, "learning_rate must be"),
        ({"device": "tpu"}, ConfigError, "cannot train on"),
        ({"horizon": 120}, DataError, "Shorten the horizon"),
    ],
)
def test_bad_requests_are_refused(options, error, message, make_panel, tmp_path):
    with pytest.raises(error, match=message):
        train_tiny(make_panel(), output=tmp_path, **{"horizon": 12, **options})
    assert not list(tmp_path.iterdir())


def test_the_command_saves_a_model_that_forecasts(make_panel, tmp_path):
    panel, data, output = make_panel(2), tmp_path / "sales.csv", tmp_path / "model"
    panel.to_frame().to_csv(data, index=False)
    options = [
        "--horizon=60",
        f"--output={output}",
        "--model=ts-ssm",
        "--steps=2",
        "--batch-size=4",
    ]
    result = CliRunner().invoke(app, ["train", str(data), *options], catch_exceptions=False)
    assert "On 2 held-out windows" in result.output and f"--model {output}" in result.output
    assert np.isfinite(running.run(get_forecaster(output), panel, 60, {})).all()


def test_the_corpus_leaves_out_the_test_families(public_data, tmp_path):
    catalog = read_catalog(public_data / "panels")
    catalog[catalog["family"].isin([*corpus.TEST_FAMILIES, "pjm"])].to_csv(tmp_path / "catalog.csv")
    for path in (public_data / "panels").glob("pjm_*"):
        shutil.copy(path, tmp_path)
    panels = corpus.training_panels(tmp_path)
    assert list(panels) == ["pjm_load_hourly", "pjm_zones_hourly"]
    mix = corpus.training_mix(panels.values(), windows=640)
    assert sum(share for _, share in mix) == pytest.approx(1)


@pytest.mark.usefixtures("ray_cluster")
def test_the_trainer_runs_a_trial_for_each_model(make_panel, tmp_path, monkeypatch):
    make_panel(2).to_frame().to_csv(tmp_path / "sales.csv", index=False)
    monkeypatch.chdir(tmp_path)
    options = ["sales.csv", "--models", "ssm", "ts-tm", "--steps=2", "--batch-size=2"]
    monkeypatch.setattr(sys, "argv", ["train_tiny.py", *options])
    runpy.run_path(str(Path(__file__).parents[3] / "trainers/train_tiny.py"), run_name="__main__")
    for kind in ("ssm", "ts-tm"):
        model = get_forecaster(tmp_path / "weights" / kind)
        assert model.kind == kind and np.isfinite(running.run(model, make_panel(), 3, {})).all()


@pytest.mark.cuda
@pytest.mark.parametrize("kind", TINY_MODELS)
def test_fine_tuning_on_a_gpu_saves_what_it_scored(kind, make_panel, tmp_path):
    panel = make_panel(6, 90)
    record = train_tiny(panel, 12, tmp_path / "a", model=kind, steps=100, device="cuda")
    on_cpu = train_tiny(panel, 12, tmp_path / "b", model=tmp_path / "a", **QUICK)
    assert record["device"] == "cuda"
    assert on_cpu["held_out"]["before"]["sql"] == pytest.approx(
        record["held_out"]["after"]["sql"], rel=0.01
    )
