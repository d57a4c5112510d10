"""Processes that die under a pool."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import ray

from raytai import ModelError, ModelPool
from raytai.execution.runs import Runs

pytestmark = pytest.mark.usefixtures("ray_cluster")


@pytest.mark.parametrize("victim", ["actor", "dispatcher"])
def test_a_killed_process_loses_and_doubles_no_run(victim, make_panel, scripted, until):
    panel = make_panel(1500)
    runs = Runs.of([{}], np.arange(len(panel)))
    model = scripted(waits={"s700"})
    with ModelPool(model, actors=1) as pool, ThreadPoolExecutor() as threads:
        streamed = threads.submit(lambda: list(pool.stream(panel, 12, runs)))
        try:
            (pid,) = until(lambda: model.notes("waiting"))
            if victim == "actor":
                os.kill(int(pid), signal.SIGKILL)
            else:
                ray.kill(pool._actors.dispatcher, no_restart=False)
            until(lambda: len(model.notes("waiting")) == 2)
        finally:
            model.release()
        rows, forecasts = map(np.concatenate, zip(*streamed.result(), strict=True))

    assert sorted(rows) == list(range(len(panel)))
    np.testing.assert_array_equal(forecasts, ModelPool(model, actors=0).run(panel, 12, runs)[rows])
    assert pool.failures == {}


def test_series_that_crash_or_raise_are_named_and_the_rest_complete(make_panel, scripted):
    panel = make_panel(12)
    runs = Runs.of([{}, {"shift": 1}], *np.ix_(range(12), range(2)))
    with ModelPool(scripted(crashes={"s3"}, raises={"s8"}), actors=1) as pool:
        forecasts = pool.run(panel, 12, runs)
        (survivor,) = pool.actors
        np.testing.assert_array_equal(pool.run(panel, 12, runs), forecasts)
        assert pool.actors[0].pid == survivor.pid

    assert "crashed its actor" in pool.failures["s3"]
    assert "raised ValueError" in pool.failures["s8"]
    assert len(pool.failures) == 2
    expected = ModelPool(scripted(), actors=0).run(panel, 12, runs)
    expected[np.isin(runs.series, [3, 8])] = np.nan
    np.testing.assert_array_equal(forecasts, expected)


def test_a_model_that_crashes_on_every_series_is_an_error(make_panel, scripted):
    panel = make_panel(16)
    with (
        ModelPool(scripted(crashes=panel.ids), actors=1) as pool,
        pytest.raises(ModelError, match="crashes its actor on every series tried"),
    ):
        pool.run(panel, 12, Runs.of([{}], np.arange(16)))
