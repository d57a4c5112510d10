"""Slow-moving parts of a series that can be taken out before a forecast and put back after it.

Each function takes rows padded on the left with NaN, (series, steps), and returns the part over
those steps and `horizon` more. A row's result does not depend on its padding or its neighbours.
"""

import numpy as np

from raytai.data.metrics import observed_mean

MEMORY = 8  # Cycles over which a profile forgets.


def trend(values: np.ndarray, periods: tuple[int, ...], horizon: int) -> np.ndarray:
    """A line at the mean slope, which levels off over as many steps as it was seen for."""
    lag = periods[0]
    changes = values[:, lag:] - values[:, :-lag]
    slope = np.nan_to_num(observed_mean(changes, keepdims=True)) / lag
    seen = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)
    past = np.broadcast_to(np.arange(1 - values.shape[1], 1), values.shape)
    return slope * np.hstack([past, -seen * np.expm1(-np.arange(1, horizon + 1) / seen)])


def season(values: np.ndarray, periods: tuple[int, ...], horizon: int) -> np.ndarray:
    """The season's profile, less the harmonics that noise would explain."""
    return _repeat(_profile(values, periods[0], smooth=True), values.shape[1], horizon)


def cycles(values: np.ndarray, periods: tuple[int, ...], horizon: int) -> np.ndarray:
    """The season's full profile, plus a smooth one of the longer cycle once it has run thrice."""
    width = values.shape[1]
    baseline = _repeat(_profile(values, periods[0], smooth=False), width, horizon)
    for period in periods[1:]:
        rows = (~np.isnan(values)).sum(axis=1) >= 3 * period
        if rows.any():
            rest = values[rows] - baseline[rows, :width]
            baseline[rows] += _repeat(_profile(rest, period, smooth=True), width, horizon)
    return baseline


def lagged(values: np.ndarray, periods: tuple[int, ...], horizon: int) -> np.ndarray:
    """A running mean of earlier seasons, for a seasonal difference.

    The lag is at least the horizon, so what is added back is known: quantiles of differences
    never have to be summed. It is NaN over the first lag.
    """
    lag = periods[0] * -(-horizon // periods[0])
    blocks = _fold(values, lag)
    means = np.full((len(values), blocks.shape[1] + 1, lag), np.nan)
    counts = np.zeros((len(values), lag))
    for index in range(blocks.shape[1]):
        new, old = blocks[:, index], means[:, index]
        counts += ~np.isnan(new)
        updated = old + (new - old) / np.clip(counts, 1, 4)
        means[:, index + 1] = np.where(np.isnan(new), old, np.where(np.isnan(old), new, updated))
    means[:, -1] = np.where(counts, means[:, -1], observed_mean(values, keepdims=True))
    padding = blocks.shape[1] * lag - values.shape[1]
    return means.reshape(len(values), -1)[:, padding : padding + values.shape[1] + horizon]


def even(values: np.ndarray, period: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """The recent level, (series, 1), and the spread at each phase of the season."""
    folded, weights = _recent(values, period)
    profile = _weighted(folded, weights)
    spread = _weighted(np.abs(folded - profile[:, None]), weights)
    if period > 12:  # Neighbouring phases are alike, and each has few samples.
        spread = (2 * spread + np.roll(spread, 1, axis=1) + np.roll(spread, -1, axis=1)) / 4
    return profile.mean(axis=1, keepdims=True), _divisor(spread, 0.25, values.shape[1], horizon)


def ratio(values: np.ndarray, period: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """No level, and the size at each phase of the season: a multiplicative seasonal index."""
    folded, weights = _recent(values, period)
    size = _weighted(np.abs(folded), weights)
    return np.zeros((len(values), 1)), _divisor(size, 0.05, values.shape[1], horizon)


def _divisor(sizes: np.ndarray, floor: float, past: int, horizon: int) -> np.ndarray:
    sizes = sizes + floor * sizes.mean(axis=1, keepdims=True)
    return _repeat(np.where(sizes > 0, sizes, 1.0), past, horizon)


def _recent(values: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    """The last cycles with gaps as zeros, and weights that favour the latest and skip the gaps."""
    folded = _fold(values[:, -3 * MEMORY * period :], period)
    seen = ~np.isnan(folded)
    return np.where(seen, folded, 0.0), seen * (1 - 1 / MEMORY) ** np.arange(seen.shape[1])[
        ::-1, None
    ]


def _profile(values: np.ndarray, period: int, *, smooth: bool) -> np.ndarray:
    """(series, period): a mean by phase that favours recent cycles and discounts outliers."""
    detrended = _less_moving_mean(values[:, -3 * MEMORY * period :], period)
    deviations, recency = _recent(detrended, period)
    seen, weights = recency > 0, recency
    count = np.maximum(seen.sum(axis=(1, 2), keepdims=True), 1)
    for power in (1, 2):
        misses = np.abs(deviations - _weighted(deviations, weights)[:, None]) * seen
        usual = misses.sum(axis=(1, 2), keepdims=True) / count
        weights = recency / np.maximum(misses / (power * usual + 1e-300), 1) ** power
    profile = _weighted(deviations, weights)
    if not smooth:
        return profile
    samples = weights.sum(axis=1) ** 2 / np.maximum((weights**2).sum(axis=1), 1e-300)
    variance = _weighted((deviations - profile[:, None]) ** 2, weights)
    noise = (variance / np.maximum(samples - 1, 0.3)).mean(axis=1, keepdims=True)
    spectrum = np.fft.rfft(profile)
    power_seen = np.abs(spectrum) ** 2 / period
    kept = np.maximum(power_seen - 1.5 * noise, 0) / (power_seen + 1e-300)
    return np.fft.irfft(spectrum * kept, period)


def _less_moving_mean(values: np.ndarray, period: int) -> np.ndarray:
    """Subtract the mean over one period, centred except near a row's two ends."""
    values = values - np.nan_to_num(observed_mean(values, keepdims=True))
    seen = ~np.isnan(values)
    sums, counts = np.zeros((2, len(values), values.shape[1] + 1))
    np.cumsum(np.where(seen, values, 0.0), axis=1, out=sums[:, 1:])
    np.cumsum(seen, axis=1, out=counts[:, 1:])
    period = min(period, values.shape[1])
    totals, sizes = (running[:, period:] - running[:, :-period] for running in (sums, counts))
    starts = np.maximum(np.arange(values.shape[1]) - period // 2, seen.argmax(axis=1)[:, None])
    starts = np.minimum(starts, values.shape[1] - period)
    return values - np.take_along_axis(totals / np.maximum(sizes, 1), starts, axis=1)


def _weighted(folded: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("scp,scp->sp", folded, weights) / np.maximum(weights.sum(axis=1), 1e-300)


def _fold(values: np.ndarray, period: int) -> np.ndarray:
    """(series, cycles, period), with the last cycle ending on the last step."""
    padding = np.full((len(values), -values.shape[1] % period), np.nan)
    return np.hstack([padding, values]).reshape(len(values), -1, period)


def _repeat(profile: np.ndarray, past: int, horizon: int) -> np.ndarray:
    return profile[:, np.arange(-past, horizon) % profile.shape[1]]
