"""The baseline that raytai replaces: an Optuna study for each series and window."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real

import numpy as np
import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from raytai.evaluation.contest import Contest, Cost, measure
from raytai.execution.runs import Runs
from raytai.models.spaces import Space
from raytai.progress import progress_bar

TRIALS = 20
# Studies are timed one at a time until this many are done, or the fewest have taken this long.
MOST_TIMED, FEWEST_TIMED, TIMED_SECONDS = 12, 3, 10.0


class Knobs:
    """A space as Optuna sees it: numbers keep their order, and the rest are categories."""

    def __init__(self, space: Space) -> None:
        self.distributions: dict[str, BaseDistribution] = {}
        codes, ordered = [], []
        for knob in space.knobs:
            values = list(dict.fromkeys(config.get(knob) for config in space))
            ordered.append(all(isinstance(value, Real) for value in values))
            if ordered[-1]:
                values = sorted(space.knobs[knob])
                self.distributions[knob] = IntDistribution(0, len(values) - 1)
            else:
                self.distributions[knob] = CategoricalDistribution(range(len(values)))
            codes.append([values.index(config.get(knob)) for config in space])
        self._codes = np.array(codes, dtype=int).reshape(len(codes), len(space)).T
        self._ordered = np.array(ordered, dtype=bool)

    def nearest(self, params: dict[str, int]) -> int:
        """A space need not hold every combination. Numbers give way before categories do."""
        gaps = np.abs(self._codes - np.array([params[knob] for knob in self.distributions]))
        return int(np.where(self._ordered, gaps, len(gaps) * (gaps > 0)).sum(axis=1).argmin())


def search(
    knobs: Knobs, seeds: list[int], objective: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Run a study for each seed, in step, and return each one's best config.

    `objective` maps a config for each study to their losses. A study with no loss at all returns
    the default config.
    """
    with _quiet():
        samplers = (optuna.samplers.TPESampler(seed=seed) for seed in seeds)
        studies = [optuna.create_study(sampler=sampler) for sampler in samplers]
        best, lowest = np.zeros(len(seeds), dtype=int), np.full(len(seeds), np.inf)
        for _ in range(TRIALS):
            trials = [study.ask(knobs.distributions) for study in studies]
            configs = np.array([knobs.nearest(trial.params) for trial in trials])
            losses = np.where(np.isnan(losses := objective(configs)), np.inf, losses)
            for study, trial, loss in zip(studies, trials, losses, strict=True):
                study.tell(trial, float(loss))
            best, lowest = np.where(losses < lowest, configs, best), np.minimum(losses, lowest)
    return best


def search_windows(contest: Contest) -> Iterator[pd.DataFrame]:
    """Optuna's accuracy from studies that share batches, and its time from some that do not."""
    task, losses, knobs = contest.task, contest.losses, Knobs(contest.job.space)
    rows = np.arange(len(losses.panel))
    seeds = np.random.default_rng(contest.seed).integers(2**31, size=(task.windows, len(rows)))
    scores = []
    with progress_bar("Optuna", task.windows * TRIALS, show=contest.progress) as advance:

        def objective(back: int, configs: np.ndarray) -> np.ndarray:
            advance(1)
            return losses.get(back + task.horizon, rows, configs)[:, 0]

        for window, back in enumerate(task.backs):
            best = search(knobs, seeds[window].tolist(), partial(objective, back))
            scores.append(losses.get(back, rows, best))

    scored = np.argwhere(np.isfinite(np.stack(scores)[..., 0]))
    spent, timed = Cost(), 0
    with progress_bar("Timing Optuna", MOST_TIMED, show=contest.progress) as advance:
        for window, row in np.random.default_rng(contest.seed).permutation(scored)[:MOST_TIMED]:
            with spent.timing():
                _search_alone(contest, knobs, row, task.backs[window], int(seeds[window, row]))
            timed += 1
            advance(1)
            if timed >= FEWEST_TIMED and spent.wall_seconds > TIMED_SECONDS:
                break
    contest.notes.append(
        f"optuna's time is the mean of {timed} studies run as usual, one trial after another."
    )
    scale = len(rows) / max(timed, 1)
    cost = Cost((TRIALS + 1) * len(rows), scale * spent.cpu_seconds, scale * spent.wall_seconds)
    for window, best in enumerate(scores):
        yield contest.table(window, losses.panel.ids, best, cost)


def _search_alone(contest: Contest, knobs: Knobs, row: int, back: int, seed: int) -> None:
    """One study and its forecast, with no batch and no stored result to help."""
    job, horizon = contest.job, contest.task.horizon
    history = contest.losses.panel.take([row], back=back)

    def objective(configs: np.ndarray) -> np.ndarray:
        runs = Runs.of(job.space, 0, configs, horizon)
        return measure(history, runs.series, horizon, job.pool.run(history, horizon, runs))[:, 0]

    job.pool.run(history, horizon, Runs.of(job.space, 0, search(knobs, [seed], objective)))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # It announces every study.
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
