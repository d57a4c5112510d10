"""Feeding a model batches of similar length, sized to suit its device."""

from collections.abc import Iterator

import numpy as np

from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel
from raytai.errors import ModelError
from raytai.models.forecaster import Forecaster
from raytai.models.spaces import Config

# Points in a batch, horizon included. A CPU is fastest while a batch stays in its cache.
BATCH_POINTS = {"cpu": 16_384, "cuda": 1_048_576}


def length_batches(lengths: np.ndarray, points: int) -> Iterator[np.ndarray]:
    """Rows in batches of about `points` at most, longest first, none much padded."""
    order = np.argsort(-lengths, kind="stable")
    descending = -lengths[order]
    start = 0
    while start < len(order):
        longest = int(lengths[order[start]])
        alike = int(np.searchsorted(descending, -(0.8 * longest - 32), side="right"))
        stop = min(alike, start + max(1, points // max(longest, 1)))
        yield order[start:stop]
        start = stop


def predict_in_batches(
    model: Forecaster, histories: Panel, horizon: int, config: Config
) -> np.ndarray:
    """Call `model.predict` batch by batch. The model's `device` attribute sets their size."""
    forecasts = np.empty((len(histories), horizon, len(QUANTILES)))
    points = BATCH_POINTS["cuda" if "cuda" in str(getattr(model, "device", "")) else "cpu"]
    for rows in length_batches(histories.lengths + horizon, points):
        predicted = np.asarray(model.predict(histories.take(rows), horizon, config))
        if predicted.shape != forecasts[rows].shape:
            raise ModelError(
                f"{model.name}.predict returned shape {predicted.shape}; it must return (series, "
                f"horizon, quantiles 0.1 to 0.9), here {forecasts[rows].shape}."
            )
        forecasts[rows] = predicted
    return forecasts
