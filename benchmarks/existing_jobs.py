"""How much a memory of 25 searches shortens the next one, on two jobs that are not raytai's.

    pip install syne-tune
    python benchmarks/existing_jobs.py DATA_FOLDER [--plot docs/regret.png]

A trial forecasts the window before the last four, and its MASE there is the tuned metric. "Later"
is a config's MASE on those four, refitted at each. Searchers are called as Tune calls them, but
in this process, one trial at a time. Beside the true memory there is an empty one, one with each
search's losses shuffled, and one with their order reversed, so that the worst trial looks best.
"""

import argparse
import runpy
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from matplotlib.figure import Figure
from ray.tune.search.optuna import OptunaSearch
from transfer_baselines import transfer_baselines

import raytai
from raytai.data.catalog import read_catalog, read_panel
from raytai.data.metrics import naive_scale, observed_mean
from raytai.models.spaces import config_key

HERE = Path(__file__).parent
JOBS = {"ridge": HERE / "ridge_job.py", "lightgbm": HERE.parent / "searchers/tune_lightgbm.py"}
PANELS = ["aus_retail_monthly", "nn5_daily", "nyc_flights_hourly", "uci_electricity_35d_hourly"]
PAST_SEARCHES, TRIALS, TRANSFER_TRIALS, LATER_WINDOWS = 25, 20, 10, 4


class Objective:
    """A job's error on one series."""

    def __init__(self, forecast, series, horizon):
        self.forecast, self.values, self.horizon = forecast, series.series(0), horizon
        self.known = series.take(back=LATER_WINDOWS * horizon)
        self._losses = {}

    def __call__(self, config, window=0):
        key = config_key(config), window
        if key not in self._losses:
            cutoff = len(self.values) - (LATER_WINDOWS + 1 - window) * self.horizon
            history, actuals = self.values[:cutoff], self.values[cutoff:][: self.horizon]
            predicted = self.forecast(history, self.horizon, self.known.season, config)
            error = observed_mean(np.abs(actuals - predicted))
            self._losses[key] = float(error / naive_scale(history, self.known.season))
        return self._losses[key]

    def later(self, config):
        return observed_mean(np.array([self(config, 1 + each) for each in range(LATER_WINDOWS)]))


def search(searcher, space, objective):
    """The configs that a searcher tries, in order."""
    searcher.set_search_properties("mase", "min", space)
    configs = []
    for trial in map(str, range(TRIALS)):
        configs.append(searcher.suggest(trial))
        searcher.on_trial_complete(trial, {"mase": objective(configs[-1])})
    return configs


def remember(folder, space, objective, configs, losses):
    """Add a finished search to a memory. A folder of its own spares it learning from the rest."""
    with tempfile.TemporaryDirectory() as own:
        searcher = raytai.AmortizedSearcher(objective.known, memory=own, points_to_evaluate=configs)
        left = iter(losses)
        search(searcher, space, lambda config: next(left))
        shutil.copytree(own, folder, dirs_exist_ok=True)


def objectives(job, folder, name, count):
    """The past series and the new ones: a seeded draw of those that can be fitted and scored."""
    panel, horizon = read_panel(folder, name), int(read_catalog(folder).loc[name, "horizon"])
    windows = panel.matrix((LATER_WINDOWS + 1) * horizon).reshape(len(panel), -1, horizon)
    scorable = np.isfinite(windows).any(axis=2).all(axis=1) & (np.nanstd(windows[:, 0], axis=1) > 0)
    scorable &= panel.lengths >= windows[0].size + 3 * panel.season
    rows = np.random.default_rng(0).permutation(np.flatnonzero(scorable))[: PAST_SEARCHES + count]
    drawn = [Objective(job["forecast"], panel.take([row]), horizon) for row in rows]
    return drawn[:PAST_SEARCHES], drawn[PAST_SEARCHES:]


