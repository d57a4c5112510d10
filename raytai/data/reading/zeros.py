"""Data that lists only what happened: where it is silent, the value is zero."""

from dataclasses import replace

import numpy as np
import pandas as pd

from raytai.data.frequencies import step_seconds
from raytai.data.panel import Panel
from raytai.data.reading.request import MAX_POINTS, Request, check_size


def fill_with_zeros(panel: Panel, request: Request) -> Panel:
    """Zeros in every gap, and from each series' end to the latest one."""
    lengths = panel.lengths + _steps_to_the_end(panel)
    check_size(int(lengths.sum(dtype=float)), MAX_POINTS, "points")
    offsets = np.append(0, lengths.cumsum())
    values = np.zeros(offsets[-1])
    for row, start in enumerate(offsets[:-1]):
        values[start : start + panel.lengths[row]] = np.nan_to_num(panel.series(row))
    if filled := len(values) - np.count_nonzero(~np.isnan(panel.values)):
        request.note(f"{filled:,} step(s) have no value and count as 0.")
    return replace(panel, values=values, offsets=offsets)


def _steps_to_the_end(panel: Panel) -> np.ndarray:
    ends = panel.stamps(np.array([-1]))
    if panel.freq is None:
        return (ends.max() - ends).to_numpy()
    span = (ends.max() - ends.min()).total_seconds() / step_seconds(panel.freq)
    check_size(int(span), MAX_POINTS, "points")
    steps = pd.date_range(ends.min(), ends.max(), freq=panel.freq)
    return len(steps) - steps.searchsorted(ends, "right")
