"""Input transforms, named by their steps: "log+season" takes logs, then removes the season.

At each future step the way back is a monotone map fixed by the history alone, so it is right for
every quantile and not just the median.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from raytai.data.frequencies import cycles
from raytai.data.metrics import MEDIAN, observed_mean
from raytai.data.panel import Panel
from raytai.errors import ConfigError
from raytai.models import components
from raytai.models.grouping import length_batches

Inverse = Callable[[np.ndarray], np.ndarray]

_COMPONENTS = {
    "season": components.season,
    "cycles": components.cycles,
    "difference": components.lagged,
    "trend": components.trend,
}
_DIVISORS = {"even": components.even, "ratio": components.ratio}
_SEASONAL = {"season", "cycles", "difference", *_DIVISORS}
STEPS = ("sqrt", "log", *_COMPONENTS, *_DIVISORS, "despike", "flip")
_NAMES = (
    "none",
    "flip",
    "despike",
    "sqrt",
    "log",
    "trend",
    "log+trend",
    "season",
    "sqrt+season",
    "log+season+trend",
    "cycles",
    "sqrt+cycles",
    "sqrt+cycles+despike+flip",
    "sqrt+cycles+even",
    "log+cycles+trend",
    "log+difference",
    "ratio",
)
_MAX_LOOKBACK = 8192
# A profile fitted on the history absorbs some of its noise, so the model sees less than the future
# will bring. For a mean of n cycles the shortfall is sqrt((n + 1) / (n - 1)).
_FITTED = {"season", "cycles", *_DIVISORS}
_WIDENING = ((components.MEMORY + 1) / (components.MEMORY - 1)) ** 0.5


def steps(name: str) -> list[str]:
    parts = [] if name == "none" else str(name).split("+")
    if not set(parts) <= set(STEPS):
        raise ConfigError(
            f"Unknown transform {name!r}; use 'none', or join some of {', '.join(STEPS)} with '+'."
        )
    return parts


def names(n_cycles: int) -> list[str]:
    """The transforms worth trying on a frequency with this many natural cycles."""
    return [name for name in _NAMES if n_cycles or not _SEASONAL & set(steps(name))]


def applicable(wanted: Iterable[str], histories: Panel) -> dict[str, np.ndarray]:
    """Which histories each transform can act on. It leaves the others as they are."""
    season = histories.season
    shortest = {name: 2 * season + 2 if _SEASONAL & set(steps(name)) else 4 for name in wanted}
    return {name: (histories.lengths >= n) & (name != "none") for name, n in shortest.items()}


def lookback(histories: Panel) -> int:
    """The steps that a transform learns from. This is apart from the model's context."""
    return int(np.clip(12 * max(cycles(histories.freq), default=1), 2048, _MAX_LOOKBACK))


def batches(histories: Panel, rows: np.ndarray) -> Iterator[np.ndarray]:
    """`rows` in groups of similar length that are small enough to stay in a CPU's cache."""
    for batch in length_batches(np.minimum(histories.lengths[rows], lookback(histories)), 65_536):
        yield rows[batch]


@dataclass(frozen=True)
class Transformed:
    """Histories after some steps.

    Attributes:
        values: (series, steps), padded on the left with NaN.
        inverse: Maps (series, horizon, quantiles) back to the data's units.
        forward: Maps actual future values, (series, horizon), as the history was mapped.
    """

    values: np.ndarray
    inverse: Inverse = np.positive
    forward: Inverse = np.positive

    def then(self, step: str, histories: Panel, horizon: int) -> "Transformed":
        recent = lookback(histories)
        if step in _COMPONENTS:
            periods = cycles(histories.freq) or (1,)
            last = _remove(_COMPONENTS[step], self.values, periods, horizon, recent)
        elif step in _DIVISORS:
            last = _divide(self.values, *_DIVISORS[step](self.values, histories.season, horizon))
        else:
            last = _POINTWISE[step](self.values, self.values[:, -recent:])
        return Transformed(
            last.values,
            lambda forecasts: self.inverse(last.inverse(forecasts)),
            lambda actuals: last.forward(self.forward(actuals)),
        )


