"""Features of a (series, config) pair, free of units, for rankers that must suit unseen data.

They cost no model runs. Each transform is fitted without the last few windows, and simple
forecasts of what it leaves are scored on those windows.
"""

from dataclasses import dataclass

import numpy as np

from raytai.data.frequencies import cycles
from raytai.data.metrics import observed_mean
from raytai.data.panel import Panel
from raytai.models import transforms
from raytai.models.spaces import LONGEST_CONTEXT, Space

_SERIES = (
    "length",
    "seasons_seen",
    "zero_share",
    "gap_share",
    "level_to_spread",
    "skewness",
    "spikiness",
    "step_change",
    "season_change",
    "cycle_change",
    "horizon_change",
    "recent_change",
    "last_value_surprise",
    "spread_follows_level",
)
_PROBES = ("last", "recent", "long", "repeat")
_TRANSFORM = (*(f"error_of_{probe}" for probe in _PROBES), "error_gain", "level_gain", "swing")
_CONTEXT = ("context", "context_cut", "context_seasons", "context_spread", "context_drift")
_PLAIN = tuple(f"plain_{name}" for name in _TRANSFORM[: len(_PROBES)])
_MEASURED = (*_SERIES, *_PLAIN, *_TRANSFORM, *_CONTEXT)
_POOLED = ("step_change", "season_change", "cycle_change", *_TRANSFORM, "context_spread")
_KNOBS = ("half_patch", *(f"uses_{step}" for step in transforms.STEPS))
DEPARTURES = ("context_cut", *_KNOBS)  # All zero for a model's default config.
FEATURES = (
    *_MEASURED,
    *(f"panel_{name}" for name in _POOLED),
    "panel_size",
    "season",
    "horizon_seasons",
    *_KNOBS,
)


