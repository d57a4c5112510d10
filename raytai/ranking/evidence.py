"""Backtests pooled over a panel.

One series' backtest is mostly noise, so a search per series fits noise. Here a Bayesian linear
model learns what each knob's value does on the whole panel, as a correction to the ranker.
"""

from collections.abc import Iterator

import numpy as np

from raytai.data.metrics import observed_mean
from raytai.models import transforms
from raytai.models.spaces import Config, Space

# Prior standard deviations, as shares of the default's error.
EFFECT_WITH_RANKER, EFFECT_WITHOUT = 0.025, 0.06
TRUST = 0.3  # Of the factor by which the ranker's scores are off on this panel.
SAME_DATE = 0.03  # The correlation of two series' luck in one window.


class Evidence:
    """What is believed about each config's change in error from the default.

    Args:
        space: The configs.
        prior: The ranker's changes, (series, configs); zeros if there is no ranker.
    """

    def __init__(self, space: Space, prior: np.ndarray) -> None:
        self._prior = prior
        traits = [set(_traits(config)) for config in space]
        names = sorted(set().union(*traits))
        design = np.array([[name in own for name in names] for own in traits], dtype=float)
        self._design = design - design[0]
        effect = EFFECT_WITH_RANKER if prior.any() else EFFECT_WITHOUT
        self._spreads = np.array([*[effect] * len(names), TRUST])
        self._mean = np.zeros(len(names) + 1)
        self._covariance = np.diag(self._spreads**2)

    def update(self, series: np.ndarray, configs: np.ndarray, losses: np.ndarray) -> None:
        """Believe these backtests: `configs` and `losses` are (windows, runs), NaN for no run."""
        typical = observed_mean(losses, keepdims=True)
        useful = (np.isfinite(losses).sum(axis=1) > 1) & (typical[:, 0] > 0)
        if not useful.any():
            return
        series, configs, losses, typical = (a[useful] for a in (series, configs, losses, typical))
        seen = np.isfinite(losses)
        changes = np.clip(2 * (losses - typical) / (typical + typical.mean()), -1, 1)
        prior = self._prior[series[:, None], configs]
        table = np.dstack([self._design[configs], prior, changes - prior])
        table[~seen] = np.nan
        table = (table - observed_mean(table, axis=1, keepdims=True))[seen]  # Paired by window.
        inputs, surprise = table[:, :-1], table[:, -1]
        # A few windows say little about the noise, so start from a usual level.
        noise = (surprise @ surprise + 10 * 0.15**2) / (seen.sum() - len(seen) + 10)
        noise *= 1 + SAME_DATE * (len(seen) - 1)
        self._covariance = np.linalg.inv(inputs.T @ inputs / noise + np.diag(self._spreads**-2))
        self._mean = self._covariance @ inputs.T @ surprise / noise

    def expected(self) -> np.ndarray:
        """(series, configs)."""
        trust = max(1 + self._mean[-1], 0.2)
        return (trust * self._prior + self._design @ self._mean[:-1]).astype(np.float32)

    def doubt(self) -> np.ndarray:
        """The standard deviation of each config's panel-wide effect, (configs,)."""
        spread = self._design @ self._covariance[:-1, :-1]
        return np.sqrt((spread * self._design).sum(axis=1))

    def plausible(self, series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A draw of the changes for each of `series`: trying its best is Thompson sampling."""
        root = np.linalg.cholesky(self._covariance)[:-1]
        luck = rng.standard_normal((len(series), len(self._mean))) @ root.T
        return self.expected()[series] + luck @ self._design.T


def _traits(config: Config) -> Iterator[str]:
    yield from (f"{knob}={value}" for knob, value in config.items())
    yield from transforms.steps(config.get("transform", "none"))
