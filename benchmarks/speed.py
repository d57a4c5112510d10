"""Every feature through every interface, beside the alternatives, on 1, 100 and 10,000 series.

    OMP_NUM_THREADS=1 python benchmarks/speed.py [--autogluon OTHER_ENV/bin/python] [--jobs ...]

A job is a new process that reads a CSV file and writes its result, timed by the clock from start
to exit. Memory is the peak sum of its processes' resident sizes. Every job of raytai's runs on each
size, which takes about an hour; a peer stops where the next size would take over `--seconds`.

The series are made up: hourly, 220 to 1,620 points, with daily and weekly cycles, a wandering level
and noise, a third of them counts. Errors are on 24 further hours, over stock Bolt-tiny's on the
same series.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from speed_peers import PEERS

import raytai
from raytai.data.metrics import naive_scale

HERE = Path(__file__).parent
HORIZON, SIZES, REFERENCE = 24, (1, 100, 10_000), "stock-bolt-tiny"
BOLT = "chronos-bolt-tiny"


def python(code):
    return [sys.executable, "-c", f"import raytai\n{code}"]


def forecast(options):
    """It writes the medians alone, as the peers do. The command writes every quantile."""
    result = f"raytai.forecast('past.csv', {HORIZON}, {options})"
    return f"{result}.forecasts[['forecast']].to_csv('out.csv')"


def command(name, *options):
    program = str(Path(sys.executable).with_name("raytai"))
    return [program, name, "past.csv", "--horizon", str(HORIZON), *options]


def script(path, *options):
    return [sys.executable, str(HERE.parent / path), *options, "--horizon", str(HORIZON)]


def jobs(autogluon):
    """Each job's command line. `whole.csv` also holds the hours that are scored."""
    one, out = f"model='{BOLT}', budget=1", ["--output", "out.csv"]
    peers = {
        name: [program, str(HERE / "speed_peers.py"), name, "past.csv", str(HORIZON), "out.csv"]
        for name in PEERS
        if (program := autogluon if name.startswith("autogluon") else sys.executable)
    }
    return peers | {
        "python-read": python("raytai.read('past.csv')"),
        "python-tiny": python(forecast("model='tiny', budget=1")),
        "python-bolt-1": python(forecast(one)),
        "python-bolt": python(forecast(f"model='{BOLT}'")),
        "python-auto-1": python(forecast("budget=1")),
        "command-bolt-1": command("forecast", "--model", BOLT, "--budget", "1", *out),
        "command-auto": command("forecast", *out),
        "command-fit": command("fit", "--max-series", "20"),
        "command-train": command("train", "--steps", "100"),
        "command-evaluate": command("evaluate", "--model", BOLT, "--method", "raytai-1"),
        "pool-bolt-1": python(
            f"with raytai.ModelPool('{BOLT}') as pool: {forecast(one + ', pool=pool')}"
        ),
        "tune-bolt-1": script("searchers/tune_panel.py", "whole.csv", "--model", BOLT, *out),
    }


def made_up(seed):
    rng = np.random.default_rng(seed)
    hours = np.arange(int(100 * 15 ** rng.random()) + 6 * HORIZON) + rng.integers(168)
    day = np.convolve(rng.normal(size=29), np.ones(6) / 6**0.5, "valid")[hours % 24]
    weekend = rng.normal(0, 0.3) * (hours // 24 % 7 >= 5)
    level = rng.normal(0, 0.01, len(hours)).cumsum() + rng.uniform(1, 6)
    mean = np.exp(level + rng.uniform(0.1, 0.6) * day + weekend)
    noisy = mean * rng.lognormal(0, rng.uniform(0.03, 0.25), len(hours))
    return rng.poisson(noisy) if rng.random() < 1 / 3 else noisy.round(2)


def run(arguments, folder):
    """Seconds and peak gigabytes."""
    began, peak = time.perf_counter(), 0
    with open(folder / "log", "w+") as log:
        job = subprocess.Popen(arguments, cwd=folder, stdout=log, stderr=log)
        root = psutil.Process(job.pid)
        while job.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [root, *root.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            with contextlib.suppress(subprocess.TimeoutExpired):
                job.wait(0.1)
        if job.returncode:
            log.seek(0)
            sys.exit(f"{arguments} failed:\n{log.read()}")
    return time.perf_counter() - began, peak / 1e9


def errors(output, panel):
    """Each series' MASE, from a job's forecasts or from its own scores."""
    table = pd.read_csv(output)
    if "mase" in table:
        return table["mase"].to_numpy()
    misses = table["forecast"].to_numpy().reshape(-1, HORIZON) - panel.matrix(HORIZON)
    scales = [naive_scale(panel.series(row)[:-HORIZON], 24) for row in range(len(panel))]
    return np.abs(misses).mean(axis=1) / scales


def measure(arguments, panel, data):
    """Run a job on these series. Their files are written to `data` when a job first needs them."""
    name, back = ("whole.csv", 0) if "whole.csv" in arguments else ("past.csv", HORIZON)
    file = data / f"{len(panel)}-{name}"
    if not file.exists():
        panel.take(back=back).to_frame().to_csv(file, index=False)
    folder = Path(tempfile.mkdtemp(dir=data))
    (folder / name).symlink_to(file)
    seconds, peak = run(arguments, folder)
    scored = (folder / "out.csv").exists()
    return seconds, peak, errors(folder / "out.csv", panel) if scored else None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--autogluon", help="the python of an environment that has AutoGluon")
    parser.add_argument("--jobs", nargs="+", choices=jobs("python"))
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, help="ascending, from 1")
    parser.add_argument("--seconds", type=float, default=150, help="about the longest peer's job")
    args = parser.parse_args()

    series = [made_up(seed) for seed in range(args.sizes[-1])]
    panel = raytai.Panel.from_arrays(series, freq="h", start="2024-01-01")
    commands, reference = jobs(args.autogluon), np.empty(0)
    print(f"{'job':20} {'series':>7} {'seconds':>8} {'ms each':>8} {'peak GB':>8} {'error':>6}")
    with tempfile.TemporaryDirectory() as data:
        for name in dict.fromkeys([REFERENCE, *(args.jobs or commands)]):
            alone = each = np.nan
            for size in (1, 10) if name == "tune-optuna" else args.sizes:
                if each * size > args.seconds and name in PEERS and name != REFERENCE:
                    break
                seconds, peak, mase = measure(commands[name], panel.take(range(size)), Path(data))
                reference = mase if name == REFERENCE else reference
                alone = seconds if size == 1 else alone
                each = (seconds - alone) / (size - 1) if size > 1 else np.nan
                error = np.nan if mase is None else mase.mean() / reference[:size].mean()
                figures = f"{seconds:8.1f} {1000 * each:8.1f} {peak:8.2f} {error:6.3f}"
                print(f"{name:20} {size:7,} {figures}", flush=True)


if __name__ == "__main__":
    main()
