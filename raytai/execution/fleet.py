"""Keeping a pool's actors alive as nodes come and go. This runs inside the dispatcher."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raytai.errors import PoolError, RaytaiError
from raytai.execution.actor import ModelActor
from raytai.execution.placement import Plan, Seat

logger = logging.getLogger(__name__)

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# A node is given up after this many of its actors in a row died while loading.
FAILED_STARTS = 3


@dataclass(eq=False)
class Member:
    """One actor. It has a `place` once Ray has placed it, and a `device` once it has loaded."""

    seat: Seat
    handle: Any
    place: dict[str, Any] = field(default_factory=dict)
    device: str | None = None
    busy: bool = False
    calls: int = 0
    runs: int = 0
    starting: asyncio.Task[None] | None = None


class Fleet:
    """The actors of one pool.

    Args:
        plan: Which actors to have.
        models: References to the models, which only the actors unpack.
        timeout: Seconds to go without the actors needed, before that is an error.
        on_ready: Called whenever an actor has loaded its models.
    """

    def __init__(
        self, plan: Plan, models: list[ray.ObjectRef], timeout: float, on_ready: Callable[[], None]
    ) -> None:
        self.plan = plan
        self.members: list[Member] = []
        self._models = models
        self._timeout = timeout
        self._on_ready = on_ready
        self._failed_starts: Counter[str] = Counter()
        self._given_up: dict[str, RaytaiError] = {}

    @property
    def ready(self) -> list[Member]:
        return [member for member in self.members if member.device]

    def reconcile(self) -> None:
        """Drop the actors of lost nodes, and fill every vacant seat."""
        alive = {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}
        # Actors also die while they start on a node that is going down. Another may replace it.
        self._given_up = {node: why for node, why in self._given_up.items() if node in alive}
        usable = {key: node for key, node in alive.items() if key not in self._given_up}
        for member in [member for member in self.members if member.seat.node not in usable]:
            self.dismiss(member)
        seats = [member.seat for member in self.members]
        for seat in self.plan.vacancies(list(usable.values()), seats):
            member = Member(seat, _create(seat))
            self.members.append(member)
            member.starting = asyncio.create_task(self._start(member))

    def dismiss(self, member: Member) -> None:
        if member in self.members:
            self.members.remove(member)
            ray.kill(member.handle)

    async def wait_for(self, count: int) -> None:
        """Return once `count` actors are ready. Loading may take any time; placing may not."""
        deadline = time.monotonic() + self._timeout
        while len(self.ready) < count:
            if self._given_up and len(self.members) < count:
                raise list(self._given_up.values())[-1]
            placed = sum(bool(member.place) for member in self.members)
            if placed >= count:
                deadline = time.monotonic() + self._timeout
            elif time.monotonic() > deadline:
                raise PoolError(
                    f"The pool needs {self.plan}, and after {self._timeout:g} s Ray has placed "
                    f"{placed}. Close other pools and jobs that hold GPUs, add nodes, ask for "
                    "less, or raise timeout=; `ray status` shows what is in use."
                )
            await asyncio.sleep(0.02)

    async def _start(self, member: Member) -> None:
        node = member.seat.node
        device = self.plan.device if member.seat.gpus else "cpu"
        try:
            member.place = await member.handle.locate.remote()
            loaded = await member.handle.load.remote(self._models, device)
        except RayError as error:
            if member not in self.members:  # Dismissed with its node.
                return
            self.dismiss(member)
            self._failed_starts[node] += 1
            if self._failed_starts[node] < FAILED_STARTS:
                return
            loaded = PoolError(
                "Actors keep dying while they start. Check that the node has raytai and enough "
                f"memory for the models. Ray says: {error}"
            )
        if isinstance(loaded, RaytaiError):
            logger.warning(
                "The pool leaves out node %s: %s", member.place.get("node", node), loaded
            )
            self._given_up[node] = loaded
            self.dismiss(member)
        else:
            self._failed_starts[node] = 0
            member.device = loaded
            self._on_ready()


def _create(seat: Seat) -> Any:
    # Tune's trials are scheduled by CPUs and then wait on these actors, which so reserve none.
    return (
        ray.remote(ModelActor)
        .options(
            num_cpus=0,
            num_gpus=seat.gpus,
            scheduling_strategy=NodeAffinitySchedulingStrategy(seat.node, soft=False),
            runtime_env={"env_vars": dict.fromkeys(THREAD_VARIABLES, str(seat.threads))},
        )
        .remote()
    )
