"""What Ray actors gain over one process, and how many of them one driver can feed.

    python benchmarks/pool.py DATA_FOLDER [--only throughput|ceiling]

Throughput: the same runs of Chronos-Bolt-tiny in this process, on one actor and on two, each with
one thread. The three take turns, and ratios are taken within a round. It needs two idle cores.

Ceiling: a model that costs nothing. The driver and the dispatcher are one Python process each, so
the busier one's CPU time for a run bounds the runs a second, however many actors there are. A pool
that asks for GPUs is sent larger chunks, so it is measured apart.
"""

import argparse
import contextlib
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import ray

import raytai
from raytai.data.catalog import read_panel
from raytai.execution.runs import Runs
from raytai.execution.runtime import start_local_ray

HORIZON = 24
CONTEXT = 2048


class Free:
    name = "free"

    def space(self, freq, horizon):
        return raytai.Space.grid(context_length=[CONTEXT], knob=range(10))

    def predict(self, histories, horizon, config):
        return np.ones((len(histories), horizon, 9))


def repeated(panel, count):
    """`count` series: the panel's, again and again with other ends."""
    rows = np.arange(count)
    many = panel.take(rows % len(panel), back=rows // len(panel), last=CONTEXT + HORIZON)
    return raytai.Panel.from_arrays([many.series(row) for row in rows], freq=panel.freq)


def throughput(panel, count, rounds):
    import torch

    torch.set_num_threads(1)
    panel = repeated(panel, count)
    runs = Runs.of([{"context_length": CONTEXT}], np.arange(count))
    layouts = {
        "in-process": {"actors": 0},
        "one actor": {"actors": 1, "threads": 1},
        "two actors": {"actors": 2, "threads": 1},
    }
    with contextlib.ExitStack() as stack:
        pools = {
            name: stack.enter_context(raytai.ModelPool("chronos-bolt-tiny", device="cpu", **layout))
            for name, layout in layouts.items()
        }

        def rate(pool, part):
            began = time.perf_counter()
            pool.run(panel, HORIZON, part)
            return len(part) / (time.perf_counter() - began)

        for pool in pools.values():
            rate(pool, runs.take(slice(64)))
        rates = pd.DataFrame(
            {name: rate(pool, runs) for name, pool in pools.items()} for _ in range(rounds)
        )
    rates["one / in-process"] = rates["one actor"] / rates["in-process"]
    rates["two / one"] = rates["two actors"] / rates["one actor"]
    rates.loc["median"] = rates.median()
    print(f"Runs a second, {count:,} runs a round\n{rates.to_string(float_format='%.2f')}")


def ceiling(panel, count, **layout):
    panel = repeated(panel, count)
    task, few = raytai.Task(panel.sample(count // 5), HORIZON), panel.sample(count // 100)
    with raytai.ModelPool(Free(), **layout) as pool, tempfile.TemporaryDirectory() as folder:

        def tune():
            scored = raytai.Task(few, HORIZON)
            searcher = raytai.AmortizedSearcher(scored)
            trainable = pool.trainable(scored)
            return len(raytai.tune.run(trainable, searcher=searcher, storage_path=folder).trials)

        jobs = {
            "forecast": lambda: raytai.forecast(panel, HORIZON, budget=1, pool=pool).model_runs,
            "profile": lambda: raytai.profile(task, pool=pool, folder=f"{folder}/p").model_runs,
        }
        if "gpus" not in layout:  # A trial is one call on any pool.
            jobs["tune.run"] = tune
        driver = psutil.Process()
        pid = pool._actors.dispatcher.__ray_call__.remote(lambda _: os.getpid())
        dispatcher = psutil.Process(ray.get(pid))
        raytai.forecast(few, HORIZON, budget=1, pool=pool)  # Imports are not the ceiling.
        table = {}
        for name, job in jobs.items():
            before = cpu_seconds(driver, dispatcher)
            runs = job()
            each = (cpu_seconds(driver, dispatcher) - before) / runs
            table[name] = [runs, *(1e6 * each), 1 / each.max()]
    columns = ["runs", "driver µs/run", "dispatcher µs/run", "most runs/s"]
    print(f"ModelPool({layout})")
    print(pd.DataFrame.from_dict(table, "index", columns=columns).to_string(float_format="%.0f"))


def cpu_seconds(*processes):
    return np.array([sum(process.cpu_times()[:2]) for process in processes])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalog.csv")
    parser.add_argument("--only", choices=["throughput", "ceiling"])
    parser.add_argument("--runs", type=int, default=720, help="runs in a round of the throughput")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    start_local_ray(num_gpus=1)  # A logical GPU: the free model needs no real one.
    panel = read_panel(args.data, "beijing_air_hourly")
    if args.only != "ceiling":
        throughput(panel, args.runs, args.rounds)
    if args.only != "throughput":
        ceiling(panel, 20_000, actors=1, device="cpu")
        ceiling(panel, 20_000, actors=1, gpus=1)


if __name__ == "__main__":
    main()
