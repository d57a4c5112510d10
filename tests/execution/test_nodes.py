"""A second node, with logical GPUs, joins the session's Ray and is lost again."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import ray
from ray._private.node import Node
from ray._private.parameter import RayParams

from raytai import ModelPool, PoolError
from raytai.execution.runs import Runs


@pytest.fixture
def add_node(ray_cluster, until):
    nodes = []

    def add(**resources):
        params = RayParams(
            gcs_address=ray.get_runtime_context().gcs_address,
            node_ip_address="127.0.0.1",
            object_store_memory=80 * 2**20,
            dashboard_agent_listen_port=0,
            **resources,
        )
        nodes.append(Node(params, head=False, shutdown_at_exit=False, spawn_reaper=False))
        until(lambda: sum(node["Alive"] for node in ray.nodes()) == 1 + len(nodes))
        return nodes[-1]

    yield add
    for node in nodes:
        with contextlib.suppress(KeyError):
            node.kill_all_processes(check_alive=False, allow_graceful=True)
    until(lambda: sum(node["Alive"] for node in ray.nodes()) == 1)


def test_each_actor_gets_its_share_of_a_gpu_and_one_that_is_taken_is_an_error(add_node):
    add_node(num_cpus=4, num_gpus=2)
    with ModelPool("seasonal-naive", actors=4, gpus=0.5) as pool:
        placed = sorted((actor.gpu_ids, actor.threads) for actor in pool.actors)
        assert placed == [(("0",), 1), (("0",), 1), (("1",), 1), (("1",), 1)]
        with pytest.raises(PoolError, match="after 1 s Ray has placed 0"):
            ModelPool("seasonal-naive", device="cuda", timeout=1)


def test_a_late_node_is_used_and_the_work_of_a_lost_one_is_done_again(
    add_node, make_panel, scripted, until
):
    panel = make_panel(1000)
    runs = Runs.of([{}], np.arange(len(panel)))
    model = scripted(waits=panel.ids)
    with ModelPool(model, threads=2) as pool, ThreadPoolExecutor() as threads:
        streamed = threads.submit(lambda: list(pool.stream(panel, 12, runs)))
        try:
            node = add_node(num_cpus=1, num_gpus=2)
            until(lambda: len(model.notes("waiting")) == 3)
            assert sorted(actor.gpu_ids for actor in pool.actors) == [(), ("0",), ("1",)]
            node.kill_all_processes(check_alive=False, allow_graceful=False)
            until(lambda: len(pool.actors) == 1)
        finally:
            model.release()
        rows, forecasts = map(np.concatenate, zip(*streamed.result(), strict=True))

    assert sorted(rows) == list(range(len(panel)))
    np.testing.assert_array_equal(forecasts, ModelPool(model, actors=0).run(panel, 12, runs)[rows])
    assert pool.failures == {}
