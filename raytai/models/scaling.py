"""Standardising histories in float64, so that float32 networks lose nothing of a large level."""

from dataclasses import dataclass

import numpy as np

from raytai.data.metrics import observed_mean


@dataclass(frozen=True)
class Scaler:
    """The mean and standard deviation of each row's observed values, each (series, 1)."""

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Scaler":
        mean = np.nan_to_num(observed_mean(matrix, keepdims=True))
        spread = np.sqrt(observed_mean((matrix - mean) ** 2, keepdims=True))
        return cls(mean, np.where(spread > 0, spread, 1.0))

    def scale(self, matrix: np.ndarray) -> np.ndarray:
        """(series, steps) to standard units, as float32. Gaps stay NaN."""
        return ((matrix - self.mean) / self.spread).astype(np.float32)

    def unscale(self, forecasts: np.ndarray) -> np.ndarray:
        """(series, horizon, quantiles) back to the data's units, as float64."""
        return forecasts * self.spread[..., None] + self.mean[..., None]
