"""The Trainable that scores one config on one series of a task."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import ray
from ray import tune

from raytai.data.metrics import observed_mean, score_windows
from raytai.data.panel import Panel
from raytai.data.task import Task
from raytai.errors import ConfigError
from raytai.execution.actor import Job
from raytai.execution.chunks import costs
from raytai.execution.remote import Actors, receive
from raytai.execution.runs import Runs
from raytai.execution.runtime import ensure_ray
from raytai.execution.worker import Outcome, Worker, model_name
from raytai.models.registry import get_forecaster
from raytai.models.spaces import Config, without


def series_id(label: Any) -> str | int:
    """How a trial's config names a series: by its id if that is text or a whole number."""
    return int(label) if isinstance(label, Integral) and not isinstance(label, bool) else str(label)


@dataclass(eq=False)
class Scorer:
    """What a trial's process needs of a task and a pool.

    Attributes:
        shared: The task's panel, in the object store.
        names: The pool's models.
        dispatcher: Makes the runs; None if the trial's own process does, with `models` on `device`.
    """

    shared: ray.ObjectRef
    horizon: int
    backs: np.ndarray
    metric: str
    names: list[str]
    dispatcher: Any = None
    models: tuple[Any, ...] = ()
    device: str | None = None

    @functools.cached_property
    def _panel(self) -> Panel:
        return ray.get(self.shared)

    @functools.cached_property
    def _rows(self) -> dict[str | int, int]:
        return {series_id(label): row for row, label in enumerate(self._panel.ids)}

    @functools.cached_property
    def _worker(self) -> Worker:
        return Worker([get_forecaster(model) for model in self.models], self.device)

    def score(self, config: Config) -> dict[str, Any]:
        """Each metric's mean over the task's windows. A failed series has NaN and a "failure"."""
        runs = Runs.of([without(config, "series", "baseline")], self._row(config), 0, self.backs)
        forecasts, failures = self._run(runs)
        windows = score_windows(self._panel, runs.series, runs.back, forecasts)
        result: dict[str, Any] = {
            name: float(observed_mean(each)) for name, each in windows.items()
        }
        if failures:
            result = {**dict.fromkeys(result, np.nan), "failure": failures.popitem()[1]}
        return {**result, "loss": result[self.metric], "runs": len(runs)}

    def _row(self, config: Config) -> int:
        if "series" not in config and len(self._panel) == 1:
            return 0
        if config.get("series") not in self._rows:
            raise ConfigError(
                f"A trial's config needs \"series\", the id of one of the task's series, such as "
                f"{next(iter(self._rows))!r}; it is {config.get('series')!r}."
            )
        return self._rows[config["series"]]

    def _run(self, runs: Runs) -> Outcome:
        if self.dispatcher is None:
            return self._worker.run(self._panel, self.horizon, runs)
        job = Job(self.shared, self.horizon, runs.fit_back, model_name(runs.configs[0], self.names))
        cost = int(costs(self._panel, self.horizon, runs)[1].sum())
        return receive(self.dispatcher.run.remote(job, runs, cost, 0))


class PoolTrainable(tune.Trainable):
    """One step and done. It can be reset, so with `reuse_actors=True` a trial starts no process."""

    raytai_key: ClassVar[str]
    scorer: ClassVar[ray.ObjectRef]

    def setup(self, config: Config) -> None:
        self._scorer: Scorer = ray.get(self.scorer)

    def step(self) -> dict[str, Any]:
        return {**self._scorer.score(self.config), "done": True}

    def reset_config(self, new_config: Config) -> bool:
        return True

    def cleanup(self) -> None:
        """Drop the dispatcher's handle now: at exit, Ray's SIGTERM may land in its finaliser."""
        vars(self).pop("_scorer", None)

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """A trial has no state."""

    def load_checkpoint(self, checkpoint: Any) -> None:
        """A trial has no state."""


def on_actors(key: str, task: Task, names: list[str], actors: Actors) -> type:
    """A trainable whose trials call the pool's actors, and so never import torch."""
    return _subclass(key, task, actors.share(task.panel), names, dispatcher=actors.dispatcher)


def in_process(
    key: str, task: Task, names: list[str], models: Sequence[Any], device: str | None
) -> type:
    """A trainable whose trials load the models themselves."""
    ensure_ray()
    return _subclass(key, task, ray.put(task.panel), names, models=tuple(models), device=device)


def _subclass(key: str, task: Task, shared: ray.ObjectRef, names: list[str], **where: Any) -> type:
    # Tune unpickles the class several times a trial, so it holds a key and a reference, no more.
    # Its name never changes, as `Tuner.restore` requires.
    scorer = Scorer(shared, task.horizon, task.backs, task.metric, names, **where)
    return type("forecast", (PoolTrainable,), {"raytai_key": key, "scorer": ray.put(scorer)})
