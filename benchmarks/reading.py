"""Time `raytai.read` beside `pandas.read_csv` with date parsing, on clean generated files.

    python benchmarks/reading.py [--rows 10000000] [--repeats 3]

Each reading runs in a fresh process, so that its peak memory is its own, and the best repeat
counts. Both readers choose their own number of threads, so CPU time is shown beside the wall time.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from raytai.data.reading import read

HOURS = 10_000


def write_file(path: Path, shape: str, rows: int) -> None:
    length = rows if shape == "one series" else HOURS
    stamps = pd.date_range("2020", periods=length, freq="h" if length == HOURS else "min", unit="s")
    series, steps = np.divmod(np.arange(rows), length)
    if shape == "by time":
        steps, series = np.divmod(np.arange(rows), rows // length)
    ids = pa.array([f"store_{number}" for number in range(rows // length)]).take(series)
    values = np.random.default_rng(0).gamma(2, 50, rows).round(2)
    table = pa.table({"store": ids, "date": stamps[steps], "sales": values})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measure(path: Path, reader: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds, and the process' peak memory in GB."""
    wall, cpu = time.perf_counter(), time.process_time()
    if reader == "raytai":
        read(path)
    else:
        pd.read_csv(path, parse_dates=["date"])
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return wall, cpu, int(peak) / 1e6


def measure_afresh(path: Path, reader: str) -> tuple[float, float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, path, reader).result()


def main() -> None:
    parser = argparse.ArgumentParser(description="Time raytai.read beside pandas.read_csv.")
    parser.add_argument("--rows", type=int, default=10_000_000, help="A multiple of 100,000.")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    most, repeats = arguments.rows, range(arguments.repeats)
    cases = [("by series", most // 10), ("by series", most * 3 // 10), ("by series", most)]
    cases += [("by time", most), ("one series", most)]
    print(f"raytai / pandas {pd.__version__}\n| File | Rows | Wall, s | CPU, s | Peak, GB |")
    for shape, rows in cases:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "rows.csv"
            write_file(path, shape, rows)
            runs = [[measure_afresh(path, name) for name in ("raytai", "pandas")] for _ in repeats]
        cells = (f"{a:.2f} / {b:.2f} = {a / b:.2f}" for a, b in np.min(runs, axis=0).T)
        print(f"| {shape} | {rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
