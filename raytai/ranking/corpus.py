"""The windows that pretrained rankers learn from, and every config's loss on them.

Each panel of a catalog also counts at coarser frequencies, which teaches a ranker that weekly
seasonality is no property of one source. An episode is a few series of one panel at one cutoff and
horizon, so that the corpus spans seasons of the year, history lengths and horizons.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from raytai.data.catalog import read_catalog, read_panel
from raytai.data.frequencies import Frequency, step_seconds
from raytai.data.metrics import observed_mean
from raytai.data.panel import Panel
from raytai.execution.pool import ModelPool
from raytai.execution.runs import Runs
from raytai.models.forecaster import Forecaster
from raytai.models.spaces import LONGEST_CONTEXT, Space
from raytai.ranking.profiling import distinct_runs, measure

EPISODES, SERIES = 32, 12
KEYS = ["source", "horizon", "series", "back", "context_length", "patch_size", "transform"]
# Coarser frequencies, with a horizon that is usual for each.
_COARSER = {"30min": 48, "h": 24, "4h": 18, "D": 14, "W": 8, "MS": 6, "QS": 4}
_SHORTEST = {"30min": 600, "h": 300, "4h": 400, "D": 90, "W": 100, "MS": 60, "QS": 28}


@dataclass(frozen=True)
class Source:
    """One panel at one frequency. `windows` has columns episode, series, back and horizon."""

    name: str
    family: str
    panel: Panel
    windows: pd.DataFrame


def all_sources(folder: Path) -> list[Source]:
    return [source for name in read_catalog(folder).index for source in sources(folder, name)]


def sources(folder: Path, name: str) -> Iterator[Source]:
    """A catalog's panel, then its averages over coarser steps that leave enough history."""
    entry = read_catalog(folder).loc[name]
    panel = read_panel(folder, name)
    yield _source(name, entry["family"], panel, int(entry["horizon"]))
    for freq, horizon in _COARSER.items():
        factor = round(step_seconds(to_offset(freq)) / step_seconds(panel.freq))
        if 1 < factor <= 48 and np.median(panel.lengths) // factor >= _SHORTEST[freq]:
            rows = np.flatnonzero(panel.lengths // factor >= _SHORTEST[freq])
            tails = (panel.series(row)[panel.lengths[row] % factor :] for row in rows.tolist())
            means = [observed_mean(tail.reshape(-1, factor)) for tail in tails]
            coarse = Panel.from_arrays(means, freq=freq)
            yield _source(f"{name}@{freq}", entry["family"], coarse, horizon)


def _source(name: str, family: str, panel: Panel, usual: int) -> Source:
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    episodes = []
    for episode in range(EPISODES):
        horizon = min(64, round(usual * rng.choice([0.5, 1, 2, 3], p=[0.15, 0.6, 0.15, 0.1])))
        # Most cutoffs lie late, as users' do; a few leave a short history.
        back = horizon + int(0.9 * rng.random() ** 2 * np.median(panel.lengths))
        rows = np.flatnonzero(panel.lengths - back >= max(12, horizon))
        series = np.sort(rng.permutation(rows)[:SERIES])
        columns = {"episode": episode, "series": series, "back": back, "horizon": horizon}
        episodes.append(pd.DataFrame(columns))
    return Source(name, family, panel, pd.concat(episodes, ignore_index=True))


def profiled_space(model: Forecaster, freq: Frequency, horizon: int) -> Space:
    """The model's configs up to `LONGEST_CONTEXT`. The first stands in for the default."""
    return Space(c for c in model.space(freq, horizon) if c["context_length"] <= LONGEST_CONTEXT)


def profile_source(
    source: Source, pool: ModelPool, per_episode: int, per_window: int
) -> pd.DataFrame:
    """The MASE of the pool's first model, a row a run.

    `per_episode` windows of each episode run the default and `per_window` other configs, all drawn
    with a seed. Configs are much alike, so more windows teach more than more configs do.
    """
    model = next(iter(pool.models.values()))
    drawn = source.windows.sample(frac=1, random_state=0).groupby("episode").head(per_episode)
    tables = []
    for horizon, windows in drawn.sort_index().groupby("horizon"):
        space = profiled_space(model, source.panel.freq, horizon)
        series, back = windows[["series", "back"]].drop_duplicates().to_numpy().T
        runs = distinct_runs(space, source.panel, series, back)
        runs = runs.take(_drawn(runs, per_window))
        table = pd.concat(measure(pool, source.panel, horizon, runs))
        table = table.join(pd.DataFrame(list(space)), on="config")
        tables.append(table.assign(source=source.name, horizon=horizon))
    return pd.concat(tables, ignore_index=True)[[*KEYS, "mase"]]


def _drawn(runs: Runs, per_window: int) -> np.ndarray:
    luck = np.random.default_rng(len(runs)).random(len(runs)) * (runs.config > 0)
    return pd.Series(luck).groupby([runs.series, runs.back]).rank().to_numpy() <= 1 + per_window
