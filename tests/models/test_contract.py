"""What `Forecaster` promises, checked on every built-in one."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from raytai import Forecaster, Panel, Space
from raytai.data.frequencies import parse_frequency
from raytai.models import transforms
from raytai.models.registry import get_forecaster
from raytai.models.spaces import without

HORIZON = 5


@pytest.fixture
def forecaster(any_model):
    return get_forecaster(any_model)


@pytest.fixture
def histories(make_panel):
    panel = make_panel(3, [50, 61, 64])
    panel.series(1)[[7, 30, 31, -1]] = np.nan
    return panel


def predict(forecaster, histories, horizon=HORIZON):
    """One call under the default config, after the optional steps that raytai takes first."""
    config = without(forecaster.space(histories.freq, horizon).default, "transform")
    if hasattr(forecaster, "load"):
        forecaster.load("cpu")
    if hasattr(forecaster, "fit"):
        forecaster = forecaster.fit(histories, horizon, config)
    return forecaster.predict(histories, horizon, config)


def test_it_follows_the_protocol_and_stays_loaded(forecaster, any_model):
    assert isinstance(forecaster, Forecaster)
    assert get_forecaster(any_model) is forecaster


@pytest.mark.parametrize("horizon", [1, 720])
def test_every_config_of_its_space_passes_its_own_check(forecaster, horizon):
    for freq in (None, "s", "15min", "h", "D", "B", "W", "MS", "YS"):
        space = Space(forecaster.space(parse_frequency(freq), horizon))
        assert space.default.get("transform", "none") == "none"
        for config in space:
            assert config.get("context_length", 1) >= 1
            transforms.steps(config.get("transform", "none"))
            if hasattr(forecaster, "check"):
                forecaster.check(without(config, "transform"), horizon)


@pytest.mark.parametrize("horizon", [1, 17])
def test_ragged_histories_with_gaps_give_finite_quantiles(forecaster, histories, horizon):
    before = histories.values.copy()
    quantiles = predict(forecaster, histories, horizon)
    assert (quantiles.shape, quantiles.dtype) == ((3, horizon, 9), np.float64)
    assert np.isfinite(quantiles).all()
    assert (quantiles[..., -1] > quantiles[..., 0]).all()
    np.testing.assert_array_equal(histories.values, before)


def test_two_values_without_dates_are_enough(forecaster):
    shortest = Panel.from_arrays([[1.0, 2.0]])
    assert np.isfinite(predict(forecaster, shortest)).all()


def test_forecasts_are_in_the_units_of_the_histories(forecaster, histories):
    moved = replace(histories, values=1e3 * histories.values - 1e9)
    restored = (predict(forecaster, moved) + 1e9) / 1e3
    np.testing.assert_allclose(restored, predict(forecaster, histories), rtol=1e-3)


def test_ids_and_placeholder_dates_change_nothing(forecaster, histories):
    undated = replace(histories, real_stamps=False)
    other = replace(undated, ids=undated.ids[::-1], skipped=undated.skipped + 1001)
    np.testing.assert_array_equal(predict(forecaster, other), predict(forecaster, undated))


def test_a_pickle_holds_no_weights_and_forecasts_the_same(forecaster, histories):
    quantiles = predict(forecaster, histories)
    pickled = pickle.dumps(forecaster)
    assert len(pickled) < 20_000
    np.testing.assert_array_equal(predict(pickle.loads(pickled), histories), quantiles)
