import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.tseries.frequencies import to_offset

from raytai.errors import ConfigError
from raytai.models.patches import Patching

SIZES = (8, 16, 32, 64, 128)


def tokens(context, patch, horizon):
    return len(range(0, context, patch)) + len(range(0, horizon, patch))


@pytest.mark.parametrize("freq", [None, "s", "min", "5min", "h", "D", "W", "MS", "QS"])
@given(horizon=st.integers(1, 10_000))
def test_every_config_of_a_space_fits_the_token_limit(freq, horizon):
    patching = Patching("m", SIZES, 512, horizon)
    for config in patching.space(to_offset(freq), 32):
        assert tokens(*patching.resolve(config, 32), horizon) <= 512


@given(st.integers(1, 9000), st.sampled_from(SIZES), st.integers(1, 5000))
def test_a_config_is_refused_exactly_when_it_passes_the_limit(context, patch, horizon):
    patching = Patching("m", SIZES, 512, horizon)
    config = {"context_length": context, "patch_size": patch}
    if tokens(context, patch, horizon) > 512:
        with pytest.raises(ConfigError, match=f"{tokens(context, patch, horizon):,} tokens"):
            patching.check(config)
    else:
        assert patching.resolve(config, 32) == (context, patch)


def test_a_patch_size_left_out_grows_until_the_context_fits():
    patching = Patching("m", SIZES, 512, 24)
    assert patching.resolve({"context_length": 100}, 8) == (100, 8)
    assert patching.resolve({"context_length": 10_000}, 8) == (10_000, 32)


@pytest.mark.parametrize(
    ("config", "remedy"),
    [
        ({"patch_size": "auto"}, "leave patch_size out"),
        ({"patch_size": 32.0}, "whole number"),
        ({"context_length": 0}, "whole number"),
        ({"patch_length": 32}, "use context_length and patch_size"),
    ],
)
def test_bad_knobs_are_refused(config, remedy):
    with pytest.raises(ConfigError, match=remedy):
        Patching("m", SIZES, 512).check(config)
