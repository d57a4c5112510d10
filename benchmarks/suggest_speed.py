"""What `suggest` costs with 100,000 made-up trials in memory, over the LightGBM job's space.

OMP_NUM_THREADS=1 python benchmarks/suggest_speed.py
"""

import json
import runpy
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

import raytai
from raytai.ranking.features import series_features
from raytai.search.domains import Domains, describe
from raytai.search.memory import SCHEMA, Memory
from raytai.search.series import WARM_TRIALS

SEARCHES, TRIALS, NEW_TRIALS = 5000, 20, 100


def fill(folder, domains, rng):
    """Random walks, each with a noisy bowl of its own as its loss."""
    walks = raytai.Panel.from_arrays(rng.normal(size=(SEARCHES, 50)).cumsum(axis=1))
    search = np.arange(SEARCHES).repeat(TRIALS)
    points = domains.random(len(search), rng)
    centres = rng.normal(0.5, 0.1, size=(SEARCHES, points.shape[1]))
    columns = {
        "search": search.astype(str),
        "trial": np.arange(len(search)).astype(str),
        "time": np.zeros(len(search)),
        "series": search.astype(str),
        "features": list(series_features(walks)[search]),
        "constants": ["{}"] * len(search),
        "values": list(map(json.dumps, domains.values(points))),
        "loss": ((points - centres[search]) ** 2).sum(axis=1) + rng.random(len(search)) / 10,
    }
    Memory(folder, "mae", "min", [knob.name for knob in domains.knobs]).add(
        pa.table(columns, SCHEMA)
    )


def main():
    space = runpy.run_path(str(Path(__file__).parents[1] / "searchers/tune_lightgbm.py"))["SPACE"]
    domains, rng = Domains(describe(space)), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        fill(folder, domains, rng)
        began = time.process_time()
        searcher = raytai.AmortizedSearcher(rng.normal(size=50).cumsum(), memory=folder, seed=0)
        searcher.set_search_properties("mae", "min", space)
        opening = time.process_time() - began
        stamps = []
        for trial in map(str, range(NEW_TRIALS)):
            began = time.process_time()
            config = searcher.suggest(trial)
            suggested = time.process_time()
            loss = ((domains.point(domains.given(config)) - 0.4) ** 2).sum()
            searcher.on_trial_complete(trial, {"mae": loss})
            stamps.append((began, suggested, time.process_time()))
    suggests, records = 1000 * np.diff(stamps).T
    print(f"{SEARCHES * TRIALS:,} trials; reading and learning, once: {opening:.2f} CPU s")
    for label, times in (
        (f"suggest, first {WARM_TRIALS} trials", suggests[:WARM_TRIALS]),
        ("suggest, later trials (TPE)", suggests[WARM_TRIALS:]),
        ("storing a trial", records),
    ):
        print(f"{label}: median {np.median(times):.1f}, longest {times.max():.1f} CPU ms")


if __name__ == "__main__":
    main()
