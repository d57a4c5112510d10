import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raytai import ConfigError, Panel
from raytai.models import transforms

NAMES = transforms.names(n_cycles=2)[1:]
HORIZON = 10


def daily(seed, lengths):
    rng = np.random.default_rng(seed)
    series = []
    for length in lengths:
        values = rng.gamma(2, 5, length) + 8 * np.sin(np.arange(length) * 2 * np.pi / 7)
        values[1:-1][rng.random(length - 2) < 0.05] = np.nan
        series.append(values)
    return Panel.from_arrays(series, freq="D")


def fitted(name, panel):
    state = transforms.Transformed(panel.matrix())
    for step in transforms.steps(name):
        state = state.then(step, panel, HORIZON)
    return state


@pytest.mark.parametrize("name", NAMES)
@given(seed=st.integers(0, 1000), length=st.integers(16, 200))
def test_the_way_back_undoes_the_way_there_and_keeps_quantiles_in_order(name, seed, length):
    state = fitted(name, daily(seed, [length]))
    futures = np.sort(np.random.default_rng(seed).uniform(-5, 30, (1, HORIZON, 9)))
    there = np.sort(np.stack([state.forward(futures[..., q]) for q in range(9)], axis=-1))
    np.testing.assert_allclose(state.inverse(there), futures, atol=1e-8)


@pytest.mark.parametrize("name", NAMES)
def test_a_series_is_transformed_alike_alone_and_among_others(name):
    panel = daily(0, [300, 45, 1200])
    together, back = transforms.apply(name, panel, 40, HORIZON)
    alone, back_alone = transforms.apply(name, panel.take([1]), 40, HORIZON)
    np.testing.assert_allclose(together[1], alone[0], atol=1e-9)
    forecasts = np.ones((3, HORIZON, 9))
    np.testing.assert_allclose(back(forecasts)[1], back_alone(forecasts[:1])[0], atol=1e-9)


@pytest.mark.parametrize("name", ["season", "cycles", "difference", "ratio"])
def test_a_pure_season_is_taken_out_and_put_back(name):
    wave = 50 + np.tile([0.0, 3, 9, 4, -2, -8, -6], 32)
    values, back = transforms.apply(name, Panel.from_arrays([wave[:-14]], freq="D"), 70, 14)
    assert np.ptp(values) < 0.02 * max(np.abs(values).max(), 1)
    flat = np.full((1, 14, 9), values.mean())
    np.testing.assert_allclose(back(flat)[0, :, 4], wave[-14:], atol=0.6)


def test_an_unknown_step_is_refused_with_the_known_ones():
    with pytest.raises(ConfigError, match="sqrt, log"):
        transforms.steps("log+cube")
