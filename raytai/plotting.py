"""Pictures of forecasts."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.figure import Figure

from raytai.data.metrics import MEDIAN
from raytai.data.panel import Panel
from raytai.errors import ConfigError

BLUE, GREY = "#1f6fb4", "#333333"
_TITLE = 60  # Characters.


def plot_forecasts(panel: Panel, quantiles: np.ndarray, ids: Any = None) -> Figure:
    """One chart a series: recent history, the median, and the 40% and 80% intervals."""
    wanted = (
        panel.ids[:6] if ids is None else pd.Index(ids if pd.api.types.is_list_like(ids) else [ids])
    )
    rows = panel.ids.get_indexer(wanted)
    if not len(rows) or (rows < 0).any():
        raise ConfigError(
            f"Cannot plot {list(wanted[rows < 0])}; pass ids such as {panel.ids[0]!r}."
        )
    horizon, columns = quantiles.shape[1], min(len(rows), 2)
    lines = -(-len(rows) // columns)
    figure = Figure(figsize=(11, 0.6 + 2.2 * lines), layout="constrained")
    for place, row in enumerate(rows, start=1):
        axes = figure.add_subplot(lines, columns, place)
        recent = panel.take([row], last=max(4 * horizon, 2 * panel.season, 48))
        stamps = recent.stamps(np.arange(-len(recent.values), horizon))
        if isinstance(stamps, pd.DatetimeIndex):
            stamps = stamps.tz_localize(None)  # Wall-clock time, as in the data.
            axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(maxticks=7, minticks=3))
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        past, future = stamps[:-horizon], stamps[-horizon:]
        seen = np.pad(np.isfinite(recent.values), 1)
        alone = (seen[1:-1] & ~seen[:-2] & ~seen[2:]).tolist()  # A line would not show these.
        axes.plot(past, recent.values, ".-", color=GREY, lw=1, markevery=alone, label="history")
        marker = "o" if horizon == 1 else None
        axes.plot(future, quantiles[row, :, MEDIAN], color=BLUE, marker=marker, label="median")
        for inset, label in ((0, "80% interval"), (2, "40% interval")):
            low, high = quantiles[row, :, inset], quantiles[row, :, -1 - inset]
            alpha = 0.15 + 0.06 * inset
            width = 8 if horizon == 1 else 0  # One step has no area, only an outline.
            axes.fill_between(future, low, high, color=BLUE, alpha=alpha, lw=width, label=label)
        title = str(panel.ids[row])
        title = title if len(title) <= _TITLE else f"{title[: _TITLE - 1]}…"
        axes.set_title(title, loc="left", fontsize=10, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    return figure
