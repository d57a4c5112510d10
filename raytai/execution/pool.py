"""ModelPool: resident models, in this process or in Ray actors, behind one interface."""

import logging
import uuid
import weakref
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel
from raytai.data.task import Task, check_count
from raytai.errors import ConfigError, ModelError, PoolError
from raytai.execution.chunks import Chunk, cut
from raytai.execution.placement import Plan
from raytai.execution.runs import Runs
from raytai.execution.worker import Outcome, Worker
from raytai.models.registry import NAMES, Model, get_forecaster, listed
from raytai.progress import progress_bar

if TYPE_CHECKING:
    from raytai.execution.remote import Actors

logger = logging.getLogger(__name__)

LOGGED_FAILURES = 10

_open: "weakref.WeakValueDictionary[str, ModelPool]" = weakref.WeakValueDictionary()
# A pool that has made a trainable stays open until it is closed, even if nobody else holds it.
_lent: "set[ModelPool]" = set()


@dataclass(frozen=True)
class ActorInfo:
    """One of a pool's actors.

    Attributes:
        node: Its node's address.
        pid: Its process on that node.
        gpu_ids: The GPU that Ray gave it, if any.
        device: Where its models are: "cuda", or "cpu" if torch can use no GPU there.
        threads: Its CPU threads.
        calls: Batches that it has finished.
        runs: Runs in those batches.
    """

    node: str
    pid: int
    gpu_ids: tuple[str, ...]
    device: str
    threads: int
    calls: int
    runs: int


