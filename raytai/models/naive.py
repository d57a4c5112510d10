"""The seasonal naive forecast, the baseline that every model must beat."""

from statistics import NormalDist

import numpy as np

from raytai.data.frequencies import Frequency
from raytai.data.metrics import QUANTILES, observed_mean
from raytai.data.panel import Panel
from raytai.models.spaces import Config, Space

_NORMAL = np.array([NormalDist().inv_cdf(level) for level in QUANTILES])


class SeasonalNaive:
    """Repeats the last season, with the normal intervals of a seasonal random walk."""

    name = "seasonal-naive"

    def space(self, freq: Frequency, horizon: int) -> Space:
        return Space([{}])

    def predict(self, histories: Panel, horizon: int, config: Config) -> np.ndarray:
        rows = range(len(histories))
        return np.stack([_repeat(histories.series(row), histories.season, horizon) for row in rows])


def _repeat(history: np.ndarray, season: int, horizon: int) -> np.ndarray:
    season = season if len(history) > season else 1
    padded = np.concatenate([np.full(-len(history) % season, np.nan), history])
    newest_first = padded.reshape(-1, season)[::-1]
    latest = newest_first[np.isnan(newest_first).argmin(axis=0), np.arange(season)]
    latest = np.where(np.isnan(latest), history[~np.isnan(history)][-1], latest)
    variance = observed_mean((history[season:] - history[:-season]) ** 2)
    variance = np.nanvar(history) if np.isnan(variance) else variance
    steps = np.arange(horizon)
    spread = np.sqrt(variance * (steps // season + 1))
    return latest[steps % season, None] + spread[:, None] * _NORMAL
