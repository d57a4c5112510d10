"""Moirai's CPU time and memory against those of the makers' predictor, on one thread.

    python benchmarks/moirai.py DATA_FOLDER [--model moirai]

It needs the moirai extra. Without --model it runs seeded weights of Moirai-small's shape.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import torch

import raytai
from raytai.data.catalog import read_panel
from raytai.models.moirai.checkpoint import build_module
from raytai.models.moirai.stock import stock_forecast
from raytai.models.registry import get_forecaster
from raytai.models.training import seeded

HORIZON = 24
PROFILED, FORECAST = 16, 20  # Series.
BATCHES = (1, 2, 4, 8, 16, 32)
PROBES = [{"context_length": c, "patch_size": p} for c, p in ((168, 128), (672, 32), (336, 8))]
SMALL = {"d_model": 384, "num_layers": 6, "patch_sizes": (8, 16, 32, 64, 128), "max_seq_len": 512}


def measure(function, *args):
    """CPU seconds, and peak MB above the loaded model, in a fork that no earlier call has grown."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(_measure, function, *args).result()


def _measure(function, *args):
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    function(*args)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - began, (peak - before) / 1024


def stock(source, panel, configs, batch):
    module = get_forecaster(source).module
    for config in configs:
        context, patch = config["context_length"], config["patch_size"]
        stock_forecast(module, panel, HORIZON, context=context, patch=patch, batch=batch)


def profile(source, panel):
    raytai.profile(raytai.Task(panel, HORIZON), source, space="published", progress=False)


def forecast(source, panel, config):
    raytai.forecast(panel, HORIZON, model=source, config=config, progress=False)


def best_batch(source, panel):
    """The batch size at which stock is fastest on a small, a middling and a large config."""
    seconds = {}
    for batch in BATCHES:
        series = panel.sample(max(batch, 8))
        seconds[batch] = measure(stock, source, series, PROBES, batch)[0] / len(series)
    print("Stock, ms a series, by batch size:", {b: round(1000 * s) for b, s in seconds.items()})
    return min(seconds, key=seconds.get)


def compare(source, panel):
    space = get_forecaster(source).published_space(panel.freq, HORIZON)
    automatic = space.default | {"patch_size": "auto"}
    stock(source, panel.sample(1), PROBES[:1], 1)  # Loading is not timed.
    forecast(source, panel.sample(1), PROBES[0])
    batch = best_batch(source, panel)
    few, more = panel.sample(PROFILED), panel.sample(FORECAST)
    pairs = {
        f"profile, {len(space)} configs": (
            measure(stock, source, few.take(back=HORIZON), space, batch),
            measure(profile, source, few),
        ),
        "forecast, the default config": (
            measure(stock, source, more, [space.default], batch),
            measure(forecast, source, more, space.default),
        ),
        "forecast, default budget / auto": (
            measure(stock, source, more, [automatic], batch),
            measure(forecast, source, more, None),
        ),
    }
    rows = {name: (*theirs, *ours, theirs[0] / ours[0]) for name, (theirs, ours) in pairs.items()}
    columns = ["stock s", "stock MB", "raytai s", "raytai MB", "speed-up"]
    print(pd.DataFrame.from_dict(rows, orient="index", columns=columns).round(2).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalog.csv")
    parser.add_argument("--model", help="moirai, a hub id or a folder")
    args = parser.parse_args()

    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        if not args.model:
            seeded(lambda: build_module(SMALL), seed=0).save_pretrained(folder)
        compare(args.model or folder, read_panel(args.data, "uber_pickups_hourly"))


if __name__ == "__main__":
    main()
