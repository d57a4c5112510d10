import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from raytai.data.panel import Panel

pytest_plugins = ["forecaster_fixtures", "moirai_fixtures", "ray_fixtures"]

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def public_data():
    """The folder that holds `panels/` and `files/`. It is not part of the project."""
    folder = Path(os.environ.get("RAYTAI_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set RAYTAI_TEST_DATA to the public data folder")
    return folder


@pytest.fixture(scope="session")
def make_panel():
    """Builds seeded, positive, seasonal hourly series with the ids s0, s1, ..."""

    def make(n_series=6, length=240, seed=0):
        rng = np.random.default_rng(seed)
        series = []
        for steps in map(np.arange, np.broadcast_to(length, n_series)):
            wave = np.sin(2 * np.pi * (steps / 24 + rng.random()))
            noise = rng.normal(0, rng.uniform(0.1, 0.6), len(steps))
            series.append(rng.uniform(1, 50) * (6 + rng.uniform(1, 3) * wave + noise))
        ids = [f"s{row}" for row in range(n_series)]
        return Panel.from_arrays(series, freq="h", start="2024-01-01", ids=ids)

    return make
