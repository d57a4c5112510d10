"""Every forecaster on a real GPU, against itself on the CPU. None of this needs Ray."""

import logging

import numpy as np
import pytest

from raytai import ModelError, ModelPool, sample
from raytai.data.metrics import score_windows
from raytai.execution.runs import Runs
from raytai.execution.worker import Worker
from raytai.models import batching
from raytai.models.registry import NAMES, get_forecaster

pytestmark = pytest.mark.cuda

HORIZON = 24
# Of each series' standard deviation. Reduced precision may cost this much, and no more.
MEAN_GAP, LARGEST_GAP = 0.01, 0.15


def available(name, request):
    if name == "seeded-moirai":
        return get_forecaster(request.getfixturevalue("moirai_folder"))
    try:
        model = get_forecaster(name)
        Worker([model], "cpu").load(model.name)
    except (ModelError, ImportError) as error:
        pytest.skip(str(error))
    return model


@pytest.fixture(scope="module")
def panel():
    """Real series of many lengths, with gaps, and one with a level that float32 cannot hold."""
    whole = sample()
    panel = whole.take(last=np.linspace(200, 3000, len(whole)).astype(int))
    panel.series(1)[-90:-80] = np.nan
    panel.series(2)[:] += 1e9
    return panel


def forecast(model, panel, device, series=None):
    config = model.space(panel.freq, HORIZON).default
    runs = Runs.of([config], np.arange(len(panel)) if series is None else series, 0, HORIZON)
    with ModelPool(model, actors=0, device=device) as pool:
        forecasts = pool.run(panel, HORIZON, runs)
    assert pool.failures == {}
    return forecasts


def gaps(panel, found, expected):
    spread = np.array([np.nanstd(panel.series(row)) for row in range(len(panel))])
    return np.abs(found - expected) / spread[:, None, None]


@pytest.mark.parametrize("name", [*sorted(set(NAMES) - {"seasonal-naive"}), "seeded-moirai"])
def test_cuda_is_chosen_and_is_as_accurate_as_the_cpu(name, panel, request):
    import torch

    model = available(name, request)
    on_cpu = forecast(model, panel, "cpu")
    allocations = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    on_cuda = forecast(model, panel, None)

    assert model.device == "cuda"
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > allocations
    rows = np.arange(len(panel))
    cpu, cuda = (score_windows(panel, rows, HORIZON, f)["sql"].mean() for f in (on_cpu, on_cuda))
    if hasattr(model, "fit"):  # Training on another device ends at other weights.
        assert cuda == pytest.approx(cpu, rel=0.1)
    else:
        assert cuda == pytest.approx(cpu, rel=0.005)
        assert gaps(panel, on_cuda, on_cpu).mean() < MEAN_GAP
        assert gaps(panel, on_cuda, on_cpu).max() < LARGEST_GAP


@pytest.mark.parametrize("name", ["chronos-bolt-small", "chronos-2"])
def test_a_gpu_that_runs_out_of_memory_finishes_in_smaller_batches(
    name, panel, request, caplog, monkeypatch
):
    import torch

    monkeypatch.setattr(batching, "_shrunk", {})
    model = available(name, request)
    series = np.tile(np.arange(len(panel)), 16)
    forecast(model, panel, "cuda", series[:1])
    torch.cuda.empty_cache()
    resident = torch.cuda.memory_reserved()
    torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()
    roomy = forecast(model, panel, "cuda", series)
    needed = torch.cuda.max_memory_allocated() - held

    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((resident + needed / 4) / total)
    failures = torch.cuda.memory_stats()["num_ooms"]
    try:
        with caplog.at_level(logging.INFO, batching.__name__):
            cramped = forecast(model, panel, "cuda", series)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)

    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert "ran out of memory" in caplog.text
    assert gaps(panel.take(series), cramped, roomy).mean() < MEAN_GAP
