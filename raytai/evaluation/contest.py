"""What every method in a comparison shares: the series, the windows, the model and the clock."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from raytai.data.metrics import METRICS, score_windows
from raytai.data.panel import Panel
from raytai.data.reading import read
from raytai.data.task import Task, check_count, check_horizon
from raytai.errors import ConfigError, DataError
from raytai.execution.pool import ModelPool
from raytai.execution.runs import Runs
from raytai.execution.worker import model_name
from raytai.forecasting import implied_model
from raytai.models.auto import AUTO, HEDGED, relative_price
from raytai.models.registry import Model
from raytai.models.spaces import Space, without
from raytai.ranking.jobs import Job
from raytai.ranking.profiling import distinct_runs
from raytai.ranking.ranker import Ranker
from raytai.ranking.selection import open_ranker

SCORES = (*METRICS, "coverage")
MAX_SERIES = 100
MAX_LONG_SERIES = 24  # For Chronos-2, where series pass LONG points.
LONG = 3000
# What trying every config may take by default, in points that Bolt-tiny reads. It is counted, not
# timed, so that the same call scores the same series on every machine.
SEARCH_POINTS = 25_000_000
MIN_SEARCHED = 4
_RUN_POINTS = 64  # A run's fixed cost.


@dataclass
class Cost:
    """Runs and seconds spent."""

    runs: float = 0.0
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        cpu, wall = time.process_time(), time.perf_counter()
        yield
        self.cpu_seconds += time.process_time() - cpu
        self.wall_seconds += time.perf_counter() - wall


class Contest:
    """The last windows of a seeded sample of series, for methods to compete on.

    `raytai.evaluate` describes the arguments.

    Attributes:
        task: The sampled series and their scored windows.
        job: The model's name, raytai's space for it, and the pool.
        stock: The name of the model that the stock and published rows run.
        fitted: The published ranker, once its method has run.
        notes: What a reader of the results should know.
    """

    def __init__(
        self,
        data: Any,
        horizon: int,
        *,
        model: Model | None = None,
        budget: int | None = None,
        ranker: Any = None,
        space: Space | str | None = None,
        pool: ModelPool | None = None,
        windows: int = 4,
        max_series: int | None = None,
        max_searched: int | None = None,
        seed: int = 0,
        progress: bool = True,
        **options: Any,
    ) -> None:
        horizon, windows = check_horizon(horizon), check_count("windows", windows)
        limits = {"budget": budget, "max_series": max_series, "max_searched": max_searched}
        for name, limit in limits.items():
            check_count(name, 1 if limit is None else limit)
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise ConfigError(f"seed must be a whole number of 0 or more, not {seed!r}.")
        self.budget, self.space, self.seed, self.progress = budget, space, int(seed), progress
        self.notes: list[str] = []
        self.fitted: Ranker | None = None
        self._max_searched = max_searched

        panel = self._scorable(read(data, **options), horizon, windows)
        self.ranker = open_ranker(ranker)
        self.job = Job.of(panel, horizon, implied_model(model, self.ranker, pool), space, pool)
        self.stock = HEDGED if self.job.model == AUTO else self.job.model
        heavy = self.stock == HEDGED and np.median(panel.lengths) > LONG
        size = max_series or (MAX_LONG_SERIES if heavy else MAX_SERIES)
        if size < len(panel):
            self.notes.append(f"Scored {size} of {len(panel):,} series, drawn with seed {seed}.")
        self.task = Task(panel.sample(size, seed=self.seed), horizon, windows=windows)

    @cached_property
    def searched(self) -> np.ndarray:
        """Positions of the series for the methods that try many configs on each."""
        panel = self.task.panel
        size = self._max_searched or max(MIN_SEARCHED, int(SEARCH_POINTS / self._search_points()))
        if size < len(panel):
            self.notes.append(
                f"The rows that search ran on {size} of the {len(panel)} scored series, to save "
                "time: compare their ratios, which are to stock on the same series."
            )
        return np.sort(np.random.default_rng(self.seed).permutation(len(panel))[:size])

    @cached_property
    def losses(self) -> "Losses":
        """The scores of raytai's configs on the searched series, shared by the methods."""
        self.warm_up(self.job.space)
        return Losses(self.task.panel.take(self.searched), self.task.horizon, self.job)

    @property
    def in_process(self) -> bool:
        """Whether the models run here, where their CPU time can be measured."""
        return not self.job.pool.actors

    def trains(self) -> bool:
        return hasattr(self.job.pool.models[self.stock], "fit")

    def snippet(self) -> Panel:
        """A little history, for untimed calls that load libraries and weights."""
        history = self.task.history()
        rows = np.argsort([-np.nanstd(history.series(row)) for row in range(len(history))])
        return history.take(rows[:2], last=self.task.horizon + 64)

    def warm_up(self, space: Space) -> None:
        """Load whatever these configs need. A model that trains has nothing to load."""
        if not self.trains():
            kinds = Space(without(config, "context_length", "transform") for config in space)
            firsts = [next(c for c in space if kind.items() <= c.items()) for kind in kinds]
            snippet = self.snippet()
            runs = Runs.of(firsts, np.arange(len(snippet))[:, None], np.arange(len(firsts)))
            self.job.pool.run(snippet, self.task.horizon, runs)

    def table(self, window: int, ids: pd.Index, scores: np.ndarray, cost: Cost) -> pd.DataFrame:
        """One window's rows, from (series, SCORES). Its cost is shared evenly among them."""
        shares = {name: spent / len(ids) for name, spent in vars(cost).items()}
        columns = {"series": ids, "window": window} | dict(zip(SCORES, scores.T, strict=True))
        return pd.DataFrame(columns | shares)

    def _scorable(self, panel: Panel, horizon: int, windows: int) -> Panel:
        """The series that leave a search a window of its own, and a history before that."""
        needed = (windows + 1) * horizon
        rows = np.flatnonzero(panel.lengths > needed)
        rows = rows[[np.isfinite(panel.series(row)[:-needed]).any() for row in rows.tolist()]]
        if not len(rows):
            raise DataError(
                f"Scoring {windows} window(s) of {horizon:,} steps needs a series with values "
                f"before its last {needed:,} points; the longest has {panel.lengths.max():,}. "
                "Shorten the horizon or score fewer windows."
            )
        if len(rows) == len(panel):
            return panel
        self.notes.append(
            f"Left out {len(panel) - len(rows):,} series with no values before their last "
            f"{needed:,} points."
        )
        return panel.take(rows)

    def _search_points(self) -> float:
        """What trying every config on every window of one series costs, on average."""
        space, history = self.job.space, self.task.history()
        runs = distinct_runs(space, history, np.arange(len(history)), np.zeros(len(history), int))
        contexts = np.array([config.get("context_length", np.inf) for config in space])
        names = (model_name(config, self.job.pool.models) for config in space)
        prices = np.array([relative_price(name) for name in names])
        seen = np.minimum(history.lengths[runs.series], contexts[runs.config])
        points = (seen + self.task.horizon + _RUN_POINTS) @ prices[runs.config]
        return float(points) * (self.task.windows + 1) / len(history)


