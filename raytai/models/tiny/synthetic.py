"""Generated series, for the tiny models to meet more kinds of behaviour than real panels hold."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from raytai.data.frequencies import Frequency, cycles
from raytai.data.panel import Panel

# Each frequency's length in steps and its share of the generated series.
_FREQUENCIES = {
    "min": (4000, 0.03),
    "5min": (4000, 0.15),
    "15min": (3000, 0.06),
    "30min": (3000, 0.04),
    "h": (3000, 0.27),
    "6h": (1200, 0.02),
    "D": (1200, 0.17),
    "B": (900, 0.03),
    "W": (400, 0.06),
    "MS": (360, 0.12),
    "QS": (140, 0.03),
    None: (80, 0.02),
}


def synthetic_panels(count: int, seed: int) -> list[tuple[Panel, float]]:
    """About `count` series, as one panel for each frequency with its share of them."""
    rng = np.random.default_rng(seed)
    panels = []
    for freq, (length, share) in _FREQUENCIES.items():
        periods = cycles(Panel.from_arrays([[0.0]], freq=freq).freq)
        series = [_series(rng, length, periods) for _ in range(max(1, round(count * share)))]
        panels.append((dated(series, freq), share))
    return panels


def dated(series: Sequence[ArrayLike], freq: Frequency | str) -> Panel:
    """A panel with invented dates, from which a model that reads them can tell the frequency."""
    return Panel.from_arrays(series, freq=freq, start="1995-01-01" if freq else None)


def _series(rng: Generator, length: int, periods: tuple[int, ...]) -> np.ndarray:
    coarse = length < 500  # Months and quarters mostly trend; finer data mostly hovers.
    season = np.zeros(length)
    if periods and rng.random() < (0.6 if periods[0] > 200 else 0.85):
        season = _season(rng, length, periods) * _between(rng, 0.15, 3)
    if rng.random() < (0.04 if coarse else 0.15):
        period = rng.choice([float(rng.integers(2, 32)), 12, 6, _between(rng, 8, 300)])
        season += _season(rng, length, (float(period),)) * _between(rng, 0.2, 3)
    level = _wander(rng, length, _between(rng, 10, 3 * length)) * _between(rng, 0.03, 2)
    if rng.random() < (0.8 if coarse else 0.2):
        slope = _wander(rng, length, _between(rng, 4, length)) * _between(rng, 0.2, 2)
        level += np.cumsum(slope + rng.normal(0.7, 1)) * _between(rng, 1, 25) / length
    if rng.random() < 0.3:
        level += _regimes(rng, length) * _between(rng, 0.2, 4)
    noise = rng.standard_t(_between(rng, 2.5, 40), length) * _between(rng, 0.02, 1)
    if rng.random() < 0.7:
        noise += _wander(rng, length, _between(rng, 0.7, 40)) * _between(rng, 0.05, 1.2)
    if rng.random() < 0.3:
        noise *= np.exp(rng.uniform(0.2, 0.8) * _wander(rng, length, _between(rng, 5, 400)))
    values = _observe(rng, level + season, noise)
    if rng.random() < 0.3:
        values += _spikes(rng, length) * values.std() * _between(rng, 0.5, 25)
    if rng.random() < 0.12:
        outage = rng.choice([np.nan, values.min()], p=[0.7, 0.3])
        for start in rng.integers(0, length, rng.integers(1, 2 + length // 60)):
            values[start : start + int(_between(rng, 1, 2 + length / 40))] = outage
    return values


def _observe(rng: Generator, signal: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """A measurement of the signal: as it is, multiplicative, counted, clipped or rounded."""
    kind = rng.choice(["plain", "product", "count", "clip", "round"], p=[0.35, 0.3, 0.2, 0.1, 0.05])
    values = signal + noise
    standard = (values - values.mean()) / values.std()
    if kind == "product":
        return np.exp(standard.clip(-5, 5) * _between(rng, 0.1, 1.1))
    if kind == "count":
        drive = signal + noise * rng.random() ** 2
        drive = ((drive - drive.mean()) / drive.std()).clip(-4, 4)
        rate = np.exp(drive * rng.uniform(0.2, 1.3))
        rate = rate if rng.random() < 0.5 else np.maximum(drive + rng.uniform(-0.5, 2), 0.005)
        rate = rate / rate.mean() * _between(rng, 0.1, 60)
        if rng.random() < 0.3:  # Planned events, most of which happen.
            return rng.binomial(rate.round().astype(int), rng.uniform(0.6, 0.98)).astype(float)
        return rng.poisson(rate).astype(float)
    if kind == "clip":
        return standard.clip(rng.uniform(-1.5, 0.6), rng.choice([np.inf, rng.uniform(0.8, 2)]))
    return np.round(standard * _between(rng, 0.7, 6)) if kind == "round" else values


def _season(rng: Generator, length: int, periods: tuple[float, ...]) -> np.ndarray:
    """A cycle whose shape and strength may drift, and may differ over the longer cycle."""
    steps = np.arange(length) + rng.integers(10_000)
    season = _shape(rng, steps, periods[0])
    if rng.random() < 0.6:
        slow = _between(rng, 5, 300) * periods[0]
        drift = _regimes(rng, length) if rng.random() < 0.25 else _wander(rng, length, slow)
        season += _shape(rng, steps, periods[0]) * drift * _between(rng, 0.1, 0.9)
    if rng.random() < 0.4:
        strength = _wander(rng, length, _between(rng, 0.5, 40) * periods[0])
        season = (season - season.min() * rng.integers(2)) * np.exp(strength * rng.random() / 2)
    if len(periods) > 1 and rng.random() < 0.6:
        if periods[1] == 7 * periods[0] and rng.random() < 0.7:
            resting = steps % periods[1] // periods[0] < rng.integers(1, 3)
            other = 0.4 * rng.random() * _shape(rng, steps, periods[0]) - rng.uniform(-0.3, 1.2)
            season = np.where(resting, season * rng.random() + other, season)
        else:
            season += _shape(rng, steps, periods[1]) * _between(rng, 0.15, 1.5)
    return season


def _shape(rng: Generator, steps: np.ndarray, period: float) -> np.ndarray:
    """A repeating shape of unit deviation: smooth or jagged, and perhaps peaked or square."""
    size = int(np.ceil(period))
    harmonics = np.arange(1, size // 2 + 1) ** -rng.uniform(0, 2.5)
    spectrum = harmonics * (rng.normal(size=len(harmonics)) + 1j * rng.normal(size=len(harmonics)))
    shape = np.fft.irfft(np.concatenate([[0], spectrum]), size)
    shape /= shape.std()
    bend = rng.random()
    if bend < 0.3:
        shape = np.exp(shape * rng.uniform(0.5, 3))
    elif bend < 0.45:
        shape = np.tanh(4 * shape)
    return ((shape - shape.mean()) / shape.std())[(steps % period).astype(int)]


def _wander(rng: Generator, length: int, memory: float) -> np.ndarray:
    """A first-order autoregression of unit deviation that forgets over `memory` steps."""
    return _fading(rng.normal(size=length), memory) * np.sqrt(1 - np.exp(-2 / memory))


def _spikes(rng: Generator, length: int) -> np.ndarray:
    events = rng.random(length) < _between(rng, 1 / length, 0.05)
    sizes = rng.lognormal(-0.5, rng.uniform(0.1, 1), length) * rng.choice([1, -0.4], p=[0.8, 0.2])
    return _fading(events * sizes, _between(rng, 0.1, 5))


def _regimes(rng: Generator, length: int) -> np.ndarray:
    """A level that jumps at random times, to and fro between a few values or ever onwards."""
    regime = np.cumsum(rng.random(length) < _between(rng, 1.5, 2 + length / 30) / length)
    if rng.random() < 0.5:
        return rng.choice(rng.normal(size=3), regime[-1] + 1)[regime]
    return np.cumsum(rng.normal(0, 0.6, regime[-1] + 1))[regime]


def _fading(shocks: np.ndarray, memory: float) -> np.ndarray:
    size = 2 * len(shocks)
    kernel = np.exp(-np.minimum(np.arange(len(shocks)) / memory, 60))
    return np.fft.irfft(np.fft.rfft(shocks, size) * np.fft.rfft(kernel, size))[: len(shocks)]


def _between(rng: Generator, low: float, high: float) -> float:
    """A log-uniform draw."""
    return low * (high / low) ** rng.random()