class ModelPool:
    """Holds models and makes runs on them. Close it, or use it in a `with` block.

    Args:
        models: One model or several; see `raytai.forecast` for what a model may be.
        actors: How many Ray actors hold the models. By default every node, whenever it joins,
            gets one per GPU, or else one per core. 0 keeps the models in this process, without Ray.
        device: "cpu" or "cuda"; by default CUDA wherever there is one.
        gpus: The share of a GPU for each actor, such as 0.5. Nodes without one are left out.
        threads: CPU threads for each actor; by default a node's cores are shared among its actors.
        timeout: Seconds to wait for Ray to place the actors, before raising `PoolError`.

    Attributes:
        models: The forecasters, by name.
        failures: For each series id on which a model raised or crashed, the reason. Its forecasts
            from those runs are NaN. A Tune trial reports its own, as "failure".
    """

    def __init__(
        self,
        models: Model | Sequence[Model],
        *,
        actors: int | None = None,
        device: str | None = None,
        gpus: float | None = None,
        threads: int | None = None,
        timeout: float = 300,
    ) -> None:
        self._plan = _check_plan(actors, device, gpus, threads, timeout)
        self.models: dict[str, Any] = {}
        self.failures: dict[Hashable, str] = {}
        # A short name is sent as it is, so that each node finds its own copy of the weights.
        self._portable = []
        for model in listed(models):
            forecaster = get_forecaster(model)
            if forecaster.name not in self.models:
                self.models[forecaster.name] = forecaster
                self._portable.append(model if model in NAMES else forecaster)
            elif self.models[forecaster.name] is not forecaster:
                raise ConfigError(f"Two models are named {forecaster.name!r}; rename one.")
        if not self.models:
            raise ConfigError("A pool needs at least one model.")
        self._worker = Worker(list(self.models.values()), device)
        self._actors: Actors | None = None
        if actors != 0:
            from raytai.execution import remote

            self._actors = remote.Actors(self._plan, self._portable, timeout)
        self._tasks: dict[str, Task] = {}
        self._key = uuid.uuid4().hex
        _open[self._key] = self

    def __enter__(self) -> "ModelPool":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @staticmethod
    def holding(*names: str) -> "ModelPool | None":
        """The newest open pool that holds all these models; one with actors, if there is one."""
        pools = [pool for pool in _open.values() if pool.models.keys() >= set(names)]
        return max(reversed(pools), key=lambda pool: pool._actors is not None, default=None)

    @property
    def actors(self) -> list[ActorInfo]:
        """The actors that are ready now; none for a pool in this process."""
        return [ActorInfo(**each) for each in self._actors.roster()] if self._actors else []

    def close(self) -> None:
        """End the actors and free their GPUs. Ray keeps running."""
        _open.pop(self._key, None)
        _lent.discard(self)
        if self._actors:
            self._actors.close()
            self._actors = None

    def stream(
        self, panel: Panel, horizon: int, runs: Runs
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield (rows of `runs`, their forecasts) as batches finish, each row exactly once."""
        self._check_open()
        if not len(runs):
            return
        failed: set[int] = set()
        for chunk, (forecasts, failures) in self._outcomes(panel, horizon, runs.compact()):
            for row, reason in failures.items():
                self._record(panel.ids[row : row + 1].tolist()[0], reason)
            if failures and np.isnan(forecasts).all():
                failed.update(failures)
                if len(failed) == len(panel):
                    raise ModelError(f"Every series failed: {next(iter(failures.values()))}.")
            yield chunk.rows, forecasts

    def run(self, panel: Panel, horizon: int, runs: Runs, *, label: str = "") -> np.ndarray:
        """All the runs' forecasts, (runs, horizon, quantiles). A label shows a progress bar."""
        forecasts = np.empty((len(runs), horizon, len(QUANTILES)))
        with progress_bar(label, len(runs), show=bool(label)) as advance:
            for rows, batch in self.stream(panel, horizon, runs):
                forecasts[rows] = batch
                advance(len(rows))
        return forecasts

    def trainable(self, task: Task) -> type:
        """A Tune Trainable that scores one config on one of the task's series.

        A trial's config is `{"series": id, "model": name, **knobs}`; without "model" it runs the
        pool's first. It reports "mase", "sql", "mae", "smape" and "coverage" as means over the
        task's windows, the task's metric again as "loss", and "runs". With `actors=0`, each
        trial's process loads the models itself.
        """
        from raytai.execution import trainable

        self._check_open()
        if not isinstance(task, Task):
            raise ConfigError(f"trainable() takes a raytai.Task, not {type(task).__name__}.")
        key = uuid.uuid4().hex
        self._tasks[key] = task
        _lent.add(self)
        names = list(self.models)
        if self._actors:
            return trainable.on_actors(key, task, names, self._actors)
        return trainable.in_process(key, task, names, self._portable, self._plan.device)

    def _outcomes(self, panel: Panel, horizon: int, runs: Runs) -> Iterator[tuple[Chunk, Outcome]]:
        if self._actors:
            yield from self._actors.stream(panel, horizon, runs, self.models)
            return
        for chunk in cut(panel, horizon, runs, self.models, device=self._worker.device):
            yield chunk, self._worker.run(panel, horizon, runs.take(chunk.rows).compact())

    def _record(self, label: Hashable, reason: str) -> None:
        if label not in self.failures and len(self.failures) < LOGGED_FAILURES:
            logger.warning("Series %r gets NaN: %s. `pool.failures` lists all such.", label, reason)
        self.failures[label] = reason

    def _check_open(self) -> None:
        if self._plan.actors != 0 and self._actors is None:
            raise PoolError("This pool is closed; use it inside its `with` block.")


def binding(trainable: Any) -> tuple[ModelPool, Task] | None:
    """The open pool and the task that a trainable was made from; None for any other trainable."""
    key = getattr(trainable, "raytai_key", "")
    return next(((pool, pool._tasks[key]) for pool in _open.values() if key in pool._tasks), None)


def _check_plan(actors: Any, device: Any, gpus: Any, threads: Any, timeout: Any) -> Plan:
    if actors not in (None, 0):
        actors = check_count("actors, unless it is 0,", actors)
    if threads is not None:
        threads = check_count("threads", threads)
    if device not in (None, "cpu", "cuda"):
        raise ConfigError(f"device must be 'cpu' or 'cuda', not {device!r}.")
    if gpus is not None and not (isinstance(gpus, Real) and 0.01 <= float(gpus) <= 1):
        raise ConfigError(
            f"gpus is each actor's share of one GPU, from 0.01 to 1, not {gpus!r}; actors= sets "
            "how many there are, and device='cpu' uses no GPU."
        )
    if gpus is not None and device == "cpu":
        raise ConfigError("gpus= and device='cpu' contradict each other; leave one out.")
    if actors == 0 and (gpus, threads) != (None, None):
        raise ConfigError("gpus= and threads= describe actors; leave them out with actors=0.")
    if not (isinstance(timeout, Real) and float(timeout) > 0):
        raise ConfigError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    return Plan(actors, device, None if gpus is None else float(gpus), threads)
