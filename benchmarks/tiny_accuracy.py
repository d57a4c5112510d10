"""The tiny models on the five test families: error, calibration, speed, and the paper's claims.

    OMP_NUM_THREADS=1 python benchmarks/tiny_accuracy.py PANELS [--models tiny chronos-2 ...]

Each model runs once a forecast under its default config, on the last four windows of at most 100
series a panel. "stock" is the makers' Chronos-Bolt-tiny pipeline.
"""

import argparse
import functools
import hashlib
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from raytai.data.catalog import read_catalog, read_panel
from raytai.data.metrics import score_windows
from raytai.evaluation.summary import by_panel, summarise
from raytai.models import running
from raytai.models.registry import TINY_MODELS, get_forecaster
from raytai.models.tiny.corpus import TEST_FAMILIES
from raytai.models.tiny.fitting import train_tiny
from raytai.models.tiny.forecaster import FORMAT_VERSION
from raytai.storage import Folder

SERIES, WINDOWS = 100, 4
# The paper says that the first of each pair has the lower error.
CLAIMS = {
    "The SSM beats the transformer": [("ssm", "tm"), ("ts-ssm", "ts-tm"), ("la-ssm", "la-tm")],
    "Timestamps help": [("ts-ssm", "ssm"), ("ts-tm", "tm")],
    "Text hurts": [("ssm", "la-ssm"), ("tm", "la-tm")],
}


def scores(predict, panel, horizon):
    """A row for each forecast of one panel."""
    rows, window = np.divmod(np.arange(len(panel) * WINDOWS), WINDOWS)
    back = (window + 1) * horizon
    rows, window, back = (part[back < panel.lengths[rows]] for part in (rows, window, back))
    histories = panel.take(rows, back=back)
    predict(histories.take([0]), horizon)  # Loading is not timed.
    cpu, wall = time.process_time(), time.perf_counter()
    forecasts = predict(histories, horizon)
    cost = {
        "cpu_seconds": (time.process_time() - cpu) / len(rows),
        "wall_seconds": (time.perf_counter() - wall) / len(rows),
    }
    found = score_windows(panel, rows, back, forecasts)
    return pd.DataFrame({"series": rows, "window": window, "runs": 1, **found, **cost})


def by_default(name, device):
    model = get_forecaster(name)
    if hasattr(model, "load"):
        model.load(device)

    def predict(histories, horizon):
        return running.run(model, histories, horizon, model.space(histories.freq, horizon).default)

    return predict


def tuned_scores(panel, horizon, device):
    """`tiny`, fine-tuned with the defaults on what precedes the scored windows."""
    with tempfile.TemporaryDirectory() as folder:
        train_tiny(panel.take(back=WINDOWS * horizon), horizon, folder, device=device)
        return scores(by_default(folder, device), panel, horizon)


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}")


def report(table):
    panels = by_panel(table)
    mase = panels["mase"].unstack(sort=False)
    show("MASE", mase.assign(mean_rank=mase.rank().mean(axis=1)))
    show("Inside the 80% interval", panels["coverage"].unstack(sort=False))
    show("Times as fast as stock", 1 / panels["cpu_ratio"].unstack(sort=False))
    ratios = ["mase_ratio", "mase_low", "mase_high", "mase_worst", "sql_ratio"]
    overall = summarise(table).eval("cpu_ms = 1000 * cpu_seconds").eval("speed = 1 / cpu_ratio")
    show(
        "Over stock",
        overall[["mase", "sql", "mae", "smape", "coverage", *ratios, "cpu_ms", "speed"]],
    )
    show("Over seasonal naive", summarise(table, reference="seasonal-naive")[ratios])
    rows = {
        (claim, f"{first} / {second}"): {
            **summarise(table[table.method.isin([first, second])], reference=second).loc[
                first, ratios
            ],
            "panels won": (mase.loc[first] < mase.loc[second]).sum(),
        }
        for claim, pairs in CLAIMS.items()
        for first, second in pairs
        if {first, second} <= set(mase.index)
    }
    if rows:
        show("The paper's claims", pd.DataFrame.from_dict(rows, orient="index"))


def write_cards(table):
    """Put each shipped model's scores in its `config.json`, with a digest of what was scored."""
    for name, panels in by_panel(table).groupby("method"):
        if name in TINY_MODELS:
            folder = Folder(get_forecaster(name).source)
            card = folder.read_record("config.json", version=FORMAT_VERSION)
            found = panels.droplevel("method")[["mase", "sql", "coverage"]].round(3)
            card["test"] = {
                "weights_sha256": hashlib.sha256(folder.read("model.safetensors")).hexdigest(),
                "scores": found.to_dict("index"),
            }
            folder.write_record("config.json", card, version=FORMAT_VERSION)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("panels", type=Path, help="the folder that holds catalog.csv")
    parser.add_argument("--models", nargs="+", default=TINY_MODELS, help="names or folders")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--fine-tune", action="store_true", help="add a fine-tuned `tiny`")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--horizon", type=int, help="in place of the catalog's; the paper's is 48")
    either.add_argument("--cards", action="store_true", help="write the shipped models' scores")
    args = parser.parse_args()

    predictors = {name: by_default(name, args.device) for name in [*args.models, "seasonal-naive"]}
    predictors["stock"] = get_forecaster("chronos-bolt-tiny").stock
    methods = {name: functools.partial(scores, predict) for name, predict in predictors.items()}
    if args.fine_tune:
        methods["fine-tuned"] = functools.partial(tuned_scores, device=args.device)
    catalog, tables = read_catalog(args.panels), []
    for name, entry in catalog[catalog["family"].isin(TEST_FAMILIES)].iterrows():
        panel = read_panel(args.panels, name).sample(SERIES)
        for method, measure in methods.items():
            found = measure(panel, args.horizon or int(entry["horizon"]))
            tables.append(found.assign(panel=entry["family"], method=method))
    table = pd.concat(tables, ignore_index=True)
    report(table)
    if args.cards:
        write_cards(table)


if __name__ == "__main__":
    main()
