import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raytai import ConfigError, Panel, Space
from raytai.data.frequencies import parse_frequency, season_length
from raytai.models.spaces import published_contexts, seasonal_contexts


def test_a_grid_starts_with_its_default_and_holds_no_config_twice():
    space = Space.grid(a=[2, 1, 2], b=["x", "y"])
    assert space.default == {"a": 2, "b": "x"}
    assert len(space) == 4


def test_an_empty_space_is_refused():
    with pytest.raises(ConfigError, match="at least one config"):
        Space([])


def test_contexts_that_cover_a_series_and_transforms_that_cannot_act_are_merged():
    space = Space.grid(transform=["none", "season"], context_length=[200, 96])
    panel = Panel.from_arrays([np.arange(n) for n in (20, 90, 300)], freq="h")
    assert space.merged(panel).tolist() == [[0, 0, 0, 0], [0, 0, 2, 2], [0, 1, 2, 3]]


def test_published_contexts_are_one_to_seven_weeks_of_hours():
    assert published_contexts(parse_frequency("h")) == [168 * weeks for weeks in range(7, 0, -1)]


@given(st.sampled_from(["5min", "30min", "h", "D", "W", "MS", "QS"]), st.integers(1, 400))
def test_shorter_contexts_are_whole_seasons_and_hold_two_horizons(alias, horizon):
    freq = parse_frequency(alias)
    contexts = seasonal_contexts(freq, horizon, 8192)
    assert contexts == sorted(set(contexts), reverse=True)
    assert all(c % season_length(freq) == 0 and c >= 2 * horizon for c in contexts[1:])
