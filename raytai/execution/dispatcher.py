"""The Ray actor that stands between callers and a pool's model actors.

The driver and Tune's trials all call it. It queues their runs, batches what waits together, and
gives each actor one batch at a time, so that a crash is known to come from that batch.
"""

import asyncio
import contextlib
import time
from collections import defaultdict, deque
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError

from raytai.errors import ModelError, RaytaiError
from raytai.execution.actor import Job
from raytai.execution.chunks import CHUNK_POINTS
from raytai.execution.demand import demand_actor
from raytai.execution.fleet import Fleet, Member
from raytai.execution.placement import Plan
from raytai.execution.runs import Runs
from raytai.execution.worker import Outcome

# A crash costs a restart and a small batch costs little, so suspects are split many ways.
PIECES = 16
# A model that crashed on this many series and never forecast one is broken, and they are not.
CRASHING_SERIES = 3
# A new node is asked for only if each actor would still have this much work.
SECONDS_PER_ACTOR = 300


class _Crash(Exception):
    """The actor died under this call alone."""


@dataclass(eq=False)
class _Call:
    job: Job
    runs: Runs
    cost: int
    answer: asyncio.Future[Outcome]
    alone: bool


class Dispatcher:
    """Errors are returned, not raised, as `ModelActor`'s are."""

    def __init__(self, key: str, plan: Plan, models: bytes, timeout: float, grows: bool) -> None:
        self._key = key
        self._fleet = Fleet(plan, ray.cloudpickle.loads(models), timeout, self._feed)
        self._queue: deque[_Call] = deque()
        self._barred: dict[tuple[ray.ObjectRef, str], dict[int, str]] = defaultdict(dict)
        self._proven: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._backlog = self._points = 0
        self._seconds = 0.0
        self._demand = demand_actor() if grows else None
        self._spawn(self._tend())
        self._spawn(self._watch())

    async def start(self) -> RaytaiError | None:
        """Return once the actors asked for, or else the first, are ready."""
        try:
            await self._fleet.wait_for(self._fleet.plan.actors or 1)
        except RaytaiError as error:
            return error
        return None

    async def roster(self) -> list[dict[str, Any]]:
        """The fields of an `ActorInfo` for each ready actor."""
        return [
            dict(m.place, device=m.device, threads=m.seat.threads, calls=m.calls, runs=m.runs)
            for m in self._fleet.ready
        ]

    async def run(self, job: Job, runs: Runs, cost: int, backlog: int) -> Outcome | RaytaiError:
        """Make the runs. `backlog` is the cost of those that the caller has yet to send."""
        self._backlog = backlog
        try:
            return await self._settle(job, runs, cost)
        except RaytaiError as error:
            return error

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for member in list(self._fleet.members):
            self._fleet.dismiss(member)
        if self._demand:
            await self._demand.lease.remote(self._key, [])

    async def _settle(self, job: Job, runs: Runs, cost: int, suspect: bool = False) -> Outcome:
        """Make the runs, narrowing crashes down to the series that cause them."""
        series = np.unique(runs.series)
        for _ in range(1 if len(series) > 1 else 2):  # One death may be an accident.
            call = _Call(job, runs, cost, asyncio.get_running_loop().create_future(), suspect)
            self._enqueue(call)
            with contextlib.suppress(_Crash):
                return await call.answer
            suspect = True

        outcome = Outcome.blank(len(runs), job.horizon)
        if len(series) == 1:
            outcome.failures[int(series[0])] = self._bar(job, int(series[0]))
            return outcome
        shuffled = np.random.default_rng(0).permutation(series)
        parts = np.array_split(shuffled, min(PIECES, len(series)))
        pieces = [np.flatnonzero(np.isin(runs.series, part)) for part in parts]
        settled = await asyncio.gather(
            *(self._settle(job, runs.take(rows), cost // len(pieces), True) for rows in pieces)
        )
        for rows, part in zip(pieces, settled, strict=True):
            outcome.fill(rows, part)
        return outcome

    def _bar(self, job: Job, series: int) -> str:
        barred = self._barred[job.panel, job.model]
        barred[series] = f"{job.model} crashed its actor twice on this series alone"
        if job.model not in self._proven and len(barred) >= CRASHING_SERIES:
            error = ModelError(
                f"{job.model} crashes its actor on every series tried. Run it with actors=0 to "
                "see why, and check the nodes' memory."
            )
            self._fail([call for call in self._queue if call.job == job], error)
            raise error
        return barred[series]

    def _enqueue(self, call: _Call) -> None:
        if call.alone:
            self._queue.appendleft(call)
        else:
            self._queue.append(call)
        self._feed()

    def _fail(self, calls: list[_Call], error: Exception) -> None:
        for call in calls:
            if call in self._queue:
                self._queue.remove(call)
            call.answer.set_exception(error)

    def _feed(self) -> None:
        """Give each idle actor, GPUs first, the oldest call and those that can join it."""
        idle = [member for member in self._fleet.ready if not member.busy]
        for member in sorted(idle, key=lambda member: member.device != "cuda"):
            if not self._queue:
                return
            batch = [self._queue.popleft()]
            room = self._room(member, batch[0]) - batch[0].cost
            for call in [] if batch[0].alone else list(self._queue):
                if call.job == batch[0].job and not call.alone:
                    if (room := room - call.cost) < 0:
                        break
                    self._queue.remove(call)
                    batch.append(call)
            member.busy = True
            self._spawn(self._send(member, batch))

    def _room(self, member: Member, first: _Call) -> int:
        """Points for one batch: what suits the device, but no more than its share of the queue."""
        waiting = first.cost + sum(call.cost for call in self._queue)
        peers = sum(other.device == member.device for other in self._fleet.ready)
        share = max(waiting // peers, CHUNK_POINTS[str(member.device)] // 8)
        return min(CHUNK_POINTS[str(member.device)], share)

    async def _send(self, member: Member, batch: list[_Call]) -> None:
        job, runs = batch[0].job, Runs.concat([call.runs for call in batch])
        barred = _among(self._barred.get((job.panel, job.model), {}), runs)
        began = time.monotonic()
        try:
            result = await member.handle.run.remote(job, runs, barred)
        except RayError:
            self._fleet.dismiss(member)
            result = _Crash()
        member.busy = False
        if isinstance(result, Outcome):
            member.calls += 1
            member.runs += len(runs)
            self._seconds += time.monotonic() - began
            self._points += sum(call.cost for call in batch)
            self._answer(batch, result)
        elif len(batch) == 1:
            batch[0].answer.set_exception(result)
        else:  # One caller's fault is not the others'.
            for call in batch:
                call.alone = True
                self._queue.appendleft(call)
        self._feed()
        if isinstance(result, _Crash):
            self._fleet.reconcile()

    def _answer(self, batch: list[_Call], outcome: Outcome) -> None:
        model = batch[0].job.model
        # A constant series is carried forward without the model, which proves nothing.
        if model not in self._proven and (np.ptp(outcome.forecasts, axis=(1, 2)) > 0).any():
            self._proven.add(model)
        parts = np.split(
            outcome.forecasts, np.cumsum([len(call.runs) for call in batch[:-1]], dtype=int)
        )
        for call, forecasts in zip(batch, parts, strict=True):
            call.answer.set_result(Outcome(forecasts, _among(outcome.failures, call.runs)))

    async def _tend(self) -> None:
        while True:
            self._fleet.reconcile()
            if self._demand:
                work = self._backlog * self._seconds / max(self._points, 1) if self._busy() else 0
                seats = [member.seat for member in self._fleet.members]
                bundles = self._fleet.plan.bundles(seats, int(work / SECONDS_PER_ACTOR))
                self._demand.lease.remote(self._key, bundles)
            await asyncio.sleep(1)

    async def _watch(self) -> None:
        """Turn a queue that no actor will serve into errors."""
        while True:
            await asyncio.sleep(0.2)
            try:
                if self._queue:
                    await self._fleet.wait_for(1)
            except RaytaiError as error:
                self._fail(list(self._queue), error)

    def _busy(self) -> bool:
        return any(member.busy for member in self._fleet.members)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.get_event_loop().create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _among(failures: dict[int, str], runs: Runs) -> dict[int, str]:
    return (
        {row: failures[row] for row in failures.keys() & runs.series.tolist()} if failures else {}
    )