def measure(panel: Panel, series: np.ndarray, back: int, forecasts: np.ndarray) -> np.ndarray:
    """(forecasts, SCORES)."""
    scores = score_windows(panel, series, back, forecasts)
    return np.column_stack([scores[name] for name in SCORES])


class Losses:
    """Configs' scores on windows of a panel. Each run is made once, when it is first asked for.

    Attributes:
        costs: What has been spent on each window, by the steps from its cutoff to the end.
    """

    def __init__(self, panel: Panel, horizon: int, job: Job) -> None:
        self.panel, self.horizon, self.job = panel, horizon, job
        self.costs: dict[int, Cost] = {}
        self._windows: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def get(self, back: int, series: Any, configs: Any, label: str = "") -> np.ndarray:
        """The SCORES of positions in the panel and the space, which are broadcast together."""
        if back not in self._windows:
            merged = self.job.space.merged(self.panel.take(back=back))
            blank = np.full((*merged.shape, len(SCORES)), np.nan)
            self._windows[back] = merged, np.zeros(merged.shape, dtype=bool), blank
            self.costs[back] = Cost()
        merged, known, scores = self._windows[back]
        configs = merged[series, configs]
        wanted = np.zeros_like(known)
        wanted[series, configs] = True
        rows, columns = np.nonzero(wanted & ~known)
        runs = Runs.of(self.job.space, rows, columns, back)
        if len(runs):
            with self.costs[back].timing():
                forecasts = self.job.pool.run(self.panel, self.horizon, runs, label=label)
            self.costs[back].runs += len(runs)
            scores[runs.series, runs.config] = measure(self.panel, runs.series, back, forecasts)
            known |= wanted
        return scores[series, configs]

    def all(self, back: int, label: str = "") -> np.ndarray:
        """(series, configs, SCORES)."""
        series, configs = np.ogrid[: len(self.panel), : len(self.job.space)]
        return self.get(back, series, configs, label)
