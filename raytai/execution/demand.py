"""Telling Ray's autoscaler what the open pools need."""

import asyncio
import time
from typing import Any

import ray
from ray.autoscaler.sdk import request_resources

LEASE_SECONDS = 10.0


class Demand:
    """Adds up the pools' needs, because the autoscaler keeps one request, and keeps it for ever.

    It outlives drivers so that a killed one, whose lease runs out, leaves no paid nodes behind.
    """

    def __init__(self) -> None:
        self._leases: dict[str, tuple[float, list[dict[str, float]]]] = {}
        self._asked: list[dict[str, float]] = []
        self._expiry = asyncio.get_event_loop().create_task(self._expire())

    async def lease(self, pool: str, bundles: list[dict[str, float]]) -> None:
        self._leases[pool] = (time.monotonic() + LEASE_SECONDS, bundles)
        self._ask()

    def _ask(self) -> None:
        now = time.monotonic()
        self._leases = {pool: lease for pool, lease in self._leases.items() if lease[0] > now}
        bundles = [bundle for _, wanted in self._leases.values() for bundle in wanted]
        if bundles != self._asked:
            request_resources(bundles=bundles)
            self._asked = bundles

    async def _expire(self) -> None:
        await asyncio.sleep(LEASE_SECONDS)
        while self._leases:
            await asyncio.sleep(1)
            self._ask()
        ray.kill(ray.get_runtime_context().current_actor)


def demand_actor() -> Any:
    """The cluster's one `Demand`, on the head node."""
    return (
        ray.remote(Demand)
        .options(
            name="demand",
            namespace="raytai",
            lifetime="detached",
            get_if_exists=True,
            num_cpus=0,
            resources={"node:__internal_head__": 0.001},
        )
        .remote()
    )