@dataclass(frozen=True)
class PairFeatures:
    """Measurements kept by series, transform and context, and joined only when rows are needed.

    Attributes:
        series: (series, features).
        transform: (series, distinct transforms, features).
        context: (series, distinct contexts, features).
        transform_of: For each config, its position among the distinct transforms.
        context_of: For each config, its position among the distinct contexts.
        fixed: (configs, features) that are the same for every series.
    """

    series: np.ndarray
    transform: np.ndarray
    context: np.ndarray
    transform_of: np.ndarray
    context_of: np.ndarray
    fixed: np.ndarray

    @classmethod
    def measure(cls, histories: Panel, horizon: int, space: Space) -> "PairFeatures":
        names = ["none", *(config.get("transform", "none") for config in space)]
        probed, transform_of = np.unique([_probed(name) for name in names], return_inverse=True)
        lengths = [min(c.get("context_length", LONGEST_CONTEXT), LONGEST_CONTEXT) for c in space]
        contexts, context_of = np.unique(lengths, return_inverse=True)
        series = np.empty((len(histories), len(_SERIES)))
        transform = np.empty((len(histories), len(probed), len(_TRANSFORM)))
        context = np.empty((len(histories), len(contexts), len(_CONTEXT)))
        window = np.clip(histories.lengths // 3, 1, min(horizon, 96))
        count = np.clip(histories.lengths // (4 * window), 1, 4)
        with np.errstate(all="ignore"):  # A flat or empty series has NaN features.
            for steps, windows in np.unique(np.column_stack([window, count]), axis=0):
                alike = np.flatnonzero((window == steps) & (count == windows))
                for rows in transforms.batches(histories, alike):
                    batch = histories.take(rows, last=transforms.lookback(histories))
                    values = batch.matrix(max(batch.lengths.max(), steps + batch.season + 4))
                    series[rows] = _describe(values, batch, histories.lengths[rows], steps)
                    transform[rows] = _probe(values, batch, probed.tolist(), steps, windows)
                    context[rows] = _contexts(values, batch, histories.lengths[rows], contexts)
        used = [[step in transforms.steps(name) for step in transforms.STEPS] for name in names[1:]]
        halved = [[config.get("patch_size") == 8] for config in space]
        shared = np.tile([histories.season, horizon / histories.season], (len(space), 1))
        series = np.hstack([series, transform[:, transform_of[0], : len(_PROBES)]])
        for block in (series, transform, context):
            block[np.isinf(block)] = np.nan
        fixed = np.hstack([shared, halved, used])
        return cls(series, transform, context, transform_of[1:], context_of, fixed)

    def pooled(self, rows: np.ndarray) -> np.ndarray:
        """What the series `rows` say together about each config, (configs, features)."""
        series, transform, context = (
            observed_mean(block[rows], axis=0)
            for block in (self.series, self.transform, self.context)
        )
        shared = np.tile(series, (len(self.fixed), 1))
        means = np.hstack([shared, transform[self.transform_of], context[self.context_of]])
        size = np.full((len(means), 1), len(rows))
        return np.hstack([means[:, [_MEASURED.index(name) for name in _POOLED]], size])

    def table(self, rows: np.ndarray, configs: np.ndarray, pooled: np.ndarray) -> np.ndarray:
        """`FEATURES` of the pairs (rows[i], configs[i])."""
        blocks = (
            self.series[rows],
            self.transform[rows, self.transform_of[configs]],
            self.context[rows, self.context_of[configs]],
            pooled[configs],
            self.fixed[configs],
        )
        return np.hstack(blocks, dtype=np.float32)


def _probed(name: str) -> str:
    """Flipping and despiking make no difference to forecasts as simple as the probes."""
    return "+".join(s for s in transforms.steps(name) if s not in ("flip", "despike")) or "none"


def _spread(values: np.ndarray) -> np.ndarray:
    return np.sqrt(observed_mean((values - observed_mean(values, keepdims=True)) ** 2))


def _log_ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    # Trees split at zero, so equal sizes must give it exactly, whatever the units round to.
    return np.clip(np.log(top / bottom), -4, 4).round(9)


def _describe(values: np.ndarray, batch: Panel, lengths: np.ndarray, steps: int) -> np.ndarray:
    season, cycle = batch.season, max(cycles(batch.freq), default=1)
    values = values[:, -max(512, 4 * cycle) :]
    mean, spread = observed_mean(values), _spread(values)
    standard = (values - mean[:, None]) / spread[:, None]

    def changes(lag: int) -> np.ndarray:
        return np.abs(standard[:, lag:] - standard[:, :-lag])

    seasonal = changes(season)
    usual = observed_mean(seasonal)
    seen = (~np.isnan(values)).sum(axis=1)
    middles = (standard[:, season:] + standard[:, :-season]) / 2
    columns = (
        np.log(lengths),
        np.log(lengths / season),
        (values == 0).sum(axis=1) / seen,
        1 - seen / np.minimum(batch.lengths, values.shape[1]),
        np.clip(np.arcsinh(mean / spread), -4, 4),
        observed_mean(standard * standard * standard),
        np.log(np.sqrt(observed_mean(seasonal**2)) / usual),
        *(np.log(observed_mean(changes(lag)) + 0.01) for lag in (1, season, cycle, steps)),
        _log_ratio(observed_mean(seasonal[:, -max(steps, season) :]), usual),
        _log_ratio(seasonal[:, -1], usual),
        observed_mean((seasonal / usual[:, None] - 1) * middles),
    )
    return np.column_stack(columns)


def _probe(
    values: np.ndarray, batch: Panel, names: list[str], steps: int, windows: int
) -> np.ndarray:
    held = steps * windows
    actuals = values[:, -held:]
    states = {"": transforms.Transformed(values[:, :-held])}

    def state(name: str) -> transforms.Transformed:
        if name not in states:
            before, _, step = name.rpartition("+")
            states[name] = state(before).then(step, batch, held)
        return states[name]

    states["none"] = states[""]
    errors, swings = [], []
    for name in names:
        fitted = state(name)
        left = np.hstack([fitted.values, fitted.forward(actuals)])
        forecasts = fitted.inverse(_simple_forecasts(left, batch.season, steps, windows))
        errors.append(observed_mean(np.abs(forecasts - actuals[..., None]), axis=1))
        swings.append(_spread(forecasts[:, -steps:, 2]))
    error = np.stack(errors, axis=1)  # (series, transforms, probes)
    plain = error[:, [names.index("none")]]
    best, level = np.fmin.reduce(plain, axis=-1), np.fmin.reduce(plain[..., :-1], axis=-1)
    floor = 0.05 * observed_mean(plain)
    columns = (
        *(_log_ratio(probe + floor, best + floor) for probe in error.transpose(2, 0, 1)),
        _log_ratio(np.fmin.reduce(error, axis=-1) + floor, best + floor),
        _log_ratio(np.fmin.reduce(error[..., :-1], axis=-1) + floor, level + floor),
        _log_ratio(np.stack(swings, axis=1) + floor, best + floor),
    )
    return np.stack(columns, axis=-1)


def _simple_forecasts(values: np.ndarray, season: int, steps: int, windows: int) -> np.ndarray:
    """Three flat levels and the last season, for each last window: (series, held steps, probes)."""
    forecasts = np.empty((len(values), windows, steps, len(_PROBES)))
    for window in range(windows):
        past = values[:, : values.shape[1] - (windows - window) * steps]
        for probe, span in enumerate((1, max(season // 2, 4), 4 * max(season, steps))):
            forecasts[:, window, :, probe] = observed_mean(past[:, -span:], keepdims=True)
        forecasts[:, window, :, -1] = past[:, -season:].take(range(steps), axis=1, mode="wrap")
    return forecasts.reshape(len(values), -1, len(_PROBES))


def _contexts(
    values: np.ndarray, batch: Panel, lengths: np.ndarray, contexts: np.ndarray
) -> np.ndarray:
    whole = _spread(values)
    now = observed_mean(values[:, -max(batch.season, 4) :])
    table = []
    for context in contexts:
        seen, spread = np.minimum(lengths, context), _spread(values[:, -context:])
        drift = (now - observed_mean(values[:, -context:])) / spread
        cut = 1 - seen / np.maximum(np.minimum(lengths, LONGEST_CONTEXT), 1)
        columns = (np.log(seen), cut, seen / batch.season, _log_ratio(spread, whole), drift)
        table.append(np.column_stack(columns))
    return np.stack(table, axis=1)
