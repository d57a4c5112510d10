"""The makers' own predictor, as a baseline."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel


def stock_forecast(
    module: Any, histories: Panel, horizon: int, *, context: int, patch: int | str, batch: int
) -> np.ndarray:
    """Quantiles of uni2ts's 100 samples, seeded: (series, horizon, 9). NaN for an empty history."""
    from uni2ts.model.moirai import MoiraiForecast

    device = module.in_proj.weight.device
    predictor = MoiraiForecast(
        module=module,
        prediction_length=horizon,
        context_length=context,
        patch_size=patch,
        target_dim=1,
        feat_dynamic_real_dim=0,
        past_feat_dynamic_real_dim=0,
    ).create_predictor(batch_size=batch, device=str(device))
    rows = [row for row in range(len(histories)) if np.isfinite(histories.series(row)).any()]
    start = pd.Period("2000-01-03", "D")  # GluonTS needs a date; Moirai reads none.
    entries = [{"start": start, "target": histories.series(row)} for row in rows]
    forecasts = np.full((len(histories), horizon, len(QUANTILES)), np.nan)
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(0)
        for row, forecast in zip(rows, predictor.predict(entries), strict=True):
            samples = forecast.samples.reshape(-1, horizon)
            forecasts[row] = np.quantile(samples, QUANTILES, axis=0).T
    return forecasts