def apply(name: str, histories: Panel, context: int, horizon: int) -> tuple[np.ndarray, Inverse]:
    """The last `context` transformed steps, or all there are, and the way back."""
    width = min(max(context, lookback(histories)), int(histories.lengths.max()))
    state = Transformed(histories.matrix(width))
    for step in steps(name):
        state = state.then(step, histories, horizon)
    if _FITTED & set(steps(name)):
        return state.values[:, -context:], lambda forecasts: state.inverse(_widened(forecasts))
    return state.values[:, -context:], state.inverse


def _widened(forecasts: np.ndarray) -> np.ndarray:
    median = forecasts[..., MEDIAN, None]
    return median + _WIDENING * (forecasts - median)


def _remove(
    component: Callable[..., np.ndarray],
    values: np.ndarray,
    periods: tuple[int, ...],
    horizon: int,
    recent: int,
) -> Transformed:
    # What lies before the lookback becomes a gap: the component is not known there.
    part = component(values[:, -recent:], periods, horizon)
    past = np.hstack([np.full((len(values), max(values.shape[1] - recent, 0)), np.nan), part])
    future = part[:, -horizon:]
    return Transformed(
        values - past[:, :-horizon],
        lambda forecasts: forecasts + future[..., None],
        lambda actuals: actuals - future,
    )


def _divide(values: np.ndarray, level: np.ndarray, divisor: np.ndarray) -> Transformed:
    past, future = np.hsplit(divisor, [values.shape[1]])
    return Transformed(
        (values - level) / past,
        lambda forecasts: forecasts * future[..., None] + level[..., None],
        lambda actuals: (actuals - level) / future,
    )


def _sqrt(values: np.ndarray, recent: np.ndarray) -> Transformed:
    def root(x: np.ndarray) -> np.ndarray:
        return np.copysign(np.sqrt(np.abs(x)), x)

    return Transformed(root(values), lambda forecasts: forecasts * np.abs(forecasts), root)


def _log(values: np.ndarray, recent: np.ndarray) -> Transformed:
    """A logarithm that turns linear near zero, so that zeros and negative values are fine."""
    level = observed_mean(np.abs(recent), keepdims=True)
    unit = np.where(level > 0, 0.1 * level, 1.0)
    logs = np.arcsinh(values / unit)
    limit = np.fmax.reduce(np.abs(logs), axis=1)[:, None, None] + 3  # Twenty times the record.
    return Transformed(
        logs,
        lambda forecasts: np.sinh(np.clip(forecasts, -limit, limit)) * unit[..., None],
        lambda actuals: np.arcsinh(actuals / unit),
    )


def _despike(values: np.ndarray, recent: np.ndarray) -> Transformed:
    """Pull lone outliers towards their neighbours. The future's units do not change."""
    padded = np.pad(values, ((0, 0), (3, 3)), mode="edge")
    nearby = np.sort(np.lib.stride_tricks.sliding_window_view(padded, 7, axis=1), axis=-1)
    whole = ~np.isnan(nearby[..., -1])
    excess = np.where(whole, values - nearby[..., 3], np.nan)
    excess[:, :3] = np.nan  # As next to padding, so that the batch makes no difference.
    limit = 3 * observed_mean(np.abs(excess[:, 3 - recent.shape[1] :]), keepdims=True)
    return Transformed(values - np.nan_to_num(excess - np.clip(excess, -limit, limit)))


def _flip(values: np.ndarray, recent: np.ndarray) -> Transformed:
    return Transformed(-values, lambda forecasts: -forecasts[..., ::-1], np.negative)


_POINTWISE = {"sqrt": _sqrt, "log": _log, "despike": _despike, "flip": _flip}
