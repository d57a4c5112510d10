"""The shipped weights, and their forecaster."""

import hashlib
import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import raytai
from raytai import ConfigError, ModelError, Panel
from raytai.data.catalog import read_catalog
from raytai.data.metrics import score_windows
from raytai.models import running
from raytai.models.registry import TINY_MODELS, get_forecaster
from raytai.models.tiny.corpus import TEST_FAMILIES


def card(name):
    return json.loads(Path(get_forecaster(name).source, "config.json").read_bytes())


def predict(name, histories, horizon=12):
    return running.run(get_forecaster(name), histories, horizon, {})


@pytest.mark.parametrize("name", TINY_MODELS)
def test_the_weights_are_those_that_were_scored(name):
    weights = Path(get_forecaster(name).source, "model.safetensors").read_bytes()
    assert hashlib.sha256(weights).hexdigest() == card(name)["test"]["weights_sha256"]


def test_the_six_had_equal_training():
    records = [card(name)["training"] for name in TINY_MODELS[:6]]
    assert len({repr((r["stages"], r["batch_size"], r["panels"])) for r in records}) == 1


def test_no_test_family_was_trained_on(public_data):
    families = read_catalog(public_data / "panels")["family"]
    for name in TINY_MODELS:
        assert not families[card(name)["training"]["panels"]].isin(TEST_FAMILIES).any()


def test_the_text_transformer_follows_a_noisy_cycle(make_panel):
    """It does not beat seasonal naive, as the model card says. It must beat a flat line."""
    panel = make_panel(30)
    past = panel.take(back=24)
    flat = np.broadcast_to(past.matrix().mean(axis=1)[:, None, None], (30, 24, 9))
    found, level = (
        score_windows(panel, np.arange(30), 24, f) for f in (predict("la-tm", past, 24), flat)
    )
    assert found["mase"].mean() < 0.6 * level["mase"].mean()
    assert 0.65 < found["coverage"].mean() < 0.95


@pytest.mark.parametrize("name", sorted(set(TINY_MODELS) - {"la-tm"}))
def test_a_noisy_cycle_is_forecast_better_than_naively_with_honest_intervals(name, make_panel):
    panel = make_panel(30)
    found, naive = (
        score_windows(panel, np.arange(30), 24, predict(model, panel.take(back=24), 24))
        for model in (name, "seasonal-naive")
    )
    assert found["mase"].mean() < naive["mase"].mean()
    assert 0.68 < found["coverage"].mean() < 0.92


@pytest.mark.parametrize("name", ["ts-ssm", "ts-tm", "tiny"])
def test_long_forecasts_stay_near_the_data_and_begin_as_short_ones(name, make_panel):
    panel = make_panel(2, [5, 300])
    long = predict(name, panel, 2500)
    assert np.abs(long).max() < 20 * panel.values.max()
    np.testing.assert_allclose(long[:, :12], predict(name, panel), rtol=1e-3)


@pytest.mark.parametrize("name", TINY_MODELS)
def test_each_model_reads_its_own_input_and_no_other(name, make_panel):
    panel = make_panel(2)
    plain = predict(name, panel)
    later = predict(name, replace(panel, skipped=panel.skipped + 7))
    described = predict(name, replace(panel, description="Monthly sales of a shop."))
    assert (later != plain).any() == name.startswith("ts-")
    assert (described != plain).any() == name.startswith("la-")


def test_tiny_finds_a_cycle_that_the_calendar_does_not_name():
    cycle = np.resize(np.random.default_rng(0).normal(size=17), 400)
    forecast = predict("tiny", Panel.from_arrays([cycle[:-20]]), 20)[0, :, 4]
    assert np.abs(forecast - cycle[-20:]).mean() < 0.1


def test_forecast_chooses_among_tinys_configs(make_panel):
    result = raytai.forecast(make_panel(3), 6, model="tiny", progress=False)
    assert len(result.forecasts) == 18 and np.isfinite(result.forecasts["forecast"]).all()


def test_a_pickle_finds_shipped_weights_where_it_is_unpacked():
    model = pickle.loads(pickle.dumps(get_forecaster("ssm")))
    model.source = "/another/node/raytai/models/tiny/weights/ssm"
    assert pickle.loads(pickle.dumps(model)).source == get_forecaster("ssm").source


def test_a_context_past_the_models_is_refused():
    with pytest.raises(ConfigError, match="at most 192"):
        get_forecaster("ssm").check({"context_length": 193}, 1)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", "cut short", "damaged"),
        ("config.json", '{"tiny_model": "tm", "format_version": 1}', "does not hold a tm model"),
        ("config.json", '{"tiny_model": "ssm", "format_version": 99}', "another version"),
    ],
)
def test_a_spoilt_folder_is_refused(file, content, message, tmp_path):
    shutil.copytree(get_forecaster("ssm").source, tmp_path / "model")
    (tmp_path / "model" / file).write_text(content)
    with pytest.raises(ModelError, match=message):
        get_forecaster(tmp_path / "model").load("cpu")
