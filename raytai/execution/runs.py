"""A table of runs to make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raytai.models.spaces import Config, config_key, without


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

    @classmethod
    def concat(cls, parts: Sequence["Runs"]) -> "Runs":
        """Tables with the same `fit_back`, end to end."""
        firsts = np.cumsum([0, *(len(part.configs) for part in parts[:-1])])
        return cls(
            [config for part in parts for config in part.configs],
            np.concatenate([part.series for part in parts]),
            np.concatenate([p.config + first for p, first in zip(parts, firsts, strict=True)]),
            np.concatenate([part.back for part in parts]),
            parts[0].fit_back,
        )

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: Any) -> "Runs":
        return replace(
            self, series=self.series[rows], config=self.config[rows], back=self.back[rows]
        )

    def compact(self) -> "Runs":
        """The same runs, without the configs that none of them uses."""
        used, config = np.unique(self.config, return_inverse=True)
        return replace(self, configs=[self.configs[index] for index in used], config=config)

    def groups(self) -> np.ndarray:
        """A label for each run. Runs that share one differ at most in their transform."""
        keys = [config_key(without(config, "transform")) for config in self.configs]
        return np.unique(keys, return_inverse=True)[1][self.config]
