"""What a frequency implies: its seasons, and the stamp that lies some steps from another."""

import functools
from typing import TypeAlias

import numpy as np
import pandas as pd

# Offset objects, since aliases differ between pandas versions. None means plain integer steps.
Frequency: TypeAlias = "pd.offsets.BaseOffset | None"

_HOUR, _DAY, _WEEK, _YEAR = 3600, 86_400, 7 * 86_400, 365.2425 * 86_400


@functools.cache
def step_seconds(freq: Frequency) -> float:
    """The mean length of a step. Steps without a frequency count as years: they have no season."""
    if freq is None:
        return _YEAR
    if isinstance(freq, pd.offsets.Tick):
        return freq.nanos / 1e9
    stamps = pd.date_range("1904-01-04", periods=121 if freq.n < 3 else 21, freq=freq)
    return (stamps[-1] - stamps[0]).total_seconds() / (len(stamps) - 1)


@functools.cache
def cycles(freq: Frequency) -> tuple[int, ...]:
    """Up to two natural cycles in steps, shortest first: (24, 168) for hourly data."""
    step = step_seconds(freq)
    spans = (_HOUR, _DAY) if step < 60 else (_DAY, _WEEK, 52 * _WEEK)
    lengths = (round(span / step) for span in spans)
    return tuple(length for length in lengths if length > 1)[:2]


def season_length(freq: Frequency) -> int:
    """The shortest cycle in steps, or 1 where there is none."""
    return next(iter(cycles(freq)), 1)


def shift(origins: pd.Index, steps: np.ndarray, freq: Frequency) -> pd.Index:
    """Move each origin forward by its own number of steps."""
    if freq is None:
        return origins + steps
    if isinstance(freq, pd.offsets.Tick):
        return origins + pd.to_timedelta(steps * freq.nanos)
    order = np.argsort(steps, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(steps[order])) + 1)
    parts = [origins[rows] + int(steps[rows[0]]) * freq for rows in groups]
    return parts[0].append(parts[1:])[np.argsort(order)]
