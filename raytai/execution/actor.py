"""The Ray actor that holds a pool's models on one device."""

import functools
import logging
import os
from dataclasses import dataclass

import numpy as np
import ray

from raytai.data.panel import Panel
from raytai.errors import ModelError, RaytaiError
from raytai.execution.runs import Runs
from raytai.execution.worker import Outcome, Worker
from raytai.models.registry import get_forecaster

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """What runs must share to be made in one call. `panel` is a reference into the object store."""

    panel: ray.ObjectRef
    horizon: int
    fit_back: int
    model: str


class ModelActor:
    """A `Worker` in its own process. Errors are returned, so that they reach users unwrapped."""

    def __init__(self) -> None:
        self._panel = functools.lru_cache(maxsize=4)(_fetch)

    def locate(self) -> dict[str, object]:
        """Where Ray put this actor."""
        return {
            "node": ray.util.get_node_ip_address(),
            "pid": os.getpid(),
            "gpu_ids": tuple(str(gpu) for gpu in ray.get_gpu_ids()),
        }

    def load(self, models: list[ray.ObjectRef], device: str | None) -> str | RaytaiError:
        """Load every model, and name the device that they are on."""
        try:
            self._worker = Worker([get_forecaster(model) for model in ray.get(models)], device)
            for name in self._worker.models:
                self._worker.load(name)
            return self._worker.device
        except Exception as error:
            return _portable(error)

    def run(self, job: Job, runs: Runs, barred: dict[int, str]) -> Outcome | RaytaiError:
        """Make the runs, except those of the `barred` series, which are known to crash."""
        try:
            panel = self._panel(job.panel)
            if not barred:
                return self._worker.run(panel, job.horizon, runs)
            outcome = Outcome.blank(len(runs), job.horizon)
            outcome.failures.update(barred)
            rows = np.flatnonzero(~np.isin(runs.series, list(barred)))
            outcome.fill(rows, self._worker.run(panel, job.horizon, runs.take(rows)))
            return outcome
        except Exception as error:
            return _portable(error)


def _fetch(panel: "ray.ObjectRef[Panel]") -> Panel:
    return ray.get(panel)


def _portable(error: Exception) -> RaytaiError:
    """An error that any process can unpickle. A foreign traceback goes to this actor's log."""
    if not isinstance(error, RaytaiError) or error.__cause__ is not None:
        logger.error("A model failed in an actor.", exc_info=error)
    if isinstance(error, RaytaiError):
        return error
    return ModelError(f"A model failed in its actor: {type(error).__name__}: {error}")
