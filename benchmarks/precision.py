"""What reduced precision costs Chronos in accuracy, and gains it in speed. It needs no Ray.

    python benchmarks/precision.py DATA_FOLDER [--models chronos-2 ...] [--series 100]

Each model forecasts the last two windows of a sample of every panel, under its default config.
Every precision is compared with float32 on the same device, which should be a GPU.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import raytai
from raytai.data.catalog import read_catalog, read_panel
from raytai.data.metrics import score_windows
from raytai.execution.runs import Runs
from raytai.models.chronos.forecaster import Chronos
from raytai.models.registry import HUB_MODELS

PRECISIONS = ("float32", "tf32", "bfloat16", "float16")
TIMED_PANEL = "beijing_air_hourly"


def runner(name, precision):
    """A function from a panel, a horizon and runs to their forecasts in this precision."""
    model = Chronos(name, HUB_MODELS[name])
    model.precision = "float32" if precision == "tf32" else precision
    pool = raytai.ModelPool(model, actors=0)

    def run(panel, horizon, series, back):
        torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
        config = model.space(panel.freq, horizon).default
        return pool.run(panel, horizon, Runs.of([config], series, 0, back))

    return run


def accuracy(runners, panels):
    """A row for each precision and panel: its errors, and how far its forecasts moved."""
    for name, (panel, horizon) in panels.items():
        series = np.tile(np.arange(len(panel)), 2)
        back = np.repeat([horizon, 2 * horizon], len(panel))
        spread = np.nanstd(panel.matrix(), axis=1)[series, None, None]
        forecasts = {key: run(panel, horizon, series, back) for key, run in runners.items()}
        exact = score_windows(panel, series, back, forecasts["float32"])
        for precision, found in forecasts.items():
            scores = score_windows(panel, series, back, found)
            gaps = np.abs(found - forecasts["float32"]) / np.where(spread > 0, spread, 1)
            yield {
                "panel": name,
                "precision": precision,
                "mase": np.nanmean(scores["mase"]) / np.nanmean(exact["mase"]),
                "sql": np.nanmean(scores["sql"]) / np.nanmean(exact["sql"]),
                "mean gap": np.nanmean(gaps),
                "largest gap": np.nanmax(gaps),
                "lost": np.isnan(found[:, 0, 0]).sum(),
            }


def speed(run, panel, horizon, count):
    """Runs a second, end to end: the best of three."""
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        run(panel, horizon, np.resize(np.arange(len(panel)), count), 0)
        seconds.append(time.perf_counter() - began)
    return count / min(seconds)


def summarise(rows):
    groups = pd.DataFrame(rows).groupby("precision", sort=False)
    columns = {
        "MASE change %": groups["mase"].mean() - 1,
        "worst panel %": groups["mase"].max() - 1,
        "SQL change %": groups["sql"].mean() - 1,
        "mean gap, % of sd": groups["mean gap"].mean(),
        "largest gap, % of sd": groups["largest gap"].max(),
    }
    return (100 * pd.DataFrame(columns)).assign(lost=groups["lost"].sum())


def read_panels(folder, size):
    horizons = read_catalog(folder)["horizon"]
    return {name: (read_panel(folder, name).sample(size), int(h)) for name, h in horizons.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalog.csv")
    parser.add_argument("--models", nargs="+", default=[n for n in HUB_MODELS if "chronos" in n])
    parser.add_argument("--series", type=int, default=50, help="the most series from a panel")
    parser.add_argument("--runs", type=int, default=500, help="runs in a timing")
    args = parser.parse_args()

    panels = read_panels(args.data, args.series)
    for name in args.models:
        runners = {precision: runner(name, precision) for precision in PRECISIONS}
        table = summarise(accuracy(runners, panels))
        table["runs/s"] = [speed(run, *panels[TIMED_PANEL], args.runs) for run in runners.values()]
        print(name, table.to_string(float_format="{:.3f}".format), sep="\n")


if __name__ == "__main__":
    main()
