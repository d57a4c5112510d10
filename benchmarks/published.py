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
EARLIER, LATER = slice(-SCORED), slice(-SCORED, None)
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
            runs = Runs.of(space, series, config, task.backs[LATER][window])
            forecasts = pool.run(task.panel, task.horizon, replace(runs, fit_back=task.held_out))
            np.savez_compressed(path, medians=forecasts[..., MEDIAN].reshape(*series.shape, -1))
    return np.stack([profile.losses(name) for name in SCORES], axis=-1), np.load(path)["medians"]


def score(task, forecast):
    """(series, scored windows, SCORES) of `forecast(window, histories)`."""
    panel, backs = task.panel, task.backs[LATER]
    rows = np.arange(len(panel))
    made = (forecast(window, panel.take(back=back)) for window, back in enumerate(backs))
    return np.stack([measure(panel, rows, *pair) for pair in zip(backs, made, strict=True)], axis=1)


def rank(features, errors, space, windows, learned=slice(None)):
    """Expected ranks on the scored windows, by a ranker fitted on some series and windows."""
    losses = np.concatenate(errors[learned, windows])
    history, config = np.indices(losses.shape).reshape(2, -1)
    trials = pd.DataFrame({"history": history, "config": config, "loss": losses.ravel()})
    ranker = raytai.Ranker.fit(np.concatenate(features[learned, windows]), space, trials, {})
    return ranker.predict(np.concatenate(features[:, LATER]), space).reshape(errors[:, LATER].shape)


def cross_rank(features, errors, space, windows):
    """The same, each series by a ranker that never saw it."""
    folds = np.random.default_rng(0).permutation(len(errors)) % FOLDS
    ranks = [rank(features, errors, space, windows, folds != fold) for fold in np.unique(folds)]
    return np.stack(ranks)[folds, np.arange(len(errors))]


def choose(task, space, scores, medians):
    """The scores of each way to choose among the published configs."""
    errors = scores[..., MAE]
    series, window = np.ogrid[: len(task.panel), :SCORED]
    features = np.stack([series_features(task.panel.take(back=back)) for back in task.backs], 1)
    previous = np.concatenate(errors[:, -SCORED - 1 : -1])
    studies = np.arange(len(previous))
    searched = search(Knobs(raytai.Space(space)), studies.tolist(), lambda c: previous[studies, c])
    so_far = np.nancumsum(errors, axis=1)[:, -SCORED - 1 : -1]
    honest = {
        "fixed, on earlier windows": np.nanmean(errors[:, EARLIER], axis=(0, 1)),
        "ranker": cross_rank(features, errors, space, EARLIER),
        "ranker, fitted on all series": rank(features, errors, space, EARLIER),
        "each series' best so far": so_far,
    }
    hindsight = {
        "ranker, fitted on the same days*": cross_rank(features, errors, space, LATER),
        "best of the space*": np.nanmean(errors[:, LATER], axis=(0, 1)),
        "each window's best*": np.nan_to_num(errors[:, LATER], nan=np.inf),
    }
    picks = {"default config": 0, f"Optuna, {TRIALS} trials": searched.reshape(-1, SCORED)}
    picks |= {name: losses.argmin(axis=-1) for name, losses in (honest | hindsight).items()}
    rows = {name: scores[:, LATER][series, window, pick] for name, pick in picks.items()}
    for name, losses in honest.items():
        top = losses.argsort(axis=-1, kind="stable")[..., :3]
        blend = medians[series[..., None], window[..., None], top].mean(axis=2)
        rows[f"{name}, top three"] = score_medians(task, blend)
    return rows


def score_medians(task, medians):
    scores = score(task, lambda window, _: medians[:, window, :, None].repeat(len(QUANTILES), 2))
    scores[..., [SCORES.index("sql"), SCORES.index("coverage")]] = np.nan
    return scores


def experiment(panel, horizon, model, folder):
    """A row for each method, series and scored window."""
    task, space, contexts = plan(panel, horizon, model)
    # The paper fixes Moirai's context and lets it choose its patch size; PatchTST's is fixed too.
    stock = hasattr(model, "stock")
    grid = [] if stock else raytai.Space.grid(context_length=contexts, patch_size=FIXED_PATCHES)
    every = raytai.Space([*space, *grid])
    scores, medians = collect(task, every, model, folder)
    fixed = [scores[:, LATER, every.index(config)] for config in grid] or [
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
    panels = by_panel(scores, reference=REFERENCE).groupby("panel", sort=False)
    tables = {name: table.droplevel("panel") for name, table in panels}
    if len(tables) > 1:
        tables["Geometric means"] = summarise(scores, reference=REFERENCE)
    for name, table in tables.items():
        table = table.assign(sql_ratio=table["sql_ratio"].where(table["coverage"].notna()))
        table = table[["mae", "mase", "smape", "coverage", *ratios]].rename_axis(None)
        print(f"\n{name}; ratios are to {REFERENCE}\n{table.round(3).to_string(na_rep='-')}")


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
