"""Cutting a table of runs into chunks of about equal cost."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from raytai.data.panel import Panel
from raytai.execution.runs import Runs
from raytai.execution.worker import model_name
from raytai.models.batching import BATCH_POINTS
from raytai.models.forecaster import Forecaster

# A chunk is what a worker takes at once, and the most that a crash can undo.
CHUNK_POINTS = {"cpu": 8 * BATCH_POINTS["cpu"], "cuda": 4 * BATCH_POINTS["cuda"]}


@dataclass(frozen=True, eq=False)
class Chunk:
    """Rows of a table of runs, all for one model, and their cost in points."""

    model: str
    rows: np.ndarray
    cost: int


def costs(panel: Panel, horizon: int, runs: Runs) -> tuple[np.ndarray, np.ndarray]:
    """For each run, the points that its model sees, and its whole cost in points."""
    contexts = np.array([config.get("context_length", np.inf) for config in runs.configs])
    lengths = np.maximum(panel.lengths[runs.series] - runs.back, 0)
    seen = np.minimum(lengths, contexts[runs.config]).astype(np.int64)
    # The whole history is copied, and any run has a fixed cost, but the model sees the context.
    return seen, seen + horizon + lengths // 32 + 32


def cut(
    panel: Panel,
    horizon: int,
    runs: Runs,
    models: Mapping[str, Forecaster],
    *,
    device: str = "cpu",
    workers: int = 1,
) -> list[Chunk]:
    """Put each run in one chunk, beside runs that it can share a model batch with.

    Runs that differ only in their transform stay together. Chunks shrink to give each of several
    workers a few, and the last ones shrink further, so that the workers finish together.
    """
    names = np.array([model_name(config, models) for config in runs.configs])[runs.config]
    seen, points = costs(panel, horizon, runs)
    size = CHUNK_POINTS[device]
    if workers > 1:
        size = int(np.clip(points.sum() // (4 * workers), BATCH_POINTS["cpu"], size))

    groups = runs.groups()
    order = np.lexsort((runs.back, runs.series, -seen, groups))
    chunks = []
    for name, model in models.items():
        rows = order[names[order] == name]
        if not len(rows):
            continue
        same_group = groups[rows[1:]] == groups[rows[:-1]]
        twin = same_group & (np.diff(runs.series[rows]) == 0) & (np.diff(runs.back[rows]) == 0)
        starts = np.flatnonzero(np.r_[True, ~twin])
        spent = (np.cumsum(points[rows]) - points[rows])[starts]
        if hasattr(model, "fit"):  # Each worker that meets a config must train for it.
            new = (np.diff(spent // CHUNK_POINTS["cuda"]) > 0) | ~same_group[starts[1:] - 1]
        else:
            tail = np.maximum(spent - max(spent[-1] - workers * size, 0), 0) * (workers > 1)
            new = np.diff((spent + 3 * tail) // size) > 0  # The tail's chunks are a quarter.
        parts = np.split(rows, starts[1:][new])
        chunks += [Chunk(name, part, int(points[part].sum())) for part in parts]
    return chunks
