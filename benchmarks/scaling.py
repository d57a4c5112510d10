"""Time a series and the driver's memory, as a panel grows tenfold.

    python benchmarks/scaling.py DATA_FOLDER forecast    # 10,000 and 100,000 series
    python benchmarks/scaling.py DATA_FOLDER tune        # 1,000 and 10,000

Each size runs in a process of its own, on a pool of one one-thread actor, with one run a series.
The series are those of `m3_monthly`, repeated with seeded noise. A small job warms the pool up
first. CPU time is summed over the driver and all of Ray's processes.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import raytai
from raytai.data.catalog import read_panel

HORIZON = 6
SIZES = {"forecast": [10_000, 100_000], "tune": [1_000, 10_000]}


def grown(panel, count):
    rng = np.random.default_rng(0)
    series = (panel.series(row) for row in rng.integers(len(panel), size=count))
    noisy = [values * rng.normal(1, 0.02, len(values)) for values in series]
    return raytai.Panel.from_arrays(noisy, freq=panel.freq, start="1980-01-01")


def forecast(panel, pool):
    result = raytai.forecast(panel, HORIZON, budget=1, pool=pool)
    return result.forecasts["forecast"].notna().sum() // HORIZON


def tune(panel, pool):
    task = raytai.Task(panel, HORIZON)
    with tempfile.TemporaryDirectory() as folder:
        searcher = raytai.AmortizedSearcher(task)
        results = raytai.tune.run(pool.trainable(task), searcher=searcher, storage_path=folder)
        return raytai.best_configs(results)["loss"].notna().sum()


def clocks():
    """Wall time, the driver's CPU time, and that of all processes, ended ones included."""
    driver = psutil.Process()
    everyone = sum(sum(p.cpu_times()[:4]) for p in [driver, *driver.children(recursive=True)])
    return np.array([time.perf_counter(), time.process_time(), everyone])


def measure(args):
    job = {"forecast": forecast, "tune": tune}[args.job]
    panel = grown(read_panel(args.data, "m3_monthly"), args.one)
    with raytai.ModelPool(args.model, actors=1, threads=1) as pool:
        job(panel.sample(20), pool)
        before = clocks()
        assert job(panel, pool) == len(panel)
        spent = 1000 * (clocks() - before) / len(panel)
    return dict(zip(["wall ms", "driver CPU ms", "all CPU ms"], spent, strict=True)) | {
        "data GB": panel.values.nbytes / 1e9,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalog.csv")
    parser.add_argument("job", choices=SIZES)
    parser.add_argument("--model", default="chronos-bolt-tiny")
    parser.add_argument("--one", type=int, help="measure this one size, and print JSON")
    args = parser.parse_args()

    if args.one:
        print(json.dumps(measure(args)))
        return
    rows = {}
    for size in SIZES[args.job]:
        output = subprocess.check_output([sys.executable, *sys.argv, "--one", str(size)])
        rows[size] = json.loads(output.splitlines()[-1])
    table = pd.DataFrame.from_dict(rows, "index")
    table.loc["ratio"] = table.iloc[-1] / table.iloc[0]
    print(f"{args.job}, for each series\n{table.to_string(float_format='%.3f')}")


if __name__ == "__main__":
    main()
