"""Moirai against uni2ts, and its refusals. All weights here are seeded."""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel
from raytai.errors import ConfigError, ModelError
from raytai.models.moirai import checkpoint
from raytai.models.moirai.forecaster import Moirai
from raytai.models.registry import get_forecaster
from raytai.models.running import run

PATCHES = (8, 16, 32, 64, 128)
HOUR = pd.offsets.Hour()


@pytest.fixture(scope="module")
def real_shape(save_moirai):
    return get_forecaster(save_moirai(width=384, layers=6))


@pytest.fixture
def moirai(moirai_folder):
    return get_forecaster(moirai_folder)


@pytest.fixture
def copy(moirai_folder, tmp_path):
    return shutil.copytree(moirai_folder, tmp_path / "copy")


def stock_inputs(model, panel, horizon, patch):
    """uni2ts's forecaster on the weights as it loads them itself, and its inputs."""
    from uni2ts.model.moirai import MoiraiForecast, MoiraiModule

    module = MoiraiModule.from_pretrained(model.source)
    past = torch.tensor(panel.matrix(), dtype=torch.float32)[..., None]
    stock = MoiraiForecast(horizon, 1, 0, 0, past.shape[1], module=module, patch_size=patch)
    return stock, (past.nan_to_num(), ~past.isnan(), past.isnan()[..., 0])


@pytest.mark.parametrize(("patch", "horizon"), [*((patch, 24) for patch in PATCHES), (128, 150)])
def test_parameters_equal_those_of_uni2ts(real_shape, make_panel, patch, horizon):
    assert round(sum(p.numel() for p in real_shape.module.parameters()) / 1e6, 1) == 13.8
    panel = make_panel(2, [384, 256])
    stock, inputs = stock_inputs(real_shape, panel, horizon, patch)
    with torch.no_grad():
        theirs = stock._get_distr(patch, *inputs)
    t, normal, count, log = theirs.base_dist.components
    expected = [*theirs.base_dist.weights.probs.unbind(-1), t.df, t.loc, t.scale, normal.loc]
    expected += [normal.scale, count.total_count, count.logits, log.loc, log.scale]

    mixture, scaler = real_shape.distribution(panel, horizon, {"patch_size": patch})
    for ours, slots in zip(mixture, expected, strict=True):
        steps = slots[:, 384 // patch :, :patch].flatten(1)[:, :horizon]
        np.testing.assert_allclose(ours, steps, atol=1e-4, rtol=0)
    np.testing.assert_allclose(scaler.mean, theirs.loc[:, -1], rtol=1e-5)
    np.testing.assert_allclose(scaler.spread, theirs.scale[:, -1], rtol=1e-5)


@pytest.mark.parametrize("patch", [32, 128])
def test_quantiles_are_within_sampling_error_of_stock_samples(real_shape, make_panel, patch):
    panel, draws = make_panel(1, 128), 6000
    stock, inputs = stock_inputs(real_shape, panel, 12, patch)
    torch.manual_seed(0)
    with torch.no_grad():
        samples = stock(*inputs, num_samples=draws)[0].numpy()[..., None]
    ours = real_shape.predict(panel, 12, {"patch_size": patch})[0]
    levels, rounding = np.array(QUANTILES), 1e-5 * panel.values.std()
    error = 4.5 * np.sqrt(levels * (1 - levels) / draws)
    assert ((samples <= ours + rounding).mean(0) >= levels - error).all()
    assert ((samples < ours - rounding).mean(0) <= levels + error).all()


def test_the_level_leaks_through_padding_in_stock_but_not_here(moirai, make_panel):
    low = make_panel(1, 168)
    high = Panel.from_arrays([low.values + 1e4], freq="h")
    with torch.no_grad():
        stocks = (stock_inputs(moirai, panel, 24, 128) for panel in (low, high))
        a, b = (stock._get_distr(128, *inputs).base_dist.components[0] for stock, inputs in stocks)
    assert (a.loc - b.loc)[:, -1].abs().max() > 0.01
    ours = [moirai.predict(panel, 24, {"patch_size": 128}) for panel in (low, high)]
    np.testing.assert_allclose(ours[1] - 1e4, ours[0], atol=1e-4 * low.values.std())


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e9), (1e12, -1e13)])
def test_forecasts_follow_the_units_across_gaps(moirai, make_panel, scale, shift):
    values = make_panel(1, 100).values
    values[[5, 40, 41, 99]] = np.nan
    plain = moirai.predict(Panel.from_arrays([values]), 9, {"patch_size": 32})
    moved = moirai.predict(Panel.from_arrays([values * scale + shift]), 9, {"patch_size": 32})
    np.testing.assert_allclose((moved - shift) / scale, plain, atol=1e-3 * np.nanstd(values))


@pytest.mark.parametrize("patch", [8, 128])
def test_a_forecast_is_repeatable_and_ignores_its_neighbours(moirai, make_panel, patch):
    panel, config = make_panel(4, [300, 2, 77, 129]), {"patch_size": patch}
    together = moirai.predict(panel, 30, config)
    np.testing.assert_array_equal(together, moirai.predict(panel, 30, config))
    for row in range(len(panel)):
        alone = moirai.predict(panel.take([row]), 30, config)[0]
        np.testing.assert_allclose(together[row], alone, atol=1e-3 * panel.series(row).std())


