"""One Ray for the whole test session."""

import os
import sys
import time
from pathlib import Path

import pytest

TESTS = Path(__file__).parent


@pytest.fixture(scope="session")
def ray_cluster():
    """A local Ray with two CPUs and no GPU. Classes and functions of test modules can reach it."""
    import ray

    from raytai.execution.runtime import start_local_ray

    # Workers cannot import modules that pytest loaded by path.
    for module in list(sys.modules.values()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(f"{TESTS}/"):
            ray.cloudpickle.register_pickle_by_value(module)
    os.environ.setdefault("RAY_worker_niceness", "0")  # At Ray's 15, a busy machine starves them.
    start_local_ray(num_cpus=2, num_gpus=0, object_store_memory=300 * 2**20)
    yield
    ray.shutdown()


@pytest.fixture(scope="session")
def until():
    """Polls a function until it returns something true, and returns that. Only a hang fails it."""

    def poll(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.05)
        return found

    return poll
