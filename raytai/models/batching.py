"""Feeding a model batches of similar length, sized to suit its device."""

import logging
import re
import sys

import numpy as np

from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel
from raytai.errors import ModelError
from raytai.models.forecaster import Forecaster
from raytai.models.grouping import length_batches
from raytai.models.spaces import Config, config_key

# Points in a batch, horizon included. A CPU is fastest while a batch stays in its cache.
BATCH_POINTS = {"cpu": 16_384, "cuda": 1_048_576}

# How torch's CUDA and CPU allocators, cuBLAS, cuFFT and cuDNN say it.
_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|ALLOC_FAILED")
_shrunk: dict[tuple[str, str, int, str], int] = {}

logger = logging.getLogger(__name__)


def predict_in_batches(
    model: Forecaster, histories: Panel, horizon: int, config: Config
) -> np.ndarray:
    """Call `model.predict` batch by batch. The model's `device` attribute sets their size.

    A batch that runs out of memory is halved, and later calls keep to the size that worked.
    """
    forecasts = np.empty((len(histories), horizon, len(QUANTILES)))
    device = "cuda" if "cuda" in str(getattr(model, "device", "")) else "cpu"
    key = (model.name, device, horizon, config_key(config))
    points = _shrunk.get(key, BATCH_POINTS[device])
    lengths = histories.lengths + horizon
    left = np.ones(len(histories), dtype=bool)
    while left.any():
        waiting = np.flatnonzero(left)
        for batch in length_batches(lengths[waiting], points):
            rows = waiting[batch]
            predicted = _predict(model, histories.take(rows), horizon, config)
            if predicted is None:
                _release(device)
                points = len(rows) // 2 * int(lengths[rows].max())
                logger.info("%s ran out of memory on %d series; halving.", model.name, len(rows))
                break
            forecasts[rows], left[rows] = predicted, False
    if points < BATCH_POINTS[device]:
        _shrunk[key] = points
    return forecasts


def _predict(model: Forecaster, batch: Panel, horizon: int, config: Config) -> np.ndarray | None:
    """The batch's forecasts, or None if only a smaller batch may fit in memory."""
    try:
        predicted = np.asarray(model.predict(batch, horizon, config))
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error))):
            raise
        if len(batch) > 1:
            return None
        raise ModelError(
            f"{model.name} ran out of memory on one series of {batch.lengths[0]:,} steps; shorten "
            "context_length or the horizon, or put fewer actors on the device."
        ) from error
    shape = (len(batch), horizon, len(QUANTILES))
    if predicted.shape != shape:
        raise ModelError(
            f"{model.name}.predict returned shape {predicted.shape}; it must return (series, "
            f"horizon, quantiles 0.1 to 0.9), here {shape}."
        )
    return predicted


def _release(device: str) -> None:
    """Give back what the failed batch left cached, which actors that share the GPU may need."""
    if device == "cuda" and (torch := sys.modules.get("torch")):
        torch.cuda.empty_cache()