def test_the_published_space_is_seven_contexts_by_five_patches(moirai):
    space = moirai.published_space(HOUR, 24)
    pairs = {(config["context_length"], config["patch_size"]) for config in space}
    assert pairs == {(168 * weeks, patch) for weeks in range(1, 8) for patch in PATCHES}
    assert space.default == {"context_length": 1176, "patch_size": 32}
    assert set(moirai.space(HOUR, 24).knobs) == {"context_length", "patch_size", "transform"}


@pytest.mark.parametrize("horizon", [108, 2000])
def test_without_a_context_it_reads_what_the_token_limit_allows(moirai, make_panel, horizon):
    panel, room = make_panel(1, 6000), (512 - -(-horizon // 8)) * 8
    whole = run(moirai, panel, horizon, {"patch_size": 8})
    assert (whole[..., -1] > whole[..., 0]).all()
    cut = run(moirai, panel, horizon, {"patch_size": 8, "context_length": room})
    np.testing.assert_array_equal(whole, cut)


def test_unknown_patch_sizes_and_too_many_tokens_are_refused(moirai, make_panel):
    with pytest.raises(ConfigError, match="use one of 8, 16, 32, 64, 128"):
        moirai.predict(make_panel(1), 24, {"patch_size": 24})
    with pytest.raises(ConfigError, match=r"513 tokens.*at most 4,072, or patch_size=16"):
        moirai.check({"context_length": 4073, "patch_size": 8}, 24)


def test_stock_is_the_makers_automatic_patch_size(moirai, make_panel):
    panel = make_panel(2, 40)
    ours = moirai.stock(panel, 4, context=32)
    stock, inputs = stock_inputs(moirai, panel.take(last=36), 4, "auto")
    torch.manual_seed(0)
    with torch.no_grad(), stock.hparams_context(context_length=32):
        samples = stock(*inputs).numpy()
    np.testing.assert_allclose(ours, np.moveaxis(np.quantile(samples, QUANTILES, axis=1), 0, -1))


def test_stock_takes_short_and_empty_histories(moirai):
    panel = Panel.from_arrays([[1, 2, np.nan, 4, 3, 5], [], [np.nan], [7.0]])
    finite = np.isfinite(moirai.stock(panel, 3)).all(axis=(1, 2))
    assert finite.tolist() == [True, False, False, True]


def test_loading_draws_no_random_numbers_and_pickles_hold_no_weights(moirai_folder, make_panel):
    model, state = Moirai("mine", str(moirai_folder)), torch.get_rng_state()
    forecast = model.predict(make_panel(1), 4, {})
    assert torch.equal(torch.get_rng_state(), state)
    packed = pickle.dumps(model)
    assert len(packed) < 2000
    np.testing.assert_array_equal(pickle.loads(packed).predict(make_panel(1), 4, {}), forecast)


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setattr(checkpoint, "find_spec", lambda name: None)
    with pytest.raises(ModelError, match=r"pip install '\.\[moirai\]'"):
        Moirai("moirai", "Salesforce/moirai-1.1-R-small")


def test_refused_weights_name_the_remedy_and_the_licence(moirai_folder, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError("403 Forbidden")

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *args, **kwargs: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(ModelError, match=r"hf download Salesforce/moirai.*CC BY-NC"):
        Moirai("moirai", "Salesforce/moirai-1.1-R-small")


def test_a_hub_name_loads_from_the_cache(moirai, moirai_folder, make_panel, monkeypatch, tmp_path):
    repository = tmp_path / "models--example--moirai"
    shutil.copytree(moirai_folder, repository / "snapshots" / "main")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    forecast = get_forecaster("example/moirai").predict(make_panel(1), 4, {})
    np.testing.assert_array_equal(forecast, moirai.predict(make_panel(1), 4, {}))


def test_another_output_distribution_is_refused(copy):
    settings = json.loads((copy / "config.json").read_text())
    settings["distr_output"]["components"].pop()
    (copy / "config.json").write_text(json.dumps(settings))
    with pytest.raises(ModelError, match="output mixture"):
        get_forecaster(copy)


def test_incomplete_or_damaged_weights_are_refused(copy):
    path = copy / "model.safetensors"
    save_file({k: v.clone() for k, v in load_file(path).items() if "ffn" not in k}, path)
    with pytest.raises(ModelError, match=r"has no encoder\.layers\.0\.ffn"):
        Moirai("mine", str(copy)).load("cpu")
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ModelError, match="damaged"):
        Moirai("mine", str(copy)).load("cpu")


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu(real_shape, make_panel):
    panel, gpu = make_panel(3, [300, 77, 129]), Moirai("gpu", real_shape.source)
    gpu.load("cuda")
    assert next(gpu.module.parameters()).is_cuda
    for config in ({"patch_size": 8}, {"patch_size": 128}):
        ours, theirs = (model.distribution(panel, 24, config)[0] for model in (gpu, real_shape))
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert np.isfinite(gpu.stock(panel, 24)).all()