def compare(job, past, new, scratch):
    """Yield a row for each new series, method and trial."""
    space, rng, history = job["SPACE"], np.random.default_rng(0), []
    for seed, objective in enumerate(past):
        configs = search(OptunaSearch(seed=seed), space, objective)
        losses = [objective(config) for config in configs]
        history.append((configs, losses))
        told = {
            "raytai": losses,
            "raytai, shuffled": rng.permutation(losses),
            "raytai, reversed": np.sort(losses)[::-1][np.argsort(np.argsort(losses))],
        }
        for memory, values in told.items():
            remember(scratch / memory, space, objective, configs, values)
    (scratch / "raytai, empty").mkdir()
    for memory in scratch.iterdir():  # The first job to open a memory packs its files.
        raytai.AmortizedSearcher(new[0].known, memory=memory).set_search_properties(
            "mase", "min", space
        )
    baselines = transfer_baselines(space, history)

    for seed, objective in enumerate(new, PAST_SEARCHES):
        tried = {"TPE": search(OptunaSearch(seed=seed), space, objective)}
        tried |= {name: picks(TRANSFER_TRIALS) for name, picks in baselines.items()}
        for memory in sorted(scratch.iterdir()):
            with tempfile.TemporaryDirectory() as copy:  # No new series learns from another.
                shutil.copytree(memory, copy, dirs_exist_ok=True)
                searcher = raytai.AmortizedSearcher(objective.known, memory=copy, seed=seed)
                tried[memory.name] = search(searcher, space, objective)
        for method, configs in tried.items():
            for count in range(1, len(configs) + 1):
                best = min(configs[:count], key=objective)
                later = objective.later(best) if count in (1, 10, TRIALS) else np.nan
                row = {"series": seed, "method": method, "trials": count}
                yield row | {"tuned": objective(best), "later": later}


def over_tpe(table, error):
    """A (job, panel, series) by (method, trials) table, and TPE's best of 20 in its shape."""
    wide = table.pivot(index=["job", "panel", "series"], columns=["method", "trials"], values=error)
    return wide.dropna(axis=1, how="all"), wide["TPE", TRIALS]


def ratios(errors, reference):
    """Each column's panel means over the reference's, then their geometric mean over panels."""
    panels = ["job", "panel"]
    each = errors.groupby(panels).mean().div(reference.groupby(panels).mean(), axis=0)
    return each, np.exp(np.log(each).mean())


def report(table):
    rng = np.random.default_rng(0)
    for error, counts in (("tuned", [1, 5, 10, TRIALS]), ("later", [1, 10, TRIALS])):
        errors, reference = over_tpe(table, error)
        errors = errors.loc[:, errors.columns.isin(counts, level="trials")].sort_index(axis=1)
        each, overall = ratios(errors, reference)
        groups = list(errors.groupby(["job", "panel"]).indices.values())
        draws = (np.concatenate([rng.choice(g, len(g)) for g in groups]) for _ in range(300))
        again = pd.DataFrame([ratios(errors.iloc[d], reference.iloc[d])[1] for d in draws])
        summary = {"all": overall, "2.5%": again.quantile(0.025), "97.5%": again.quantile(0.975)}
        summary["median series"] = errors.div(reference, axis=0).median()
        summary |= {f"{job} {panel.split('_')[0]}": row for (job, panel), row in each.iterrows()}
        print(f"\n{error} MASE of the best trial so far, over that of TPE's best of {TRIALS}")
        print(pd.DataFrame(summary).to_string(float_format="{:.3f}".format))


def plot(table, path):
    errors, _ = over_tpe(table, "tuned")
    each, _ = ratios(errors, errors.min(axis=1))
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    jobs = each.groupby("job")
    for axes, (job, rows) in zip(
        figure.subplots(1, len(jobs), squeeze=False)[0], jobs, strict=True
    ):
        regret = 100 * (np.exp(np.log(rows).mean()) - 1)
        for method in sorted(regret.index.unique("method")):
            style = {"raytai": "-", "TPE": "-"}.get(method, "--")
            axes.plot(regret[method], style, label=method, linewidth=2.2 if style == "-" else 1.2)
        axes.set(title=job, xlabel="Trials", xticks=[1, 5, 10, 15, 20], yscale="log")
        axes.set_yticks([5, 10, 20, 50, 100], ["5%", "10%", "20%", "50%", "100%"])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Regret: error above any method's best")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalog.csv")
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=JOBS)
    parser.add_argument("--panels", nargs="+", default=PANELS)
    parser.add_argument("--series", type=int, default=20, help="new series in each panel")
    parser.add_argument("--table", type=Path, help="a CSV file for every trial's errors")
    parser.add_argument("--plot", type=Path, help="an image file for regret against trials")
    args = parser.parse_args()

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    rows = []
    for name in args.jobs:
        job = runpy.run_path(str(JOBS[name]))
        for panel in args.panels:
            past, new = objectives(job, args.data, panel, args.series)
            with tempfile.TemporaryDirectory() as scratch:
                found = compare(job, past, new, Path(scratch))
                rows += [{"job": name, "panel": panel, **row} for row in found]
            print(f"{name}, {panel}: {len(new)} series, at {time.process_time():.0f} CPU s")
    table = pd.DataFrame(rows)
    if args.table:
        table.to_csv(args.table, index=False)
    report(table)
    if args.plot:
        plot(table, args.plot)


if __name__ == "__main__":
    main()
