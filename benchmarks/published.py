"""The experiment of "Tune-as-Inference" (Gupta, Sahoo, Singh and Pudi), on Moirai or PatchTST.

    python benchmarks/published.py DATA --model patchtst --folder profiles

DATA is the folder that holds catalog.csv, or one file of daily or finer series. The same command
resumes from --folder. Rows marked * use the scored windows, as no forecaster can.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import raytai
from raytai.data.catalog import read_panel
from raytai.data.frequencies import step_seconds
from raytai.data.metrics import MEDIAN, QUANTILES
from raytai.evaluation.contest import SCORES, measure
from raytai.evaluation.searching import TRIALS, Knobs, search
from raytai.evaluation.summary import by_panel, summarise
from raytai.execution.runs import Runs
from raytai.models.registry import get_forecaster
from raytai.models.running import run
from raytai.ranking.features import series_features

PANELS = ("uber_pickups_hourly", "uci_electricity_hourly", "uci_electricity_35d_hourly")
SERIES = 100
SCORED = 4  # The last windows. Up to twelve before them are for choosing.
FOLDS = 5  # The paper's 80/20 split of the series, rotated until each has been tested.
FIXED_DAYS = (7, 15, 30, 45, 60)
FIXED_PATCHES = (16, 32, 128)
MAE = SCORES.index("mae")
REFERENCE = "best fixed*"


def plan(panel, horizon, model):
    """The task, the published space, and the paper's fixed contexts, as far as they fit."""
    windows = int(np.clip(panel.lengths.max() // (4 * horizon), SCORED + 1, 16))
    task = raytai.Task(panel.sample(SERIES), horizon, windows=windows, metric="mae")
    room = task.history().lengths.max() - horizon
    contexts = [round(days * 86_400 / step_seconds(panel.freq)) for days in FIXED_DAYS]
    if len(panel) < 2 or not 7 <= contexts[0] <= room:
        raise raytai.DataError(
            f"The experiment needs two or more series, daily or finer, with a week before their "
            f"last {windows + 1} windows; give such series, or a shorter --horizon."
        )
    space = [c for c in model.published_space(panel.freq, horizon) if c["context_length"] <= room]
    return task, space, [context for context in contexts if context <= room]


def collect(task, space, model, folder):
    """Scores, (series, windows, configs, SCORES), and the scored windows' medians."""
    with raytai.ModelPool(model, actors=0) as pool:
        profile = raytai.profile(task, space=space, folder=folder, pool=pool)
        path = folder / "medians.npz"
        if not path.exists():
            series, window, config = np.indices((len(task.panel), SCORED, len(space)))
            runs = Runs.of(space, series, config, task.backs[-SCORED:][window])
            forecasts = pool.run(task.panel, task.horizon, replace(runs, fit_back=task.held_out))
            np.savez_compressed(path, medians=forecasts[..., MEDIAN].reshape(*series.shape, -1))
    return np.stack([profile.losses(name) for name in SCORES], axis=-1), np.load(path)["medians"]


def score(task, forecast):
    """(series, scored windows, SCORES) of `forecast(window, histories)`."""
    panel, backs = task.panel, task.backs[-SCORED:]
    rows = np.arange(len(panel))
    made = (forecast(window, panel.take(back=back)) for window, back in enumerate(backs))
    return np.stack([measure(panel, rows, *pair) for pair in zip(backs, made, strict=True)], axis=1)


def cross_rank(features, errors, space, windows):
    """Each scored window's configs, best first, by a ranker fitted on `windows` of other series."""
    folds = np.random.default_rng(0).permutation(len(errors)) % FOLDS
    order = np.empty((len(errors), SCORED, len(space)), dtype=int)
    for fold in np.unique(folds):
        tested = folds == fold
        losses = np.concatenate(errors[~tested, windows])
        history, config = np.indices(losses.shape).reshape(2, -1)
        trials = pd.DataFrame({"history": history, "config": config, "loss": losses.ravel()})
        ranker = raytai.Ranker.fit(np.concatenate(features[~tested, windows]), space, trials, {})
        ranks = ranker.predict(np.concatenate(features[tested, -SCORED:]), space)
        order[tested] = ranks.argsort(axis=1, kind="stable").reshape(-1, SCORED, len(space))
    return order


def choose(task, space, scores, medians):
    """The scores of each way to choose among the published configs."""
    errors, earlier, scored = scores[..., MAE], slice(-SCORED), slice(-SCORED, None)
    series, window = np.ogrid[: len(task.panel), :SCORED]
    features = np.stack([series_features(task.panel.take(back=back)) for back in task.backs], 1)
    order = cross_rank(features, errors, space, earlier)
    previous = np.concatenate(errors[:, -SCORED - 1 : -1])
    studies = np.arange(len(previous))
    searched = search(Knobs(raytai.Space(space)), studies.tolist(), lambda c: previous[studies, c])
    picks = {
        "default config": 0,
        "fixed, on earlier windows": np.nanmean(errors[:, earlier], axis=(0, 1)).argmin(),
        f"Optuna, {TRIALS} trials": searched.reshape(-1, SCORED),
        "ranker": order[..., 0],
        "ranker, on the same days*": cross_rank(features, errors, space, scored)[..., 0],
        "best of the space*": np.nanmean(errors[:, scored], axis=(0, 1)).argmin(),
        "each window's best*": np.nan_to_num(errors[:, scored], nan=np.inf).argmin(axis=-1),
    }
    rows = {name: scores[:, scored][series, window, pick] for name, pick in picks.items()}
    blend = medians[series[..., None], window[..., None], order[..., :3]].mean(axis=2)
    top = score(task, lambda window, _: blend[:, window, :, None].repeat(len(QUANTILES), axis=2))
    top[..., [SCORES.index("sql"), SCORES.index("coverage")]] = np.nan  # Only medians are kept.
    return rows | {"ranker, mean of top three": top}


def experiment(panel, horizon, model, folder):
    """A row for each method, series and scored window."""
    task, space, contexts = plan(panel, horizon, model)
    # The paper fixes Moirai's context and lets it choose its patch size; PatchTST's is fixed too.
    stock = hasattr(model, "stock")
    grid = [] if stock else raytai.Space.grid(context_length=contexts, patch_size=FIXED_PATCHES)
    every = raytai.Space([*space, *grid])
    scores, medians = collect(task, every, model, folder)
    fixed = [scores[:, -SCORED:, every.index(config)] for config in grid] or [
        score(task, lambda _, past, context=context: model.stock(past, horizon, context))
        for context in contexts
    ]
    naive = get_forecaster("seasonal-naive")
    rows = {
        "seasonal naive": score(task, lambda _, past: run(naive, past, horizon, {})),
        REFERENCE: min(fixed, key=lambda each: np.nanmean(each[..., MAE])),
        **choose(task, space, scores[:, :, : len(space)], medians),
    }
    index = pd.MultiIndex.from_product(
        [rows, range(len(task.panel)), range(SCORED)], names=["method", "series", "window"]
    )
    values = np.reshape(list(rows.values()), (-1, len(SCORES)))
    return pd.DataFrame(values, index, SCORES).reset_index()


def report(scores):
    scores = scores.assign(runs=np.nan, cpu_seconds=np.nan, wall_seconds=np.nan)
    ratios = ["mae_ratio", "mae_low", "mae_high", "mase_ratio", "smape_ratio", "sql_ratio"]
    for name, table in by_panel(scores, reference=REFERENCE).groupby("panel", sort=False):
        columns = ["mae", "mase", "smape", "coverage", *ratios]
        print(f"\n{name}\n{table.droplevel('panel')[columns].round(3).to_string()}")
    overall = summarise(scores, reference=REFERENCE)[[*ratios, "mae_worst"]]
    print(f"\nGeometric means of the ratios to {REFERENCE}\n{overall.round(3).to_string()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalog.csv, or a file")
    parser.add_argument("--model", default="moirai", help="moirai, patchtst, or a Moirai's folder")
    parser.add_argument("--horizon", type=int, default=24)
    parser.add_argument("--folder", type=Path, default="profiles", help="keeps the profiles")
    args = parser.parse_args()

    try:
        model = get_forecaster(args.model)
        if not hasattr(model, "published_space"):
            parser.error(f"{model.name} is not in the paper; use `raytai evaluate` for it.")
        if args.data.is_dir():
            panels = {name: read_panel(args.data, name) for name in PANELS}
        else:
            panels = {args.data.stem: raytai.read(args.data)}
        folder = args.folder / Path(model.name).name
        tables = [
            experiment(panel, args.horizon, model, folder / name).assign(panel=name)
            for name, panel in panels.items()
        ]
    except raytai.RaytaiError as error:
        parser.exit(1, f"{error}\n")
    report(pd.concat(tables))


if __name__ == "__main__":
    main()
