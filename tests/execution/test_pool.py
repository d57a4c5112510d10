"""The pool in this process. `test_actors.py` has it on Ray."""

import subprocess
import sys

import numpy as np
import pytest

from raytai import ConfigError, ModelError, ModelPool, PoolError
from raytai.execution.runs import Runs
from raytai.models.naive import SeasonalNaive


def each_series(panel, *configs):
    configs = configs or [{}]
    return Runs.of(configs, *np.ix_(range(len(panel)), range(len(configs))))


def test_a_model_without_weights_needs_neither_ray_nor_torch():
    script = """
import sys, raytai
from raytai.execution.runs import Runs
with raytai.ModelPool("seasonal-naive", actors=0) as pool:
    assert pool.run(raytai.sample(), 24, Runs.of([{}], [0, 1])).shape == (2, 24, 9)
assert not {"ray", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_row_gets_its_own_model_config_and_cutoff(make_panel, scripted):
    panel = make_panel(3)
    configs = [{}, {"model": "scripted", "shift": 5}]
    runs = Runs.of(configs, series=[2, 0, 2], config=[1, 0, 0], back=[0, 12, 30])

    forecasts = ModelPool(["seasonal-naive", scripted()], actors=0).run(panel, 12, runs)

    naive = SeasonalNaive().predict(panel.take(runs.series, back=runs.back), 12, {})
    np.testing.assert_allclose(forecasts, naive + np.array([5, 0, 0])[:, None, None])


def test_no_runs_give_no_forecasts(make_panel):
    pool = ModelPool("seasonal-naive", actors=0)
    assert pool.run(make_panel(), 12, Runs.of([], [])).shape == (0, 12, 9)


def test_series_that_raise_are_named_and_the_rest_complete(make_panel, scripted):
    panel = make_panel(40)
    pool = ModelPool(scripted(raises={"s0", "s17"}), actors=0)

    forecasts = pool.run(panel, 12, each_series(panel))

    assert list(np.flatnonzero(np.isnan(forecasts).any(axis=(1, 2)))) == [0, 17]
    reason = "scripted raised ValueError: cannot do this one"
    assert pool.failures == {"s0": reason, "s17": reason}
    assert np.isnan(pool.run(panel, 12, Runs.of([{}], 17))).all()


def test_an_error_on_every_series_is_raised_though_constant_ones_skip_the_model(
    make_panel, scripted
):
    panel = make_panel(40)
    panel.values[: panel.offsets[30]] = 7.0
    with pytest.raises(ModelError, match=r"fails on every series tried.*cannot do this one"):
        ModelPool(scripted(raises=panel.ids), actors=0).run(panel, 12, each_series(panel))


def test_a_model_is_loaded_once_in_a_process_and_fitted_once_for_each_config(make_panel):
    events = []

    class Learner(SeasonalNaive):
        def load(self, device):
            events.append(device)

        def fit(self, panel, horizon, config):
            events.append((int(panel.lengths[0]), config))
            return SeasonalNaive()

    panel, model = make_panel(4), Learner()
    pool = ModelPool(model, actors=0, device="cpu")
    runs = Runs.of([{"size": 1}, {"size": 1, "transform": "log"}], 0, [0, 1], [24, 12])
    pool.run(panel, 12, runs)
    pool.run(panel, 12, runs)
    assert events == ["cpu", (216, {"size": 1})]
    ModelPool(model, actors=0, device="cpu").run(panel, 12, runs)
    assert events.count("cpu") == 1


def test_weights_that_cannot_be_loaded_are_an_error(make_panel):
    class Damaged(SeasonalNaive):
        def load(self, device):
            raise OSError("truncated file")

    with pytest.raises(ModelError, match="cannot be loaded: OSError: truncated file"):
        ModelPool(Damaged(), actors=0, device="cpu").run(make_panel(), 12, Runs.of([{}], 0))


def test_asking_for_cuda_without_one_is_an_error(make_panel):
    import torch

    if torch.cuda.is_available():
        pytest.skip("needs a machine without CUDA")
    pool = ModelPool("chronos-bolt-tiny", actors=0, device="cuda")
    with pytest.raises(PoolError, match="finds no CUDA device"):
        pool.run(make_panel(), 12, Runs.of([{}], 0))


def test_a_config_for_another_model_is_refused(make_panel):
    with pytest.raises(ConfigError, match="'other', but the pool holds seasonal-naive"):
        ModelPool("seasonal-naive", actors=0).run(
            make_panel(), 12, Runs.of([{"model": "other"}], 0)
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"actors": -1}, "actors"),
        ({"actors": 1.5}, "actors"),
        ({"device": "gpu"}, "'cpu' or 'cuda'"),
        ({"gpus": 2}, "share of one GPU"),
        ({"gpus": 0.5, "device": "cpu"}, "contradict"),
        ({"actors": 0, "threads": 2}, "describe actors"),
        ({"timeout": 0}, "positive"),
    ],
)
def test_bad_options_are_refused_before_ray_starts(options, message):
    with pytest.raises(ConfigError, match=message):
        ModelPool("seasonal-naive", **options)


def test_two_models_with_one_name_are_refused(scripted):
    with pytest.raises(ConfigError, match="Two models are named 'scripted'"):
        ModelPool([scripted(), scripted()], actors=0)


def test_holding_finds_a_pool_only_while_it_is_open(scripted):
    with ModelPool([scripted("left"), scripted("right")], actors=0) as pool:
        assert ModelPool.holding("right", "left") is pool
        assert ModelPool.holding("left", "absent") is None
    assert ModelPool.holding("left") is None
