"""The search of a panel: each series' top pick, its baselines, then further trials in rounds."""

import hashlib
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from raytai.data.task import Task, check_count
from raytai.errors import ConfigError
from raytai.execution.pool import ModelPool
from raytai.execution.trainable import series_id
from raytai.models.registry import Model, get_forecaster, listed
from raytai.models.spaces import Config, Space, config_key
from raytai.ranking.encoding import encode, learn_encoding
from raytai.ranking.fitting import own_space
from raytai.ranking.selection import open_ranker, select
from raytai.search.domains import Domains, Number, describe
from raytai.search.tpe import Tpe

logger = logging.getLogger(__name__)

RANKED_TRIALS = 3  # A series' first trials follow its ranking; TPE then has results to learn from.
RESERVED = ("series", "model", "baseline")


class PanelSearch:
    """Hands out a panel's trials. It keeps ids and rankings, but no values of any series.

    The arguments are those of `AmortizedSearcher`.
    """

    def __init__(
        self,
        task: Task,
        *,
        model: Model | None,
        pool: ModelPool | None,
        baselines: Sequence[Model] | Model,
        trials_per_series: int,
        ranker: Any,
        points: Sequence[Config],
        seed: int | None,
        **choosing: Any,
    ) -> None:
        check_count("trials_per_series", trials_per_series)
        pool, self._model, names = _find_models(pool, model, listed(baselines))
        freq, horizon = task.panel.freq, task.horizon
        self._baselines = [
            {**pool.models[name].space(freq, horizon).default, "model": name, "baseline": True}
            for name in names
        ]
        self._ids = [series_id(label) for label in task.panel.ids]
        self._task = _identify(task)
        self._seed = seed
        ranker = open_ranker(ranker)
        _warn_of_hindsight(ranker, task)
        choosing |= {"pool": pool, "model": self._model, "ranker": ranker, "metric": task.metric}
        selection = select(task.history(), horizon, **choosing)
        self._space, self._scores = own_space(selection.space, self._model), selection.scores
        _check_knobs(self._space)
        if not selection.basis and len(self._space) > 1:
            logger.warning(
                "No pretrained ranker covers this space of %s, so each series starts from the "
                "default config; pass ranker='fit' or budget=8 to choose from earlier windows.",
                self._model,
            )
        self._points, self._ranges = _as_points(self._space)
        self._given = list(dict.fromkeys(_position(point, self._space) for point in points))
        if len(self._given) > trials_per_series:
            raise ConfigError(
                f"Every series runs the {len(self._given)} points_to_evaluate first; raise "
                f"trials_per_series to at least {len(self._given)}."
            )

        distinct = np.isfinite(self._scores)
        distinct[:, self._given] = True
        self._quotas = np.minimum(distinct.sum(axis=1), trials_per_series)
        self._rounds = int(self._quotas.max())
        self.size = int(self._quotas.sum()) + len(self._ids) * len(self._baselines)
        job = [*self._task, self._model, names, trials_per_series]
        self.job = hashlib.sha256(config_key({"job": [*job, *self._space]}).encode()).hexdigest()

        self._slot = 0
        self._running: dict[str, tuple[int, int]] = {}
        # Each series' tried configs and their losses, for series that get several trials.
        self._tried: dict[int, dict[int, float | None]] = {}

    @property
    def n_series(self) -> int:
        return len(self._ids)

    def check(self, pool: ModelPool, task: Task) -> None:
        """Refuse a trainable that scores another task, or whose pool lacks a model."""
        _check_pool(pool, [self._model, *(baseline["model"] for baseline in self._baselines)])
        if _identify(task) != self._task:
            raise ConfigError(
                "The searcher and the trainable were made for different tasks, so a pick could "
                "rest on the very values that score it; give both the same Task."
            )

    def prepare(self, space: Config, metric: str, mode: str) -> None:
        """Take Tune's config, which may add constants to every trial but no knobs."""
        if Domains(describe(space)).knobs:
            raise ConfigError(
                "A task's knobs come from the model, so Tune's config may hold only constants; "
                "pass the searcher space=raytai.Space.grid(...) instead."
            )

    def suggest(self, trial_id: str) -> Config | None:
        """The next trial's config, or None when all have been handed out."""
        width = 1 + len(self._baselines)
        first_round = self.n_series * width
        while self._slot < first_round + self.n_series * (self._rounds - 1):
            slot, self._slot = self._slot, self._slot + 1
            if slot < first_round:
                row, column = divmod(slot, width)
                if column:
                    return {"series": self._ids[row], **self._baselines[column - 1]}
            else:
                row = (slot - first_round) % self.n_series
            if len(self._tried.get(row, ())) < self._quotas[row]:
                index = self._choose(row)
                if self._quotas[row] > 1:
                    self._tried.setdefault(row, {})[index] = None
                    self._running[trial_id] = (row, index)
                return {"series": self._ids[row], "model": self._model, **self._space[index]}
        return None

    def complete(self, trial_id: str, loss: float) -> None:
        if trial_id in self._running:
            row, index = self._running.pop(trial_id)
            self._tried[row][index] = loss

    def state(self) -> dict[str, Any]:
        tried = [[row, list(losses.items())] for row, losses in self._tried.items()]
        return {"slot": self._slot, "running": self._running, "tried": tried}

    def restore(self, state: dict[str, Any]) -> None:
        self._slot, self._running = state["slot"], state["running"]
        self._tried = {row: dict(losses) for row, losses in state["tried"]}

    def _choose(self, row: int) -> int:
        tried = self._tried.get(row, {})
        if len(tried) < len(self._given):
            return self._given[len(tried)]
        scores = self._scores[row]
        order = np.argsort(scores, kind="stable")[: np.isfinite(scores).sum()]
        untried = [index for index in order.tolist() if index not in tried]
        losses = {index: loss for index, loss in tried.items() if loss is not None}
        if len(tried) < len(self._given) + RANKED_TRIALS or len(losses) < 2:
            return untried[0]

        seed = None if self._seed is None else (self._seed + self._slot) % 2**32
        tpe = Tpe(self._ranges, seed, random_trials=0)
        for index, loss in losses.items():
            tpe.tell(self._points[index], loss)
        # TPE may propose what was tried, or what the space lacks: take the nearest untried config,
        # with the ranking worth as much as half a knob.
        distances = np.minimum(np.abs(self._points[untried] - tpe.ask()), 1).sum(axis=1)
        return untried[int(np.argmin(distances + np.linspace(0, 0.5, len(untried))))]


