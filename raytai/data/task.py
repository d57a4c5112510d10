"""A forecasting task: a panel, a horizon, and the windows at its end that are scored."""

from numbers import Integral
from typing import Any

import numpy as np

from raytai.data.metrics import check_metric
from raytai.data.panel import Panel
from raytai.data.reading import read
from raytai.errors import ConfigError, DataError

MAX_HORIZON = 10_000


def check_count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ConfigError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return int(value)


def check_horizon(horizon: Any) -> int:
    if check_count("horizon", horizon) > MAX_HORIZON:
        raise ConfigError(
            f"A horizon of {horizon:,} steps is past the limit of {MAX_HORIZON:,}; shorten it, or "
            "resample the data to a coarser frequency."
        )
    return int(horizon)


class Task:
    """Hold out the last windows of each series, to score forecasts made from what precedes them.

    Args:
        data: Anything that `raytai.read` takes.
        horizon: Steps in a window.
        windows: How many windows, back to back, end at each series' last point.
        metric: What to minimise: "mase", "sql" (scaled quantile loss), "mae" or "smape".
        **options: For `raytai.read`.
    """

    def __init__(
        self, data: Any, horizon: int, *, windows: int = 1, metric: str = "mase", **options: Any
    ) -> None:
        self.horizon = check_horizon(horizon)
        self.windows = check_count("windows", windows)
        self.metric = check_metric(metric)
        self.panel = read(data, **options)
        longest = int(self.panel.lengths.max())
        if longest <= self.held_out:
            raise DataError(
                f"Scoring {windows} window(s) of {horizon} steps leaves no history: the longest "
                f"series has {longest} points. Shorten the horizon or use fewer windows."
            )

    def __repr__(self) -> str:
        return f"Task({self.panel!r}, horizon={self.horizon}, windows={self.windows})"

    @property
    def held_out(self) -> int:
        """Steps from the first cutoff to the end of a series."""
        return self.windows * self.horizon

    @property
    def backs(self) -> np.ndarray:
        """Steps from each window's cutoff to the end of a series, earliest window first."""
        return self.horizon * np.arange(self.windows, 0, -1)

    def history(self) -> Panel:
        """All that a choice may see: the panel before the first cutoff."""
        return self.panel.take(back=self.held_out)
