"""A table of runs to make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raytai.models.spaces import Config


@dataclass(frozen=True, eq=False)
class Runs:
    """Row `i` forecasts series `series[i]`, `back[i]` steps before its end, under one config.

    Attributes:
        configs: The configs that `config` points into. One without "model" runs the pool's first.
        series: Positions in the panel.
        config: Positions in `configs`.
        back: Steps from the cutoff to the series' end; 0 forecasts the future.
        fit_back: A model that trains sees the panel only up to this many steps before its end.
    """

    configs: Sequence[Config]
    series: np.ndarray
    config: np.ndarray
    back: np.ndarray
    fit_back: int

    @classmethod
    def of(cls, configs: Sequence[Config], series: Any, config: Any = 0, back: Any = 0) -> "Runs":
        """Broadcast the three columns together. Training stops at the earliest cutoff."""
        rows, picks, backs = (
            column.ravel().astype(np.int64) for column in np.broadcast_arrays(series, config, back)
        )
        return cls(configs, rows, picks, backs, int(backs.max(initial=0)))

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: Any) -> "Runs":
        return replace(
            self, series=self.series[rows], config=self.config[rows], back=self.back[rows]
        )
