"""Profiling: the loss of every config on every window of a task."""

import contextlib
import hashlib
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from raytai.data.metrics import METRICS, score_windows
from raytai.data.panel import Panel
from raytai.data.task import Task
from raytai.errors import StorageError
from raytai.execution.pool import ModelPool
from raytai.execution.runs import Runs
from raytai.models.registry import Model
from raytai.models.spaces import Space
from raytai.progress import progress_bar
from raytai.ranking.jobs import Job
from raytai.storage import Folder, Location

FORMAT_VERSION = 1
SAVE_EVERY = 2.0  # Seconds of finished work that a kill can undo.
_KEYS = ["series", "back", "config"]


@dataclass(frozen=True, eq=False)
class Profile:
    """Every config's losses on a task.

    Attributes:
        task: The series and windows.
        model: The model's name.
        space: The configs.
        table: A row a run: `series` and `config` (positions in the panel and the space), `back`
            (steps from the cutoff to the series' end), each metric, and `coverage`.
        model_runs: Runs that this call made; stored ones cost none.
    """

    task: Task
    model: str
    space: Space
    table: pd.DataFrame
    model_runs: int

    def losses(self, metric: str | None = None) -> np.ndarray:
        """(series, windows, configs). Configs that do the same on a window share one run's loss."""
        task, table = self.task, self.table
        losses = np.full((len(task.panel), task.windows, len(self.space)), np.nan)
        windows = task.windows - table["back"] // task.horizon
        losses[table["series"], windows, table["config"]] = table[metric or task.metric]
        for window, back in enumerate(task.backs):
            merged = self.space.merged(task.panel.take(back=back))
            losses[:, window] = np.take_along_axis(losses[:, window], merged, axis=1)
        return losses

    def to_frame(self) -> pd.DataFrame:
        """`table`, with ids and knobs in place of positions."""
        knobs = pd.DataFrame(list(self.space)).take(self.table["config"]).reset_index(drop=True)
        ids = pd.Series(self.task.panel.ids.take(self.table["series"]), name="unique_id")
        return pd.concat([ids, knobs, self.table.drop(columns=["series", "config"])], axis=1)


def profile(
    task: Task,
    model: Model | None = None,
    *,
    space: Space | str | None = None,
    folder: Location | None = None,
    pool: ModelPool | None = None,
    progress: bool = True,
) -> Profile:
    """Run every config on every window of every series.

    Args:
        task: The series and windows.
        model: By default the pool's first model, or Chronos-Bolt-tiny.
        space: None for the model's own, "published", or a Space.
        folder: A folder or URI that keeps results as they finish. The same call resumes from it.
        pool: Where to run; by default in this process.
        progress: Whether a terminal gets a progress bar.
    """
    job = Job.of(task.panel, task.horizon, model, space, pool)
    series, back = np.meshgrid(np.arange(len(task.panel)), task.backs)
    runs = distinct_runs(job.space, task.panel, series.ravel(), back.ravel())
    store = None if folder is None else Folder(folder)
    tables = [] if store is None else _resume(store, _about(task, job))
    total = len(runs)
    if tables:
        done = pd.MultiIndex.from_frame(pd.concat(tables)[_KEYS])
        planned = pd.MultiIndex.from_arrays([runs.series, runs.back, runs.config])
        runs = runs.take(~planned.isin(done))
    with progress_bar("Profiling", total, show=progress) as advance:
        advance(total - len(runs))
        for table in _saving(measure(job.pool, task.panel, task.horizon, runs), store):
            tables.append(table)
            advance(len(table))
    table = pd.concat(tables).drop_duplicates(_KEYS).sort_values(_KEYS, ignore_index=True)
    return Profile(task, job.model, job.space, table, len(runs))


def distinct_runs(space: Space, panel: Panel, series: np.ndarray, back: np.ndarray) -> Runs:
    """A run for each window that has a history, and each config that differs there."""
    runs = []
    for steps in np.unique(back):
        rows = series[(back == steps) & (panel.lengths[series] > steps)]
        merged = space.merged(panel.take(rows, back=steps))
        window, config = np.nonzero(merged == np.arange(len(space)))
        runs.append((rows[window], config, np.full(len(config), steps)))
    return Runs.of(space, *np.concatenate(runs, axis=1))


def measure(pool: ModelPool, panel: Panel, horizon: int, runs: Runs) -> Iterator[pd.DataFrame]:
    """Make runs and score them, batch by batch, as rows of `Profile.table`."""
    for rows, forecasts in pool.stream(panel, horizon, runs):
        batch = runs.take(rows)
        scores = score_windows(panel, batch.series, batch.back, forecasts)
        keys = {"series": batch.series, "back": batch.back, "config": batch.config}
        yield pd.DataFrame(keys | {name: scores[name] for name in (*METRICS, "coverage")})


def _about(task: Task, job: Job) -> dict[str, Any]:
    """All that the losses depend on. Some models read dates and the description."""
    panel = task.panel
    dates = repr((panel.freq, panel.real_stamps, panel.stamps(np.zeros(1, dtype=int)).tolist()))
    return {
        "model": job.model,
        "weights": _weights(job),
        "horizon": task.horizon,
        "windows": task.windows,
        "data": panel.fingerprint,
        "dates": hashlib.sha256(dates.encode()).hexdigest()[:16],
        "description": panel.description,
        "configs": list(job.space),
    }


def _weights(job: Job) -> str | None:
    """A digest of a model in a folder, which keeps its name when it is trained again."""
    source = getattr(job.pool.models.get(job.model), "source", None)
    if not (isinstance(source, str) and Path(source).is_dir()):
        return None
    files = sorted(Path(source).glob("*.safetensors"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _resume(store: Folder, about: dict[str, Any]) -> list[pd.DataFrame]:
    """The stored runs. Those without a score are left out, so that a failed one is tried again."""
    parts = [name for name in store.names(".parquet") if name.startswith("part-")]
    if "profile.json" not in store.names():
        if parts:
            raise StorageError(
                f"{store.location} holds {parts[0]} but no profile.json to say what it is; it was "
                "left as it is. Give this profile another folder."
            )
        store.write_record("profile.json", about, version=FORMAT_VERSION)
        return []
    stored = store.read_record("profile.json", version=FORMAT_VERSION)
    changed = [key for key in about if stored.get(key) != about[key]]
    if changed:
        raise StorageError(
            f"{store.location} holds a profile with other {' and '.join(changed)}; it was left as "
            "it is. Give this profile another folder."
        )
    return [store.read_table(name).to_pandas().dropna(subset="mase") for name in parts]


def _saving(tables: Iterator[pd.DataFrame], store: Folder | None) -> Iterator[pd.DataFrame]:
    """Pass tables on, and store them every few seconds and on the way out."""
    unsaved: list[pd.DataFrame] = []
    due = 0.0

    def save() -> None:
        if store and unsaved:
            part = pa.Table.from_pandas(pd.concat(unsaved), preserve_index=False)
            store.write_table(f"part-{uuid.uuid4().hex}.parquet", part)
        unsaved.clear()

    try:
        for table in tables:
            unsaved.append(table)
            if time.monotonic() >= due:
                save()
                due = time.monotonic() + SAVE_EVERY
            yield table
    except BaseException:
        with contextlib.suppress(StorageError):  # The first error is the one to report.
            save()
        raise
    save()
