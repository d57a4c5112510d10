import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from raytai.data.metrics import QUANTILES
from raytai.models.moirai.mixture import Mixture, quantiles


def random_mixture(seed, spread, count=200):
    """Parameters as the head makes them, from raw outputs of standard deviation `spread`."""
    raw = np.random.default_rng(seed).normal(0, spread, (12, count))
    weights = np.exp(raw[:4]) / np.exp(raw[:4]).sum(0)
    df, t_scale, total, log_scale = np.maximum(np.logaddexp(0, raw[4:8]), 1e-7)
    t_loc, normal_loc, logits, log_loc = raw[8:]
    narrow = np.full(count, 1e-3)
    return Mixture(
        *weights, 2 + df, t_loc, t_scale, normal_loc, narrow, total, logits, log_loc, log_scale
    )


def reference_cdf(m, x):
    return (
        m.t_weight * stats.t.cdf(x, m.t_df, m.t_loc, m.t_scale)
        + m.normal_weight * stats.norm.cdf(x, m.normal_loc, m.normal_scale)
        + m.count_weight * stats.nbinom.cdf(x, m.count_total, 1 / (1 + np.exp(m.count_logits)))
        + m.log_weight * stats.lognorm.cdf(x, m.log_scale, scale=np.exp(m.log_loc))
    )


@pytest.mark.filterwarnings("error")
@given(seed=st.integers(0, 1000), spread=st.sampled_from([0.3, 1, 2, 4]))
def test_each_quantile_is_where_the_cdf_first_reaches_its_level(seed, spread):
    mixture = random_mixture(seed, spread)
    for level, x in zip(QUANTILES, quantiles(mixture).T, strict=True):
        nudge = 1e-9 * (1 + np.abs(x))
        assert (reference_cdf(mixture, x + nudge) >= level - 1e-6).all()
        assert (reference_cdf(mixture, x - nudge) <= level + 1e-6).all()


def test_a_negative_binomial_alone_gives_whole_numbers():
    zeros = np.zeros(200)
    mixture = random_mixture(0, 2)._replace(
        t_weight=zeros, normal_weight=zeros, count_weight=zeros + 1, log_weight=zeros
    )
    stop = 1 / (1 + np.exp(mixture.count_logits))
    expected = stats.nbinom.ppf(QUANTILES, mixture.count_total[:, None], stop[:, None])
    np.testing.assert_array_equal(quantiles(mixture), expected)


def test_the_wildest_tails_give_finite_quantiles_in_order():
    found = quantiles(random_mixture(0, 30, count=5000))
    assert np.isfinite(found).all()
    assert (np.diff(found) > -1e-12).all()


def test_a_broken_parameter_spoils_only_its_own_distribution():
    mixture = random_mixture(0, 1)
    whole = quantiles(mixture)
    mixture.t_scale[3] = np.nan
    whole[3] = np.nan
    np.testing.assert_array_equal(quantiles(mixture), whole)
