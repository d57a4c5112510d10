"""From scores to ratios to the stock model, with bootstrap intervals, over one panel or many."""

from typing import Any

import numpy as np
import pandas as pd

from raytai.data.metrics import METRICS
from raytai.errors import ConfigError, DataError

RESAMPLES = 2000
CONFIDENCE = 0.95
_KEYS = ["panel", "series", "window"]
_CLOCKS = ("cpu", "wall")
_TINY = 1e-12  # Makes two errors of zero equal.


def by_panel(scores: pd.DataFrame, *, reference: str = "stock") -> pd.DataFrame:
    """`summarise` for each panel on its own, indexed by method and panel."""
    scores = scores if "panel" in scores else scores.assign(panel="")
    base = scores[scores["method"] == reference].dropna(subset="mase")
    if reference not in set(scores["method"]):
        raise ConfigError(f"The scores have no {reference!r} rows to compare with; run it too.")
    if base.empty:
        raise DataError("No scored window holds a value; drop the missing end of the series.")
    pairs = scores.merge(base, on=_KEYS, suffixes=("", "_base"))
    groups = pairs.groupby(["method", "panel"], sort=False)
    table = pd.DataFrame.from_dict({key: _panel(rows) for key, rows in groups}, orient="index")
    return table.rename_axis(["method", "panel"])


def summarise(scores: pd.DataFrame, *, reference: str = "stock") -> pd.DataFrame:
    """A row for each method, compared with `reference` on the forecasts that both made.

    Args:
        scores: Rows from `run_method`. With a `panel` column, errors and their ratios are geometric
            means over panels, and intervals resample panels. Without, intervals resample series,
            or the windows of a lone series.
        reference: The method that ratios are to.

    Returns:
        `series`, `forecasts` and `failed` (counts); each metric with its `_ratio`, and that ratio's
        95% interval `_low` to `_high` and `_worst` panel value; `worst_panel`, by MASE; `coverage`;
        `runs`, `cpu_seconds` and `wall_seconds` a forecast; and their `cpu_ratio` and `wall_ratio`.
    """
    methods = by_panel(scores, reference=reference).groupby("method", sort=False)
    rows = {method: _overall(panels.droplevel("method")) for method, panels in methods}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def _panel(pairs: pd.DataFrame) -> dict[str, Any]:
    made = pairs.dropna(subset="mase")
    series = made["series"].nunique()
    row = {"series": series, "forecasts": len(pairs), "failed": len(pairs) - len(made)}
    units = made.groupby("series" if series > 1 else "window", sort=False)
    for metric in METRICS:
        own, base = units[[metric, f"{metric}_base"]].sum().to_numpy().T + _TINY
        draws = _draws(len(own))
        row[metric] = made[metric].mean()
        row[f"{metric}_ratio"] = own.sum() / base.sum() if len(own) else np.nan
        row |= _interval(metric, own[draws].sum(axis=1) / base[draws].sum(axis=1))
    row |= {"coverage": made["coverage"].mean(), "runs": pairs["runs"].mean()}
    for clock in _CLOCKS:
        row[f"{clock}_seconds"] = seconds = pairs[f"{clock}_seconds"].mean()
        row[f"{clock}_ratio"] = (seconds + _TINY) / (pairs[f"{clock}_seconds_base"].mean() + _TINY)
    return row


def _overall(panels: pd.DataFrame) -> dict[str, Any]:
    row = {name: panels[name].sum() for name in ("series", "forecasts", "failed")}
    for metric in METRICS:
        ratios = panels[f"{metric}_ratio"].to_numpy()
        row[metric] = _geometric_mean(panels[metric].to_numpy())
        row[f"{metric}_ratio"] = _geometric_mean(ratios)
        if len(panels) > 1:
            row |= _interval(metric, _geometric_mean(ratios[_draws(len(ratios))]))
        else:
            row |= panels[[f"{metric}_low", f"{metric}_high"]].iloc[0].to_dict()
        row[f"{metric}_worst"] = ratios.max()
    row["worst_panel"] = panels.index[panels["mase_ratio"].to_numpy().argmax()]
    row["coverage"] = panels["coverage"].mean()
    weights = panels["forecasts"].to_numpy() / row["forecasts"]
    row["runs"] = weights @ panels["runs"]
    for clock in _CLOCKS:
        seconds = panels[f"{clock}_seconds"] + _TINY
        row[f"{clock}_seconds"] = weights @ seconds
        row[f"{clock}_ratio"] = weights @ seconds / (weights @ (seconds / panels[f"{clock}_ratio"]))
    return row


def _geometric_mean(values: np.ndarray) -> Any:
    return np.exp(np.log(np.maximum(values, np.finfo(float).tiny)).mean(axis=-1))


def _draws(size: int) -> np.ndarray:
    """Seeded resamples of `size` things; none where there is only one thing to draw."""
    return np.random.default_rng(0).integers(max(size, 1), size=(RESAMPLES * (size > 1), size))


def _interval(metric: str, ratios: np.ndarray) -> dict[str, float]:
    tail = (1 - CONFIDENCE) / 2
    low, high = np.quantile(ratios, [tail, 1 - tail]) if len(ratios) else (np.nan, np.nan)
    return {f"{metric}_low": low, f"{metric}_high": high}
