"""Which actors a pool wants, and on which nodes they go."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

# A process with torch and a model in it. More actors than fit give way to more threads each.
ACTOR_MEMORY = 2 * 2**30


@dataclass(frozen=True)
class Seat:
    """A place for one actor: a node's id, a share of one GPU (or 0), and CPU threads."""

    node: str
    gpus: float
    threads: int


@dataclass(frozen=True)
class Plan:
    """What a `ModelPool` was asked for; None leaves a choice to the cluster's shape."""

    actors: int | None = None
    device: str | None = None
    gpus: float | None = None
    threads: int | None = None

    @property
    def needs_gpu(self) -> bool:
        return self.device == "cuda" or self.gpus is not None

    def __str__(self) -> str:
        each = f"{self.gpus or 1:g} GPU" if self.needs_gpu else f"{self.threads or 1} CPU or a GPU"
        return f"{self.actors or 1} actor(s) with {each} each"

    def vacancies(
        self, nodes: Sequence[Mapping[str, Any]], taken: Collection[Seat] = ()
    ) -> list[Seat]:
        """The seats to fill beside `taken`: GPUs first, and spread over `ray.nodes()`."""
        resources = {node["NodeID"]: node["Resources"] for node in nodes if node["Alive"]}
        counts = Counter(seat.node for seat in taken)
        free = sorted(
            (not self._gpus(held), place, node)
            for node, held in resources.items()
            for place in range(counts[node], self._capacity(held))
        )
        wanted = len(free) if self.actors is None else max(self.actors - len(taken), 0)
        chosen = [node for *_, node in free[:wanted]]
        counts.update(chosen)
        shares = {node: int(resources[node].get("CPU", 0)) // counts[node] for node in chosen}
        return [
            Seat(node, self._gpus(resources[node]), self.threads or max(shares[node], 1))
            for node in chosen
        ]

    def bundles(self, seats: Collection[Seat], wanted: int) -> list[dict[str, float]]:
        """What the autoscaler must provide: the seats in use, and more up to `wanted` actors."""
        held = [{"GPU": seat.gpus} if seat.gpus else {"CPU": float(seat.threads)} for seat in seats]
        on_gpu = self.needs_gpu or any(seat.gpus for seat in seats)
        another = {"GPU": self.gpus or 1} if on_gpu else {"CPU": float(self.threads or 1)}
        return held + [another] * ((self.actors or max(wanted, 1)) - len(held))

    def _gpus(self, held: Mapping[str, float]) -> float:
        return (self.gpus or 1) if self.device != "cpu" and held.get("GPU", 0) >= 1 else 0

    def _capacity(self, held: Mapping[str, float]) -> int:
        if share := self._gpus(held):
            return int(held["GPU"]) * int(1 / share + 1e-9)
        if self.needs_gpu:
            return 0
        by_cores = int(held.get("CPU", 0)) // (self.threads or 1)
        by_memory = max(int(held.get("memory", 0)) // ACTOR_MEMORY, 1)
        return by_cores if self.actors else min(by_cores, by_memory)
