"""A pool's actors, as the driver and Tune's trials see them."""

import contextlib
import logging
import pickle
import time
import uuid
import weakref
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raytai.data.panel import Panel
from raytai.errors import ModelError, PoolError, RaytaiError
from raytai.execution.actor import Job
from raytai.execution.chunks import CHUNK_POINTS, Chunk, cut
from raytai.execution.dispatcher import Dispatcher
from raytai.execution.placement import Plan
from raytai.execution.runs import Runs
from raytai.execution.runtime import can_grow, ensure_ray
from raytai.execution.worker import Outcome
from raytai.models.forecaster import Forecaster

logger = logging.getLogger(__name__)


class Actors:
    """Starts a dispatcher and its actors, and waits until they can work.

    Args:
        plan: Which actors to have.
        models: What each actor passes to `get_forecaster`.
        timeout: Seconds to wait for Ray to place them.
    """

    def __init__(self, plan: Plan, models: Sequence[Any], timeout: float) -> None:
        ensure_ray()
        grows = can_grow()
        if len(plan.vacancies(ray.nodes())) < (plan.actors or 1):
            held = ray.cluster_resources()
            lack = f"The pool needs {plan}, and Ray has {held.get('CPU', 0):g} CPU(s) and "
            lack += f"{held.get('GPU', 0):g} GPU(s)"
            if not grows:
                raise PoolError(f"{lack}; ask for fewer actors, or share GPUs with gpus=0.5.")
            logger.warning("%s; waiting up to %g s for more nodes.", lack, timeout)
        # The dispatcher joins small chunks for a GPU. Large ones cost it less, but would hold a CPU
        # actor for minutes, and so are only for a pool that can have none.
        self._chunks_for = "cuda" if plan.needs_gpu else "cpu"
        self._panels: weakref.WeakKeyDictionary[Panel, ray.ObjectRef] = weakref.WeakKeyDictionary()
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        # Every call carries all that it needs, so a restarted dispatcher simply gets them again.
        options = {"max_restarts": 3, "max_task_retries": 3, "max_concurrency": 100_000}
        # Pickled references stay valid for the whole job, as that restart requires.
        packed = ray.cloudpickle.dumps([_put(model) for model in models])
        actor: Any = ray.remote(Dispatcher).options(num_cpus=0, scheduling_strategy=here, **options)
        self.dispatcher = actor.remote(uuid.uuid4().hex, plan, packed, timeout, grows)
        try:
            receive(self.dispatcher.start.remote())
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if ray.is_initialized():
            with contextlib.suppress(RayError):
                ray.get(self.dispatcher.close.remote(), timeout=10)
            ray.kill(self.dispatcher)

    def roster(self) -> list[dict[str, Any]]:
        return receive(self.dispatcher.roster.remote())

    def share(self, panel: Panel) -> ray.ObjectRef:
        """The panel's one copy in the object store, which lasts as long as the panel."""
        if panel not in self._panels:
            self._panels[panel] = ray.put(panel)
        return self._panels[panel]

    def stream(
        self, panel: Panel, horizon: int, runs: Runs, models: Mapping[str, Forecaster]
    ) -> Iterator[tuple[Chunk, Outcome]]:
        """Yield chunks as they finish, with just enough sent ahead that no actor waits."""
        shared = self.share(panel)
        roster, counted = self.roster(), time.monotonic()
        chunks = cut(panel, horizon, runs, models, device=self._chunks_for, workers=len(roster))
        waiting = deque(chunks)
        backlog = sum(chunk.cost for chunk in waiting)
        sent: dict[ray.ObjectRef, Chunk] = {}
        while waiting or sent:
            room = 3 * sum(CHUNK_POINTS[actor["device"]] for actor in roster)
            room -= sum(chunk.cost for chunk in sent.values())
            while waiting and (room > 0 or len(sent) <= len(roster)):
                chunk = waiting.popleft()
                room -= chunk.cost
                backlog -= chunk.cost
                job = Job(shared, horizon, runs.fit_back, chunk.model)
                part = runs.take(chunk.rows).compact()
                sent[self.dispatcher.run.remote(job, part, chunk.cost, backlog)] = chunk
            for answer in ray.wait(list(sent), timeout=1)[0]:
                yield sent.pop(answer), receive(answer)
            if time.monotonic() > counted + 1:  # Nodes may have joined.
                roster, counted = self.roster(), time.monotonic()


def receive(answer: ray.ObjectRef) -> Any:
    """What the dispatcher returned, raised if it is an error."""
    try:
        result = ray.get(answer)
    except RayActorError as error:
        raise PoolError(
            "The pool was closed, or its dispatcher was lost; use a pool and its trainables inside "
            f"its `with` block. Ray says: {error}"
        ) from error
    if isinstance(result, RaytaiError):
        raise result
    return result


def _put(model: Any) -> ray.ObjectRef:
    try:
        return ray.put(model)
    except (TypeError, pickle.PicklingError) as error:
        raise ModelError(
            f"{model.name} cannot be pickled to reach the actors; create locks, files and weights "
            f"in its `load(device)`, or pass actors=0. {error}"
        ) from error
