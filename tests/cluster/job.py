"""Forecasts, profiles and tunes on a pool, and stores at home the results and who made them.

`ray submit` runs it on the cluster. The test calls `compute` again, without Ray.
"""

import dataclasses
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd

import raytai
from raytai.data.metrics import score_windows
from raytai.execution.runs import Runs

MODELS = ["chronos-bolt-tiny", "seasonal-naive"]
HORIZON = 24
BASELINE = "seasonal-naive_loss"


def task():
    return raytai.Task(raytai.sample().sample(12).take(last=600), HORIZON)


def compute(pool):
    """Yield each kind of bulk work's name and table, as it is done."""
    result = raytai.forecast(raytai.sample().take(last=600), HORIZON, budget=1, pool=pool)
    yield "forecast", result.forecasts
    space = raytai.Space.grid(context_length=[512, 168, 96], transform=["none", "log"])
    yield "profile", raytai.profile(task(), space=space, pool=pool).table


def tune(pool):
    scored = task()
    searcher = raytai.AmortizedSearcher(scored, baselines=MODELS[1:], seed=0)
    return raytai.best_configs(raytai.tune.run(pool.trainable(scored), searcher=searcher))


def picks(pool):
    """What `tune` must report, found without Ray."""
    scored = task()
    searcher = raytai.AmortizedSearcher(scored, seed=0)
    configs = [searcher.suggest(str(row)) for row in range(len(scored.panel))]
    series = [config.pop("series") for config in configs]
    rows = np.arange(len(series))

    def mase(runs):
        forecasts = pool.run(scored.panel, HORIZON, runs)
        return score_windows(scored.panel, rows, HORIZON, forecasts)["mase"]

    baseline = mase(Runs.of([{"model": MODELS[1]}], rows, 0, HORIZON))
    picked = mase(Runs.of(configs, rows, rows, HORIZON))
    return pd.DataFrame(configs).assign(series=series, mase=picked, **{BASELINE: baseline})


def main():
    output = Path.home()
    with raytai.ModelPool(MODELS) as pool:
        while len(pool.actors) < 2:  # The pool starts on the head, and takes the worker in.
            time.sleep(0.2)
        actors = {}
        for name, table in compute(pool):
            table.to_parquet(output / f"{name}.parquet")
            actors[name] = [dataclasses.asdict(actor) for actor in pool.actors]
        tune(pool).to_parquet(output / "tune.parquet")
        actors["tune"] = [dataclasses.asdict(actor) for actor in pool.actors]
        report = {"actors": actors, "package": raytai.__file__, "demand": autoscaler_requests()}
    (output / "report.json").write_text(json.dumps(report))


def autoscaler_requests():
    from ray._private.ray_constants import AUTOSCALER_RESOURCE_REQUEST_CHANNEL
    from ray.experimental.internal_kv import _internal_kv_get

    return json.loads(_internal_kv_get(AUTOSCALER_RESOURCE_REQUEST_CHANNEL))


if __name__ == "__main__":
    main()
