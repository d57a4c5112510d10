import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from raytai import Space
from raytai.ranking.hedging import hedge
from raytai.ranking.selection import Selection

SPACE = Space.grid(
    model=["chronos-2", "chronos-bolt-tiny"], transform=["none", "log"], context_length=[512, 96]
)
COSTS = np.array([[32.0, 6, 32, 6, 2, 1, 2, 1]])


def blended(scores, spare=3, allowance=np.inf):
    """One series' weights, by position in the space."""
    blend = hedge(Selection(SPACE, np.array([scores]), 0, spare, ""), COSTS, np.array([allowance]))
    used = blend.weights[0] > 0
    assert len(set(blend.members[0, used])) == used.sum()
    return dict(zip(blend.members[0, used].tolist(), blend.weights[0, used], strict=True))


@given(seed=st.integers(0, 10_000), spare=st.integers(1, 4), allowance=st.floats(20, 100))
def test_a_hedge_keeps_to_its_runs_and_nearly_to_its_allowance(seed, spare, allowance):
    weights = blended(np.random.default_rng(seed).normal(0, 0.1, 8), spare, allowance)
    assert len(weights) == min(spare, 3) and np.isclose(sum(weights.values()), 1)
    assert COSTS[0, list(weights)].sum() <= 1.1 * allowance


def test_a_plain_config_stays_however_much_a_transform_promises():
    weights = blended([0, 0.1, -0.9, 0, 0.1, 0.1, 0.1, 0.2], spare=2)
    assert list(weights) == [2, 0] and np.isclose(weights[0], 0.2)


def test_a_series_that_no_transform_suits_gets_the_default_alone():
    assert blended([0, *[np.inf] * 3, 0.1, *[np.inf] * 3]) == {0: 1}


def test_one_run_that_nothing_can_afford_is_the_cheapest():
    assert blended([0, 0, 0, 0, 0.1, 0.2, 0.1, 0.3], spare=1, allowance=0.5) == {5: 1}
