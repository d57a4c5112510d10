"""The methods that are compared. Each scores every window of a contest and counts its cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from raytai.data.metrics import observed_mean
from raytai.data.panel import Panel
from raytai.errors import ConfigError, DataError
from raytai.evaluation.contest import Contest, Cost, measure
from raytai.execution.runs import Runs
from raytai.forecasting import forecast
from raytai.models.spaces import Space
from raytai.progress import progress_bar
from raytai.ranking.features import series_features
from raytai.ranking.fitting import fit_ranker, own_space
from raytai.ranking.jobs import Job

Tables = Iterator[pd.DataFrame]
# From the histories before a cutoff to their quantiles, and the runs spent.
Predictor = Callable[[Panel], tuple[np.ndarray, int]]

PROFILED_WINDOWS = 2


def _scored(contest: Contest, predict: Predictor, label: str, once: Cost | None = None) -> Tables:
    """Score a method that is handed nothing past each cutoff. `once` was spent for all windows."""
    task, panel = contest.task, contest.task.panel
    with progress_bar(label, task.windows, show=contest.progress) as advance:
        for window, back in enumerate(task.backs):
            histories = panel.take(back=back)
            cost = Cost(*(spent / task.windows for spent in vars(once or Cost()).values()))
            with cost.timing():
                quantiles, runs = predict(histories)
            cost.runs += runs
            scores = measure(panel, np.arange(len(panel)), back, quantiles)
            yield contest.table(window, panel.ids, scores, cost)
            advance(1)


def _running(job: Job, horizon: int, pick: Callable[[Panel], np.ndarray | int]) -> Predictor:
    def predict(histories: Panel) -> tuple[np.ndarray, int]:
        runs = Runs.of(job.space, np.arange(len(histories)), pick(histories))
        return job.pool.run(histories, horizon, runs), len(runs)

    return predict


def _raytai(contest: Contest, *, single: bool) -> Tables:
    job = contest.job
    call = partial(
        forecast,
        horizon=contest.task.horizon,
        model=job.model,
        space=contest.space,
        pool=job.pool,
        progress=False,
    )

    def predict(histories: Panel) -> tuple[np.ndarray, int]:
        result = call(histories, ranker=contest.ranker, budget=1 if single else contest.budget)
        return result.quantiles, result.model_runs

    contest.warm_up(job.space)
    if not contest.trains():
        call(
            contest.snippet(), ranker=None if contest.ranker == "fit" else contest.ranker, budget=1
        )
    return _scored(contest, predict, "raytai, one run" if single else "raytai")


def _stock(contest: Contest) -> Tables:
    panel, horizon = contest.task.panel, contest.task.horizon
    job = Job.of(panel, horizon, contest.stock, None, contest.job.pool)
    model = job.pool.models[contest.stock]
    contest.warm_up(Space([job.space.default]))
    if not hasattr(model, "stock"):
        return _scored(contest, _running(job, horizon, lambda histories: 0), "Stock")
    model.stock(contest.snippet(), horizon)
    return _scored(contest, lambda past: (model.stock(past, horizon), len(past)), "Stock")


def _seasonal_naive(contest: Contest) -> Tables:
    horizon = contest.task.horizon
    job = Job.of(contest.task.panel, horizon, "seasonal-naive")
    return _scored(contest, _running(job, horizon, lambda histories: 0), "Seasonal naive")


def _published_ranker(contest: Contest) -> Tables:
    history, horizon = contest.task.history(), contest.task.horizon
    job = Job.of(history, horizon, contest.stock, "published", contest.job.pool)
    contest.warm_up(job.space)
    series_features(contest.snippet())  # Imports tsfresh.
    once = Cost()
    try:
        with once.timing():
            ranker = contest.fitted = fit_ranker(
                history,
                horizon,
                job.model,
                space="published",
                windows=min(PROFILED_WINDOWS, (int(history.lengths.max()) - 1) // horizon),
                max_series=len(history),
                pool=job.pool,
                progress=contest.progress,
            )
    except (ConfigError, DataError) as refusal:
        contest.notes.append(f"published-ranker ran its default config, unfitted. {refusal}")
        return _scored(contest, _running(job, horizon, lambda histories: 0), "Published ranker")
    once.runs = ranker.about["model_runs"]
    contest.notes.append(
        f"published-ranker's cost includes {once.runs:,} runs of profiling, which are paid once; "
        "after that it makes one run a forecast."
    )
    space = own_space(job.space, job.model)
    predict = _running(job, horizon, lambda past: ranker.scores(past, horizon, space).argmin(1))
    return _scored(contest, predict, "Published ranker", once)


def _optuna(contest: Contest) -> Tables:
    from raytai.evaluation.searching import search_windows

    return search_windows(contest)


def every_config(contest: Contest) -> np.ndarray:
    """Every config's scores on the searched series, (windows, series, configs, SCORES)."""
    windows = enumerate(contest.task.backs, start=1)
    label = f"Every config, window {{}} of {contest.task.windows}" * contest.progress
    return np.stack([contest.losses.all(back, label.format(number)) for number, back in windows])


def _hindsight(contest: Contest, *, fixed: bool) -> Tables:
    losses, scores = contest.losses, every_config(contest)
    errors = scores[..., 0]
    if fixed:  # A config must not win by failing where the others do badly.
        flat = errors.reshape(-1, errors.shape[-1])
        flat = flat[~np.isnan(flat).all(axis=1)]
        means = observed_mean(np.where(np.isnan(flat), np.nanmax(flat, 1)[:, None], flat), axis=0)
        errors = np.broadcast_to(means, errors.shape)
    picks = np.nan_to_num(errors, nan=np.inf).argmin(axis=-1)
    for window, back in enumerate(contest.task.backs):
        best = scores[window, np.arange(len(losses.panel)), picks[window]]
        yield contest.table(window, losses.panel.ids, best, losses.costs[back])


@dataclass(frozen=True)
class Method:
    """How to run a method, what it is in words, and whether it sees the window that is scored."""

    run: Callable[[Contest], Tables]
    about: str
    hindsight: bool = False


METHODS = {
    "raytai": Method(partial(_raytai, single=False), "raytai.forecast"),
    "raytai-1": Method(partial(_raytai, single=True), "raytai.forecast with budget=1"),
    "stock": Method(_stock, "The makers' pipeline on the whole history, or the default config"),
    "seasonal-naive": Method(_seasonal_naive, "Repeats the last season"),
    "published-ranker": Method(
        _published_ranker, "The paper's ranker and space, fitted on this data's earlier windows"
    ),
    "optuna": Method(_optuna, "20 trials for each forecast, on the window before its cutoff"),
    "best-fixed": Method(
        partial(_hindsight, fixed=True), "One config for all, chosen in hindsight", hindsight=True
    ),
    "hindsight": Method(
        partial(_hindsight, fixed=False), "Each window's best config, in hindsight", hindsight=True
    ),
}


def check_method(name: str) -> str:
    if name not in METHODS:
        raise ConfigError(f"Unknown method {name!r}; use one of {', '.join(METHODS)}.")
    return name


def run_method(name: str, contest: Contest) -> pd.DataFrame:
    """One method's results, a row for each series and window.

    Returns:
        `method`, `series` (its id), `window` (0 is the earliest), each metric, `coverage`, and the
        row's even share of its window's `runs`, `cpu_seconds` and `wall_seconds`. Loading is not
        timed. CPU time is NaN where actors did the work.
    """
    table = pd.concat(METHODS[check_method(name)].run(contest), ignore_index=True)
    table.insert(0, "method", name)
    return table if contest.in_process else table.assign(cpu_seconds=np.nan)
