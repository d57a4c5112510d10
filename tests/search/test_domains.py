import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray import tune

from raytai.errors import ConfigError
from raytai.search.domains import Domains, describe

DISCRETE = {
    "randint": tune.randint(-2, 3),
    "lograndint": tune.lograndint(1, 9),
    "qrandint": tune.qrandint(3, 20, 5),
    "qlograndint": tune.qlograndint(4, 16, 4),
    "quniform": tune.quniform(0.1, 0.5, 0.1),
    "qloguniform": tune.qloguniform(0.25, 1, 0.25),
    "choice": tune.choice([None, "a", 2, (1, 2)]),
    "one": tune.randint(4, 5),
}
NESTED = {
    "rate": tune.loguniform(1e-5, 1),
    "noise": tune.randn(3, 0.5),
    "net": {"layers": [tune.randint(1, 9), 7], "pair": (tune.uniform(0, 1), "x"), 3: {}},
    "solver": tune.choice([{"name": "sgd", "momentum": tune.uniform(0.5, 1)}, {"name": "adam"}]),
    "epochs": 5,
}


def draw(space, size, seed=0):
    domains = Domains(json.loads(json.dumps(describe(space))))
    points = domains.random(size, np.random.default_rng(seed))
    return domains, points, [domains.config(values) for values in domains.values(points)]


@pytest.mark.parametrize("name", DISCRETE)
def test_a_discrete_knob_takes_the_values_that_tune_would_sample(name):
    def exact(value):
        return repr(round(value, 9) if isinstance(value, float) else value)

    rng = np.random.default_rng(0)
    tunes = {exact(DISCRETE[name].sample(random_state=rng)) for _ in range(300)}
    assert {repr(config[name]) for config in draw(DISCRETE, 300)[2]} == tunes


def test_continuous_knobs_follow_their_distributions():
    configs = draw(NESTED, 2000)[2]
    assert np.median([np.log10(config["rate"]) for config in configs]) == pytest.approx(-2.5, 0.1)
    noise = [config["noise"] for config in configs]
    assert (np.mean(noise), np.std(noise)) == pytest.approx((3, 0.5), abs=0.05)


@given(st.integers(0, 10_000))
def test_a_nested_config_keeps_its_shape_and_leads_back_to_its_point(seed):
    domains, points, [config] = draw(NESTED, 1, seed)
    assert config["net"][3] == {} and config["epochs"] == 5
    assert type(config["net"]["layers"][0]) is int and type(config["net"]["pair"]) is tuple
    assert ("momentum" in config["solver"]) == (config["solver"]["name"] == "sgd")
    assert domains.point(domains.given(config)) == pytest.approx(points[0])


def test_a_given_config_may_use_slashes_and_leave_out_knobs():
    domains = Domains(describe(NESTED))
    assert domains.given({"net/layers": [2, 7]}) == {"net/layers/0": 2}


@pytest.mark.parametrize(
    "config", [{"rate": 2}, {"typo": 1}, {"net": {"layers": [1.5, 7]}}, {"solver": {"name": "x"}}]
)
def test_a_given_config_outside_the_space_is_refused(config):
    with pytest.raises(ConfigError, match="not in the space"):
        Domains(describe(NESTED)).given(config)


@pytest.mark.parametrize(
    ("knob", "message"),
    [(tune.grid_search([1, 2]), "'a/b' is a grid_search"), (tune.randint(3, 3), "'a/b' has no")],
)
def test_what_cannot_be_searched_is_refused_by_name(knob, message):
    with pytest.raises(ConfigError, match=message):
        describe({"a": {"b": knob}})
