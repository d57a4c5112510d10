import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import raytai
from raytai import ModelPool, Space
from raytai.data.metrics import QUANTILES
from raytai.ranking.blending import choose_blend
from raytai.ranking.selection import Selection, select


class Lagged:
    """Repeats the last `lag` steps. On hourly waves only 24 is right."""

    name = "lagged"

    def __init__(self, *lags):
        self.lags, self.runs = lags, 0

    def space(self, freq, horizon):
        return Space.grid(lag=self.lags)

    def predict(self, histories, horizon, config):
        self.runs += len(histories)
        steps = histories.matrix(config["lag"]).take(range(horizon), axis=1, mode="wrap")
        return np.nan_to_num(steps)[..., None] + np.zeros(len(QUANTILES))


def picks(model, panel, budget):
    with ModelPool(model, actors=0) as pool:
        selection = select(panel, 12, pool=pool, model=model.name, budget=budget)
    return {selection.ranked(row)[0]["lag"] for row in range(len(panel))}


def test_pooled_backtests_find_a_better_config_without_a_ranker(make_panel):
    assert picks(Lagged(5, 13, 24, 1, 7), make_panel(20), budget=6) == {24}


def test_the_default_stays_when_nothing_beats_it(make_panel):
    assert picks(Lagged(24, 13, 5, 1), make_panel(20), budget=6) == {24}


def test_one_run_without_a_ranker_is_the_default_config(make_panel):
    model = Lagged(5, 24)
    assert picks(model, make_panel(), budget=1) == {5}
    assert model.runs == 0


@given(budget=st.integers(1, 12), n_series=st.integers(1, 9), length=st.integers(26, 150))
def test_a_forecast_counts_its_runs_and_keeps_to_the_budget(make_panel, budget, n_series, length):
    model = Lagged(5, 13, 24, 1, 7)
    result = raytai.forecast(make_panel(n_series, length), 12, model=model, budget=budget)
    assert n_series <= result.model_runs == model.runs <= budget * n_series


@given(seed=st.integers(0, 10_000), spare=st.integers(1, 6))
def test_a_blend_holds_distinct_configs_within_the_budget(seed, spare):
    rng = np.random.default_rng(seed)
    space = Space.grid(transform=["none", "log", "season"], context_length=[512, 96])
    scores = rng.normal(0, 0.03, (5, 6))
    scores[:, 3] = np.inf
    blend = choose_blend(Selection(space, scores, 0, spare, "ranker"))
    np.testing.assert_allclose(blend.weights.sum(axis=1), 1)
    for members, weights in zip(blend.members, blend.weights, strict=True):
        used = members[weights > 0].tolist()
        assert len(set(used)) == len(used) <= spare
        assert 3 not in used


@pytest.mark.parametrize("budget", [0, -1, 2.5])
def test_a_budget_must_be_a_count(make_panel, budget):
    with pytest.raises(raytai.ConfigError, match="budget"):
        raytai.forecast(make_panel(), 12, model="seasonal-naive", budget=budget)
