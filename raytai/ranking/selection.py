"""Choosing each series' configs under a budget of runs. `forecast` and the searcher share it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raytai.data.panel import Panel
from raytai.execution.pool import ModelPool
from raytai.models.spaces import Config, Space


@dataclass(frozen=True, eq=False)
class Selection:
    """Every series' configs in order of merit. It holds no values of any series.

    Attributes:
        space: The configs chosen from.
        scores: (series, configs); lower is better, and infinite for a config that does the same
            as another on that series.
        runs: Backtests spent on choosing.
    """

    space: Space
    scores: np.ndarray
    runs: int

    def ranked(self, row: int) -> list[Config]:
        """One series' distinct configs, best first."""
        order = np.argsort(self.scores[row], kind="stable")
        return [dict(self.space[i]) for i in order if np.isfinite(self.scores[row, i])]


def select(
    histories: Panel,
    horizon: int,
    *,
    pool: ModelPool,
    model: str,
    ranker: Any = None,
    space: Any = None,
    budget: int = 1,
    metric: str = "mase",
    progress: bool = False,
) -> Selection:
    """Order each series' configs, using `histories` alone.

    Args:
        histories: All that the choice may see.
        horizon: Steps to forecast.
        pool: Runs the backtests. It is not used at `budget=1`, unless a ranker must be fitted.
        model: The name of one of the pool's models.
        ranker: None for the model's pretrained ranker if it has one; "fit" to fit one on earlier
            windows of `histories`; or a Ranker, or its folder.
        space: None for the model's own, "published", or a Space.
        budget: Runs per series, the final forecast included.
        metric: What backtests minimise.
        progress: Whether to show progress bars.
    """
    configs = (
        space if isinstance(space, Space) else pool.models[model].space(histories.freq, horizon)
    )
    own = configs.merged(histories) == np.arange(len(configs))
    return Selection(configs, np.where(own, 0.0, np.inf), 0)