def _find_models(
    pool: ModelPool | None, model: Model | None, baselines: Sequence[Model]
) -> tuple[ModelPool, str, list[str]]:
    """The pool to choose on, the model's name and the baselines' names."""

    def name_of(each: Model) -> str:
        held = isinstance(each, str) and (pool or ModelPool.holding(each))
        return str(each) if held and each in held.models else get_forecaster(each).name

    names = list(dict.fromkeys(map(name_of, baselines)))
    own = [] if model is None else [name_of(model)]
    pool = pool or ModelPool.holding(*own, *names)
    if pool is None:
        if model is None:
            raise ConfigError(
                "The searcher does not know which model to tune; pass model=, or make the "
                "searcher inside a `with ModelPool(...)` that holds the model and its baselines."
            )
        held = ModelPool.holding(*own)
        with ModelPool([held.models[own[0]] if held else model, *baselines], actors=0) as pool:
            pass  # A pool without actors works on when closed, and no later searcher finds it.
    _check_pool(pool, [*own, *names])
    tuned = [*own, *(name for name in pool.models if name not in names), *names][0]
    return pool, tuned, names


def _check_pool(pool: ModelPool, names: list[str]) -> None:
    if missing := [name for name in names if name not in pool.models]:
        raise ConfigError(
            f"The pool holds {', '.join(pool.models)} but not {missing[0]}; open it as "
            f"ModelPool({list(dict.fromkeys([*pool.models, *names]))})."
        )


def _identify(task: Task) -> tuple[str, int, int]:
    return task.panel.fingerprint, task.horizon, task.windows


def _warn_of_hindsight(ranker: Any, task: Task) -> None:
    about = getattr(ranker, "about", {})
    if "series" in about and about.get("data") == task.panel.sample(about["series"]).fingerprint:
        logger.warning(
            "This ranker learned from the very windows that the task scores, so the scores will "
            "flatter it; pass ranker='fit', which learns from earlier windows."
        )


def _check_knobs(space: Space) -> None:
    if clashes := [knob for knob in RESERVED if knob in space.knobs]:
        raise ConfigError(f"A trial's config reserves the name {clashes[0]!r}; rename that knob.")


def _position(point: Config, space: Space) -> int:
    """The first config that has the point's values; knobs that it leaves out take defaults."""
    for index, config in enumerate(space):
        if all(knob in config and config[knob] == value for knob, value in point.items()):
            return index
    raise ConfigError(f"points_to_evaluate holds {point}, which is not in {space}; correct it.")


def _as_points(space: Space) -> tuple[np.ndarray, dict[str, Number | int]]:
    """The configs as `Tpe` points, and its knobs. A number's levels are spread evenly."""
    encoding = learn_encoding(space)
    points = encode(space, encoding)
    knobs: dict[str, Number | int] = {}
    for column, (knob, names) in zip(points.T, encoding.items(), strict=True):
        levels, codes = np.unique(column, return_inverse=True)
        column[:] = codes if names else (codes + 0.5) / len(levels)
        knobs[knob] = len(levels) if names else Number(0, 1, "linear", None, False)
    return points, knobs
