"""The page's two charts, as SVG. They show method names and numbers, and no text of a user's."""

import io

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import (
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
    StrMethodFormatter,
)

from raytai.evaluation.methods import METHODS

_LOOKS = {
    "raytai": ("#1f6fb4", "o"),
    "raytai-1": ("#56b4e9", "o"),
    "stock": ("#222222", "s"),
    "seasonal-naive": ("#999999", "v"),
    "published-ranker": ("#009e73", "D"),
    "optuna": ("#d55e00", "^"),
    "best-fixed": ("#cc79a7", "X"),
    "hindsight": ("#7a4fa3", "P"),
}


def error_against_cost(summary: pd.DataFrame, clock: str) -> bytes:
    """Each method's MASE and time, over stock's. Hindsight rows are lines: no time buys them."""
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log")
    for method, row in summary.iterrows():
        color, marker = _LOOKS[method]
        if METHODS[method].hindsight:
            axes.axhline(row["mase_ratio"], color=color, linestyle="--", label=f"{method}*")
        else:
            time = row[f"{clock}_ratio"]
            axes.plot([time, time], [row["mase_low"], row["mase_high"]], color=color)
            axes.plot(time, row["mase_ratio"], marker, color=color, markersize=9, label=method)
    axes.set_xlabel(f"{'CPU' if clock == 'cpu' else 'Wall-clock'} time, over stock's")
    axes.set_ylabel("MASE, over stock's")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    _ratio_ticks(axes.yaxis)
    axes.grid(color="#eeeeee")
    figure.legend(loc="outside right upper", frameon=False)
    return _svg(figure)


def intervals(summary: pd.DataFrame) -> bytes:
    """Each method's MASE and quantile loss over stock's, with their intervals."""
    figure = Figure(figsize=(9, 0.9 + 0.32 * len(summary)), layout="constrained")
    names = {"mase": "MASE", "sql": "Scaled quantile loss"}
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), names, strict=True):
        axes.set_xscale("log")
        axes.axvline(1, color="#bbbbbb", linewidth=1)
        for place, (method, row) in enumerate(summary.iterrows()):
            color, marker = _LOOKS[method]
            axes.plot([row[f"{metric}_low"], row[f"{metric}_high"]], [-place] * 2, color=color)
            axes.plot(row[f"{metric}_ratio"], -place, marker, color=color)
        labels = [f"{method}{'*' * METHODS[method].hindsight}" for method in summary.index]
        axes.set_yticks(-np.arange(len(summary)), labels)
        axes.set_xlabel(f"{names[metric]}, over stock's")
        _ratio_ticks(axes.xaxis)
    return _svg(figure)


def _ratio_ticks(axis: Axis) -> None:
    """Plain numbers on a log axis, which often spans only a few percent."""
    low, high = axis.get_view_interval()
    narrow = MaxNLocator(8, steps=(1, 2, 5, 10))
    axis.set_major_locator(narrow if high < 4 * low else LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(NullLocator())


def _svg(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()
