"""What a pick costs beside a search, on 206 hourly series with Chronos-Bolt-tiny.

    OMP_NUM_THREADS=1 python benchmarks/tuning_speed.py DATA_FOLDER

Work in this process is timed in CPU seconds. Tune's experiments span processes, and are timed by
the clock. The searches are timed on a sample of the series.
"""

import argparse
import contextlib
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import optuna
import ray.tune
import torch
from ray.tune.search.optuna import OptunaSearch

import raytai
from raytai.data.catalog import read_panel
from raytai.data.metrics import MEDIAN, QUANTILES, score_windows
from raytai.execution.runs import Runs
from raytai.models.registry import get_forecaster
from raytai.ranking.fitting import fit_ranker
from raytai.ranking.gains import pretrained
from raytai.ranking.profiling import profile
from raytai.ranking.selection import select

MODEL, HORIZON, TRIALS = "chronos-bolt-tiny", 24, 20
PANELS = ["beijing_air", "nyc_flights", "power_plants", "homes_load", "homes_solar"]
BATCHES = (4, 16, 64)


def seconds(work, clock=time.process_time):
    began = clock()
    work()
    return clock() - began


@contextlib.contextmanager
def apart(label):
    began = time.perf_counter()
    yield
    print(f"Apart: {label}, {time.perf_counter() - began:.1f} s by the clock")


def show(label, cost, **others):
    """Print a cost in seconds a series, and how many times dearer the others are."""
    ratios = "".join(f"; {each / cost:.1f}x faster than {name}" for name, each in others.items())
    print(f"  {label}: {1000 * cost:,.2f} ms a series{ratios}")


def stock_errors(panel, rows, context):
    """The makers' pipeline on one batch of last windows, and each window's MAE."""
    histories = [torch.tensor(panel.series(row)[:-HORIZON][-context:]).float() for row in rows]
    quantiles, _ = (get_forecaster(MODEL).pipeline()).predict_quantiles(
        histories, prediction_length=HORIZON, quantile_levels=list(QUANTILES)
    )
    actuals = np.array([panel.series(row)[-HORIZON:] for row in rows])
    return np.nanmean(np.abs(actuals - quantiles[..., MEDIAN].numpy()), axis=1)


def through_tune(task, rankers, knobs, storage):
    print("Through Tune")
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    options = {"metric": "loss", "mode": "min", "verbose": 0, "storage_path": storage}

    def search(row, trials=TRIALS):
        ray.tune.run(
            trainable,
            config={"series": row} | {name: ray.tune.choice(each) for name, each in knobs.items()},
            search_alg=OptunaSearch(seed=row),
            num_samples=trials,
            reuse_actors=True,
            max_concurrent_trials=1,
            **options,
        )

    def pick(ranker):
        searcher = raytai.AmortizedSearcher(task, model=MODEL, ranker=ranker)
        table = raytai.best_configs(raytai.tune.run(trainable, searcher=searcher, **options))
        assert table["runs"].sum() == len(task.panel)

    with contextlib.ExitStack() as stack:
        with apart("starting Ray, one model actor and a first trial"):
            trainable = stack.enter_context(raytai.ModelPool(MODEL, actors=1)).trainable(task)
            search(0, trials=1)
        rows = range(0, len(task.panel), 42)
        searched = np.mean([seconds(partial(search, row), time.perf_counter) for row in rows])
        show(f"OptunaSearch, {TRIALS} trials", searched)
        for name, ranker in rankers.items():
            spent = seconds(partial(pick, ranker), time.perf_counter)
            show(f"{name} ranker, one trial", spent / len(task.panel), OptunaSearch=searched)


