import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raytai import Panel
from raytai.ranking.features import FEATURES, TAIL, series_features


def features(values):
    return dict(
        zip(FEATURES, series_features(Panel.from_arrays([values], freq="h"))[0], strict=True)
    )


def test_features_ignore_values_before_the_tail():
    tail = np.random.default_rng(0).normal(size=TAIL)
    assert features(np.concatenate([np.full(50, 1e6), tail])) == features(tail)


def test_the_partial_autocorrelation_is_tsfreshs(make_panel):
    from tsfresh.feature_extraction.feature_calculators import partial_autocorrelation

    values = make_panel().series(0)
    [(_, expected)] = partial_autocorrelation(values, [{"lag": 2}])
    assert features(values)["partial_autocorrelation_2"] == pytest.approx(expected)
    assert features(values)["autocorrelation_season"] > 0.8


@given(st.lists(st.floats(-1e300, 1e300) | st.just(np.nan), max_size=30))
def test_any_series_gives_numbers_or_nan(values):
    assert not np.isinf(list(features(values).values())).any()
