"""Running configs on histories. Every model's hard inputs are handled here, once."""

from collections.abc import Sequence

import numpy as np

from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel
from raytai.errors import ModelError
from raytai.models import transforms
from raytai.models.batching import predict_in_batches
from raytai.models.forecaster import Forecaster
from raytai.models.spaces import Config, without


def run(
    model: Forecaster,
    histories: Panel,
    horizon: int,
    config: Config,
    transform: Sequence[str] | None = None,
) -> np.ndarray:
    """Forecast every history under one config, (series, horizon, quantiles).

    Quantiles come out in order, and never negative for a history that never was. A history with
    no observed value gets NaN. A constant context is carried forward without the model.

    Args:
        model: A loaded, and if need be fitted, forecaster.
        histories: Whole histories: a transform may look further back than the context.
        horizon: Steps to forecast.
        config: Its `context_length` and `transform` are applied here.
        transform: One per history, in place of the config's, so that they share model batches.
    """
    names = np.array(transform or [config.get("transform", "none")] * len(histories))
    longest = int(histories.lengths.max(initial=1))
    context = max(1, min(config.get("context_length", longest), longest))
    contexts = histories.take(last=context)  # A copy, which the transforms overwrite.
    inverses = []
    for name, applies in transforms.applicable(set(names.tolist()), histories).items():
        chosen = np.flatnonzero((names == name) & applies)
        for rows in transforms.batches(histories, chosen):
            matrix, inverse = transforms.apply(name, histories.take(rows), context, horizon)
            for row, transformed in zip(rows, matrix, strict=True):
                contexts.series(row)[:] = transformed[-contexts.lengths[row] :]
            inverses.append((rows, inverse))

    forecasts = _predict(model, contexts, horizon, config)
    for rows, inverse in inverses:
        forecasts[rows] = inverse(forecasts[rows])
    for row in np.flatnonzero(np.isnan(forecasts[:, 0, 0])).tolist():
        forecasts[row] = _after_a_long_gap(histories.series(row))
    forecasts.sort(axis=-1)
    lowest = np.array([_lowest(histories.series(row)) for row in range(len(histories))])
    return np.maximum(forecasts, np.where(lowest >= 0, 0.0, -np.inf)[:, None, None])


def _predict(model: Forecaster, contexts: Panel, horizon: int, config: Config) -> np.ndarray:
    forecasts = np.full((len(contexts), horizon, len(QUANTILES)), np.nan)
    rows, lengths = [], []
    for row in range(len(contexts)):
        values = contexts.series(row)
        lowest = _lowest(values)
        if np.fmax.reduce(values, initial=np.nan) > lowest:
            rows.append(row)
            lengths.append(len(values) - int(np.isnan(values).argmin()))
        else:
            forecasts[row] = lowest
    if rows:
        varied = contexts.take(rows, last=np.array(lengths))
        predicted = predict_in_batches(
            model, varied, horizon, without(config, "transform", "model")
        )
        broken = ~np.isfinite(predicted).all(axis=(1, 2))
        if broken.any():
            raise ModelError(
                f"{model.name} gave a non-finite forecast for series {varied.ids[broken][0]!r} "
                f"under {config}; check that series' values or use another config."
            )
        forecasts[rows] = predicted
    return forecasts


def _lowest(values: np.ndarray) -> float:
    return float(np.fmin.reduce(values, initial=np.nan))


def _after_a_long_gap(history: np.ndarray) -> np.ndarray | float:
    """Where the context holds nothing, the spread of older values is all that is known."""
    observed = history[~np.isnan(history)]
    return np.quantile(observed, QUANTILES) if len(observed) else np.nan
