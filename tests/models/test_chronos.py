import numpy as np
import pytest

import raytai
from raytai import ConfigError, ModelError
from raytai.data.frequencies import parse_frequency
from raytai.models.registry import get_forecaster
from raytai.models.running import run


@pytest.mark.parametrize(
    ("name", "horizon"), [("chronos-bolt-tiny", 24), ("chronos-bolt-tiny", 100), ("chronos-2", 24)]
)
def test_the_default_config_equals_the_makers_pipeline(name, horizon, make_panel):
    panel = make_panel(3, [130, 61, 200])
    panel.series(0)[40:70] = np.nan
    model = get_forecaster(name)
    ours = run(model, panel, horizon, model.space(panel.freq, horizon).default)
    theirs = np.sort(model.stock(panel, horizon))
    np.testing.assert_allclose(ours, theirs, rtol=2e-3)


def test_half_a_patch_is_the_makers_pipeline_on_values_shown_twice(make_panel):
    panel = make_panel(1, 90)
    model = get_forecaster("chronos-bolt-tiny")
    doubled = raytai.Panel.from_arrays([panel.values.repeat(2)])
    expected = model.stock(doubled, 12).reshape(1, 6, 2, 9).mean(axis=2)
    np.testing.assert_allclose(model.predict(panel, 6, {"patch_size": 8}), expected, rtol=1e-4)


@pytest.mark.parametrize(("freq", "sizes"), [("h", [16]), ("D", [16, 8]), ("QS", [16, 8])])
def test_only_short_seasons_are_offered_half_a_patch(freq, sizes):
    space = get_forecaster("chronos-bolt-tiny").space(parse_frequency(freq), 8)
    assert space.knobs["patch_size"] == sizes
    assert space.default == {"context_length": 2048, "patch_size": 16, "transform": "none"}


@pytest.mark.parametrize(
    ("config", "remedy"), [({"patch_size": 32}, "16 or 8"), ({"context_length": 4096}, "2,048")]
)
def test_a_config_that_the_network_cannot_run_is_refused(config, remedy, make_panel):
    with pytest.raises(ConfigError, match=remedy):
        raytai.forecast(make_panel(), 4, model="chronos-bolt-tiny", config=config)


def test_weights_that_cannot_be_had_are_named_with_the_download_command(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="hf download example/absent"):
        get_forecaster("example/absent")