def without_tune(task, rankers, knobs, pool):
    print("Without Tune")
    panel, history = task.panel, task.history()

    def on_pipeline(row, config):  # It has no transforms, so they cost this search nothing.
        return stock_errors(panel, [row], config["context_length"])[0]

    def on_runner(row, config):
        runs = Runs.of([config], row, 0, HORIZON)
        return score_windows(panel, runs.series, HORIZON, pool.run(panel, HORIZON, runs))["mae"][0]

    def search(error, row):
        def objective(trial):
            return error(row, {k: trial.suggest_categorical(k, each) for k, each in knobs.items()})

        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=row))
        study.optimize(objective, n_trials=TRIALS)

    searched = {}
    for name, error in (("the makers' pipeline", on_pipeline), ("raytai's runner", on_runner)):
        rows = range(0, len(panel), 14)
        searched[name] = np.mean([seconds(partial(search, error, row)) for row in rows])
        show(f"Optuna, {TRIALS} trials on {name}", searched[name])
    for name, ranker in rankers.items():
        run = partial(raytai.forecast, history, HORIZON, model=MODEL, budget=1, ranker=ranker)
        rank = partial(select, history, HORIZON, pool=pool, model=MODEL, ranker=ranker)
        ran, ranked = (np.median([seconds(work) for _ in range(3)]) for work in (run, rank))
        show(f"{name} ranker, pick and run", ran / len(panel), **searched)
        show(f"{name} ranker, features and ranking alone", ranked / len(panel))


def profiling(panel, pool):
    """On the published contexts, which are all that the makers' pipeline can vary."""
    mixed = np.geomspace(100, 2000, len(panel)).astype(int)
    for name, lengths in (("equal", 2000), ("mixed", np.random.default_rng(0).permutation(mixed))):
        task = raytai.Task(panel.take(last=lengths + HORIZON), HORIZON)
        began = time.process_time()
        profiled = profile(task, space="published", pool=pool, progress=False)
        ours = (time.process_time() - began) / len(panel)
        contexts = profiled.space.knobs["context_length"]
        print(f"Profiling {len(contexts)} contexts, {name} lengths: {profiled.model_runs:,} runs")

        def stock(order, size, task=task, contexts=contexts):
            for context in contexts:
                for start in range(0, len(order), size):
                    stock_errors(task.panel, order[start : start + size], context)

        orders = {"stock": np.arange(len(panel))}
        if name == "mixed":
            orders["stock sorted by length"] = np.argsort(task.panel.lengths)
        best = {}
        for label, order in orders.items():
            spent, size = min((seconds(partial(stock, order, size)), size) for size in BATCHES)
            best[label] = spent / len(panel)
            show(f"{label}, best in batches of {size}", best[label])
        show("raytai", ours, **best)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalog.csv")
    parts = ["tune", "plain", "profiling"]
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    args = parser.parse_args()

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    panels = [read_panel(args.data, f"{name}_hourly") for name in PANELS]
    series = [panel.series(row) for panel in panels for row in range(len(panel))]
    task = raytai.Task(raytai.Panel.from_arrays(series, freq="h"), HORIZON)
    print(f"{task}; {os.cpu_count()} cores, {torch.get_num_threads()} thread(s) in torch")
    with raytai.ModelPool(MODEL, actors=0) as pool, tempfile.TemporaryDirectory() as storage:
        with apart("loading the model twice, ours and the makers', and the pretrained ranker"):
            raytai.forecast(task.panel.take([0]), HORIZON, model=MODEL, budget=1)
            stock_errors(task.panel, [0], 2048)
        with apart("fitting the published ranker on two windows of 20 series"):
            published = fit_ranker(task.history(), HORIZON, pool=pool, max_series=20)
        rankers = {"published": published, "pretrained": pretrained(MODEL)}
        knobs = published.space.knobs
        print(f"{len(published.space)} configs: {knobs}")
        if "plain" in args.parts:
            without_tune(task, rankers, knobs, pool)
        if "profiling" in args.parts:
            profiling(task.panel, pool)
        if "tune" in args.parts:
            through_tune(task, rankers, knobs, storage)


if __name__ == "__main__":
    main()
