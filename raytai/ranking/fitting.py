"""Fitting the published ranker on a user's own data."""

from typing import Any

import numpy as np
import pandas as pd

from raytai.data.reading import read
from raytai.data.task import Task, check_count, check_horizon
from raytai.errors import ConfigError
from raytai.execution.pool import ModelPool
from raytai.models.registry import Model
from raytai.models.spaces import Space, without
from raytai.ranking.features import series_features
from raytai.ranking.jobs import Job
from raytai.ranking.profiling import Profile, profile
from raytai.ranking.ranker import Ranker
from raytai.storage import Location


def fit_ranker(
    data: Any,
    horizon: int,
    model: Model | None = None,
    *,
    space: Space | str | None = None,
    windows: int = 2,
    max_series: int = 100,
    metric: str = "mase",
    folder: Location | None = None,
    pool: ModelPool | None = None,
    progress: bool = True,
    **options: Any,
) -> Ranker:
    """Profile the last windows of a sample of series, and learn to rank configs from them.

    Args:
        data: Anything that `raytai.read` takes. Leave out what you will score the ranker on.
        horizon: Steps to forecast.
        model: By default the pool's first model, or Chronos-Bolt-tiny.
        space: None for the model's own, "published", or a Space.
        windows: Windows to profile in each series.
        max_series: The most series to profile, drawn with a fixed seed.
        metric: What to rank by.
        folder: Keeps the profile, so that the same call resumes.
        pool: Where to run; by default in this process.
        progress: Whether a terminal gets a progress bar.
        **options: For `raytai.read`.
    """
    panel = read(data, **options)
    usable = np.flatnonzero(panel.lengths > check_horizon(horizon))
    if 0 < len(usable) < len(panel):
        panel = panel.take(usable)
    sample = panel.sample(check_count("max_series", max_series))
    task = Task(sample, horizon, windows=windows, metric=metric)
    job = Job.of(sample, horizon, model, space, pool)
    if len(job.space) == 1:
        raise ConfigError(
            f"{job.model} has one config here, so there is nothing to rank; use another model or "
            "a larger space."
        )
    return learn(
        profile(task, job.model, space=space, folder=folder, pool=job.pool, progress=progress)
    )


def learn(profiled: Profile) -> Ranker:
    """The published ranker for a profile. A window's features end at its cutoff."""
    task = profiled.task
    series = np.arange(len(task.panel)).repeat(task.windows)
    histories = task.panel.take(series, back=np.tile(task.backs, len(task.panel)))
    losses = profiled.losses().reshape(len(series), -1)
    history, config = np.indices(losses.shape).reshape(2, -1)
    trials = pd.DataFrame({"history": history, "config": config, "loss": losses.ravel()})
    about = {
        "model": profiled.model,
        "horizon": task.horizon,
        "metric": task.metric,
        "data": task.panel.fingerprint,
        "series": len(task.panel),
        "windows": task.windows,
        "model_runs": len(profiled.table),
    }
    return Ranker.fit(
        series_features(histories), own_space(profiled.space, profiled.model), trials, about
    )


def own_space(space: Space, model: str) -> Space:
    """The space as its model states it, whatever place the model has in a pool."""
    return Space(without(c, "model") if c.get("model") == model else c for c in space)
