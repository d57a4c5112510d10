"""Each forecaster's throughput on this machine's CPU and GPU. It needs no Ray.

    python benchmarks/models.py [DATA_FOLDER] [--models chronos-2 ...] [--seconds 2]

Series come from the folder's `beijing_air_hourly` panel, or else from the bundled sample. Each
model runs its default config. On a GPU its forecasts are also compared with the CPU's.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import raytai
from raytai.data.catalog import read_panel
from raytai.data.metrics import score_windows
from raytai.execution.runs import Runs
from raytai.models.registry import NAMES, get_forecaster

HORIZON = 24
HISTORY = 2048
SERIES = 48


def measure(model, panel, device, seconds):
    """One row of the table, and the forecast of each series' last window."""
    config = model.space(panel.freq, HORIZON).default
    rows = np.arange(len(panel))
    with raytai.ModelPool(model, actors=0, device=device) as pool:

        def timed(series):
            began = time.perf_counter()
            forecasts = pool.run(panel, HORIZON, Runs.of([config], series, 0, HORIZON))
            return time.perf_counter() - began, forecasts

        start, _ = timed(rows[:1])  # Loading, and training for a model that trains.
        if device == "cuda":
            torch.cuda.reset_peak_memory_stats()
        (spent, forecasts), count = timed(rows), len(rows)
        while spent < seconds / 2:
            count *= 2
            spent, _ = timed(np.resize(rows, count))
        alone = np.median([timed(rows[:1])[0] for _ in range(5)])
    row = {
        "model": model.name,
        "device": getattr(model, "device", "cpu"),
        "context": min(config.get("context_length", HISTORY), HISTORY),
        "start s": start,
        "runs/s": count / spent,
        "one run ms": 1000 * alone,
        "MASE": np.nanmean(score_windows(panel, rows, HORIZON, forecasts)["mase"]),
    }
    if device == "cuda":
        row["peak MB"] = torch.cuda.max_memory_allocated() / 1e6
    return row, forecasts


def compare(name, panel, seconds):
    model = get_forecaster(name)
    cpu, expected = measure(model, panel, "cpu", seconds)
    if not (torch.cuda.is_available() and hasattr(model, "load")):
        return [cpu]
    cuda, found = measure(model, panel, "cuda", seconds)
    spread = np.nanstd(panel.matrix(), axis=1)[:, None, None]
    cuda["speed-up"] = cuda["runs/s"] / cpu["runs/s"]
    cuda["largest gap, % of sd"] = 100 * np.nanmax(np.abs(found - expected) / spread)
    return [cpu, cuda]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, help="the folder that holds catalog.csv")
    parser.add_argument("--models", nargs="+", default=NAMES, help="names, hub ids or folders")
    parser.add_argument("--seconds", type=float, default=2, help="about how long each timing lasts")
    args = parser.parse_args()

    whole = read_panel(args.data, "beijing_air_hourly") if args.data else raytai.sample()
    panel = whole.sample(SERIES).take(last=HISTORY + HORIZON)
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(f"torch {torch.__version__}, {torch.get_num_threads()} CPU thread(s), {gpu}; {panel}")
    table = []
    for name in args.models:
        try:
            table += compare(name, panel, args.seconds)
        except (raytai.ModelError, ImportError) as error:
            print(f"Left out {name}: {error}")
    print(pd.DataFrame(table).to_string(index=False, na_rep="", float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
