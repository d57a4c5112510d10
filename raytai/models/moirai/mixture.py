"""Quantiles of Moirai's predictive distribution, from its CDF and without sampling.

The distribution mixes a Student's t, a narrow normal, a log-normal and a negative binomial. The
last makes the CDF jump at 0, 1, 2, ..., so each quantile is found in two stages: a search for the
whole numbers that it lies between, and then Newton's method where the CDF is smooth.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from raytai.data.metrics import QUANTILES

_TOLERANCE = 1e-8  # In probability: less than the float32 parameters resolve.
_DOUBLINGS = 40  # So no quantile is past 1e12 standard deviations.
_NEWTON_STEPS = 100
_CHUNK = 4096  # Distributions solved at once, to stay in the CPU's cache.


class Mixture(NamedTuple):
    """The parameters of many mixtures, as arrays of one shape. The four weights sum to 1."""

    t_weight: np.ndarray
    normal_weight: np.ndarray
    count_weight: np.ndarray
    log_weight: np.ndarray
    t_df: np.ndarray
    t_loc: np.ndarray
    t_scale: np.ndarray
    normal_loc: np.ndarray
    normal_scale: np.ndarray
    count_total: np.ndarray
    count_logits: np.ndarray
    log_loc: np.ndarray
    log_scale: np.ndarray

    def take(self, rows: np.ndarray) -> "Mixture":
        return Mixture(*(parameter[rows] for parameter in self))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return self.smooth_cdf(x) + self.count_cdf(np.floor(x))

    def count_cdf(self, whole: np.ndarray) -> np.ndarray:
        """The negative binomial's share of the CDF."""
        stop = special.expit(-self.count_logits)
        share = special.betainc(self.count_total, np.maximum(whole, 0) + 1, stop)
        return np.where(whole >= 0, self.count_weight * share, 0.0)

    def smooth_cdf(self, x: np.ndarray) -> np.ndarray:
        """The three continuous components' share of the CDF."""
        t, normal, log = self._scores(x)
        return (
            self.t_weight * special.stdtr(self.t_df, t)
            + self.normal_weight * special.ndtr(normal)
            + self.log_weight * special.ndtr(log)
        )

    def smooth_density(self, x: np.ndarray) -> np.ndarray:
        t, normal, log = self._scores(x)
        half = (self.t_df + 1) / 2
        peak = special.gammaln(half) - special.gammaln(self.t_df / 2)
        student = np.exp(peak - half * np.log1p(t**2 / self.t_df)) / np.sqrt(self.t_df / 2)
        return (
            self.t_weight * student / self.t_scale
            + self.normal_weight * np.exp(-(normal**2) / 2) / self.normal_scale
            + self.log_weight * np.exp(-(log**2) / 2) / (self.log_scale * np.where(x > 0, x, 1))
        ) / np.sqrt(2 * np.pi)

    def _scores(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        log = np.log(x, out=np.full_like(x, -np.inf), where=x > 0)
        return (
            (x - self.t_loc) / self.t_scale,
            (x - self.normal_loc) / self.normal_scale,
            (log - self.log_loc) / self.log_scale,
        )


def quantiles(mixture: Mixture) -> np.ndarray:
    """The least x at which the CDF reaches each of the levels 0.1 to 0.9, (*shape, 9)."""
    flat = Mixture(*(parameter.ravel() for parameter in mixture))
    found = np.full((len(flat.t_loc), len(QUANTILES)), np.nan)
    finite = np.flatnonzero(np.isfinite(flat).all(axis=0))
    for start in range(0, len(finite), _CHUNK):
        rows = finite[start : start + _CHUNK]
        found[rows] = _invert(flat.take(rows))
    return found.reshape(*mixture.t_loc.shape, len(QUANTILES))


def _invert(mixture: Mixture) -> np.ndarray:
    owners = np.arange(len(mixture.t_loc)).repeat(len(QUANTILES))
    levels = np.tile(QUANTILES, len(mixture.t_loc))
    high = _ceilings(mixture, owners, levels)
    each = mixture.take(owners)
    # Two scales below its centre, a t of two degrees or more has less than 0.1 of its mass left.
    lowest = np.minimum(each.t_loc - 2 * each.t_scale, each.normal_loc - 2 * each.normal_scale)
    low = np.where(high > 0, high - 1, np.minimum(lowest, -1))
    return _solve(each, levels - each.count_cdf(high - 1), low, high).reshape(-1, len(QUANTILES))


def _ceilings(mixture: Mixture, owners: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The least whole number, 0 or more, at which the CDF of each level's owner reaches it."""
    low, high = np.full(len(levels), -1.0), np.zeros(len(levels))
    short = np.ones(len(levels), dtype=bool)
    for doubling in range(_DOUBLINGS):
        whole = 2.0**doubling - 1
        short &= mixture.cdf(np.full_like(mixture.t_loc, whole))[owners] < levels
        if not short.any():
            break
        low[short], high[short] = whole, 2 * whole + 1
    while len(rows := np.flatnonzero(high - low > 1)):
        middle = (low[rows] + high[rows]) // 2
        reached = mixture.take(owners[rows]).cdf(middle) >= levels[rows]
        high[rows[reached]], low[rows[~reached]] = middle[reached], middle[~reached]
    return high


def _solve(mixture: Mixture, targets: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Where the smooth CDF reaches each target; `high` if only the jump there reaches it."""
    found, rows = high.copy(), np.arange(len(high))
    x, stride = high, 2 * (high - low)
    for _ in range(_NEWTON_STEPS):
        found[rows] = x
        excess = mixture.smooth_cdf(x) - targets
        low, high = np.where(excess < 0, x, low), np.where(excess < 0, high, x)
        unsolved = np.flatnonzero((np.abs(excess) > _TOLERANCE) & (np.nextafter(low, high) < high))
        if not len(unsolved):
            break
        mixture = mixture.take(unsolved)
        rows, targets, x, stride, excess, low, high = (
            array[unsolved] for array in (rows, targets, x, stride, excess, low, high)
        )
        newton = x - excess / np.maximum(mixture.smooth_density(x), 1e-300)
        # Halve the bracket where Newton's step leaves it, or shrinks too slowly to converge.
        trusted = (low < newton) & (newton < high) & (np.abs(newton - x) < stride / 2)
        step = np.where(trusted, newton, (low + high) / 2)
        x, stride = step, np.where(trusted, np.abs(step - x), high - low)
    return found
