"""Errors of quantile forecasts. Missing actuals are skipped; a window with none scores NaN."""

import numpy as np

from raytai.data.panel import Panel
from raytai.errors import ConfigError

QUANTILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
MEDIAN = QUANTILES.index(0.5)
METRICS = ("mase", "sql", "mae", "smape")


def check_metric(metric: str) -> str:
    if metric not in METRICS:
        raise ConfigError(f"Unknown metric {metric!r}; use one of {', '.join(METRICS)}.")
    return metric


def observed_mean(values: np.ndarray, axis: int = -1, *, keepdims: bool = False) -> np.ndarray:
    """The mean of what is not NaN, and NaN, without a warning, where everything is."""
    seen = ~np.isnan(values)
    count = seen.sum(axis)
    mean = np.where(seen, values, 0.0).sum(axis) / np.where(count, count, np.nan)
    return np.expand_dims(mean, axis) if keepdims else mean


def naive_scale(history: np.ndarray, season: int) -> float:
    """MASE's denominator: the mean absolute change over a season, or a step if under two seasons.

    Where that is zero, the change over a step, the level or 1 stands in, so it is always positive.
    """
    for lag in (season if len(history) >= 2 * season else 1, 1):
        scale = float(observed_mean(np.abs(history[lag:] - history[:-lag])))
        if scale > 0:
            return scale
    level = float(observed_mean(np.abs(history)))
    return level if level > 0 else 1.0


def score(actuals: np.ndarray, forecasts: np.ndarray, scales: np.ndarray) -> dict[str, np.ndarray]:
    """Every metric of each forecast, and the share of actuals inside its 80% interval.

    Args:
        actuals: (forecasts, horizon).
        forecasts: (forecasts, horizon, quantiles).
        scales: (forecasts,), from `naive_scale`.
    """
    levels = np.array(QUANTILES)
    misses = actuals[..., None] - forecasts
    error = np.abs(misses[..., MEDIAN])
    size = np.abs(actuals) + np.abs(forecasts[..., MEDIAN])
    pinball = 2 * np.maximum(levels * misses, (levels - 1) * misses).mean(-1)
    inside = (misses[..., 0] >= 0) & (misses[..., -1] <= 0)
    mae = observed_mean(error)
    return {
        "mase": mae / scales,
        "sql": observed_mean(pinball) / scales,
        "mae": mae,
        "smape": observed_mean(200 * error / np.where(size > 0, size, 1.0)),
        "coverage": observed_mean(np.where(np.isnan(error), np.nan, inside)),
    }


def score_windows(
    panel: Panel, series: np.ndarray, back: np.ndarray | int, forecasts: np.ndarray
) -> dict[str, np.ndarray]:
    """Score forecasts made `back` steps before the end of the panel's rows `series`."""
    horizon = forecasts.shape[1]
    pairs = np.stack(np.broadcast_arrays(series, back), axis=1)
    windows, inverse = np.unique(pairs, axis=0, return_inverse=True)
    actuals = np.full((len(windows), horizon), np.nan)
    scales = np.ones(len(windows))
    for row, (position, steps) in enumerate(windows):
        values = panel.series(position)
        cutoff = len(values) - steps
        if cutoff > 0:
            future = values[cutoff : cutoff + horizon]
            actuals[row, : len(future)] = future
            scales[row] = naive_scale(values[:cutoff], panel.season)
    return score(actuals[inverse.ravel()], forecasts, scales[inverse.ravel()])
