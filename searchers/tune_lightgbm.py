"""An ordinary Tune job, LightGBM on lags, whose searches get shorter as its memory grows.

python searchers/tune_lightgbm.py sales.csv --horizon 14 --memory tuning-memory
"""

import argparse

import lightgbm
import numpy as np
import ray.tune
from numpy.lib.stride_tricks import sliding_window_view

import raytai

SPACE = {
    "lags": ray.tune.lograndint(1, 31),
    "rows": ray.tune.lograndint(50, 801),
    "difference": ray.tune.choice(["none", "step", "season"]),
    "trees": {
        "objective": ray.tune.choice(["l2", "l1"]),
        "learning_rate": ray.tune.loguniform(0.02, 0.5),
        "num_leaves": ray.tune.lograndint(2, 33),
        "min_data_in_leaf": ray.tune.lograndint(2, 41),
        "num_iterations": ray.tune.qrandint(10, 60, 10),
    },
}
FIXED = {"max_bin": 31, "num_threads": 1, "force_col_wise": True, "verbose": -1}


def forecast(history: np.ndarray, horizon: int, season: int, config: dict) -> np.ndarray:
    """Fit on the last rows of `history`, then feed each step's forecast into the next."""
    lag = {"none": 0, "step": 1, "season": season}[config["difference"]]
    seen = np.flatnonzero(~np.isnan(history))
    levels = np.interp(np.arange(len(history)), seen, history[seen])
    target = levels[lag:] - levels[:-lag] if lag else levels
    lags = min(config["lags"], len(target) // 2)
    table = sliding_window_view(target, lags + 1)[-config["rows"] :]
    phases = np.arange(-len(table), 0) % season
    rows = lightgbm.Dataset(np.column_stack([table[:, :-1], phases]), table[:, -1].copy())
    model = lightgbm.train(config["trees"] | FIXED, rows)
    recent, path = list(target[-lags:]), list(levels[-season:])
    for step in range(horizon):
        recent.append(model.predict([[*recent[-lags:], step % season]], num_threads=1)[0])
        path.append(recent[-1] + (path[-lag] if lag else 0))
    return np.array(path[-horizon:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", help="a file of series; the bundled sample if left out")
    parser.add_argument("--horizon", type=int, default=24)
    parser.add_argument("--series", type=int, default=3, help="how many series to tune")
    parser.add_argument("--trials", type=int, default=10, help="trials for each series")
    parser.add_argument("--memory", default="tuning-memory", help="a folder or URI")
    args = parser.parse_args()

    panel = raytai.read(args.data) if args.data else raytai.sample()
    task = raytai.Task(panel.sample(args.series), args.horizon)
    horizon, season = task.horizon, panel.season

    def train(config: dict, values: np.ndarray) -> dict:
        predicted = forecast(values[:-horizon], horizon, season, config)
        return {"mae": float(np.nanmean(np.abs(values[-horizon:] - predicted)))}

    for row, name in enumerate(task.panel.ids):
        if np.isfinite(task.panel.series(row)[:-horizon]).sum() < 2 * season + 2:
            print(f"{name}: left out, since it has too little history to learn from")
            continue
        results = raytai.tune.run(
            ray.tune.with_parameters(train, values=task.panel.series(row)),
            searcher=raytai.AmortizedSearcher(task.panel.take([row]), memory=args.memory),
            config=SPACE,
            metric="mae",
            mode="min",
            num_samples=args.trials,
            reuse_actors=True,
            verbose=0,
        )
        print(f"{name}: MAE {results.best_result['mae']:.4g} with {results.best_config}")


if __name__ == "__main__":
    main()
