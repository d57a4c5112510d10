"""Time `raytai.read` beside `pandas.read_csv` with date parsing, on clean generated files.

    python benchmarks/reading.py [--rows 10000000]

Each reading runs in a fresh process, so that its peak memory is its own. Both use one thread.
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


def measure(path: Path, reader: str) -> tuple[float, float]:
    """Seconds, and the process' peak memory in GB."""
    pa.set_cpu_count(1)
    start = time.perf_counter()
    if reader == "raytai":
        read(path)
    else:
        pd.read_csv(path, parse_dates=["date"])
    seconds = time.perf_counter() - start
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return seconds, int(peak) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description="Time raytai.read beside pandas.read_csv.")
    parser.add_argument("--rows", type=int, default=10_000_000, help="A multiple of 100,000.")
    most = parser.parse_args().rows
    cases = [("by series", most // 10), ("by series", most * 3 // 10), ("by series", most)]
    cases += [("by time", most), ("one series", most)]
    print("| File | Rows | raytai | pandas | Ratio | raytai peak | pandas peak |")
    for shape, rows in cases:
        results = []
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "rows.csv"
            write_file(path, shape, rows)
            for reader in ("raytai", "pandas"):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    results.append(process.submit(measure, path, reader).result())
        (ours, our_peak), (theirs, their_peak) = results
        print(
            f"| {shape} | {rows:,} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f} | "
            f"{our_peak:.2f} GB | {their_peak:.2f} GB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
