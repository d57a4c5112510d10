"""The windows that judge a training on a user's data."""

import math
from dataclasses import dataclass

import numpy as np

from raytai.data.metrics import observed_mean, score_windows
from raytai.data.panel import Panel
from raytai.errors import DataError
from raytai.models import running
from raytai.models.tiny.forecaster import TinyForecaster

_SCORED = 400  # Held-out forecasts that judge a fine-tuning, at most.


@dataclass(frozen=True)
class HeldOut:
    """Up to four windows at the end of each series that is long enough, kept from training."""

    panel: Panel
    horizon: int
    before: Panel
    rows: np.ndarray
    back: np.ndarray

    @classmethod
    def of(cls, panel: Panel, horizon: int) -> "HeldOut":
        most = min(4, math.ceil(_SCORED / len(panel)))
        counts = np.clip(panel.lengths // (8 * horizon), 1, most) * (panel.lengths > 2 * horizon)
        if not counts.any():
            raise DataError(
                f"Training holds out {horizon} steps and needs more than as many before them, but "
                f"the longest series has {panel.lengths.max()} points. Shorten the horizon."
            )
        rows, window = np.nonzero(np.arange(most) < counts[:, None])
        chosen = np.random.default_rng(0).permutation(len(rows))[:_SCORED]
        before = panel.take(back=counts * horizon)
        return cls(panel, horizon, before, rows[chosen], (window[chosen] + 1) * horizon)

    def score(self, model: TinyForecaster) -> dict[str, float]:
        histories = self.panel.take(self.rows, back=self.back, last=model.max_context)
        forecasts = running.run(model, histories, self.horizon, {})
        scores = score_windows(self.panel, self.rows, self.back, forecasts)
        if np.isnan(scores["sql"]).all():
            raise DataError(
                "The series have no values in the windows that training holds out, or none before "
                "them; drop the empty rows at their ends."
            )
        return {name: float(observed_mean(scores[name])) for name in ("mase", "sql", "coverage")}
