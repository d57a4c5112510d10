"""What a model must offer to be run, profiled and tuned."""

from typing import Protocol, runtime_checkable

import numpy as np

from raytai.data.frequencies import Frequency
from raytai.data.panel import Panel
from raytai.models.spaces import Config, Space


@runtime_checkable
class Forecaster(Protocol):
    """Turns a batch of histories into quantiles.

    A forecaster is pickled to reach Ray actors, so it should hold no weights until it is loaded.
    raytai also calls these methods where they exist:

    - `load(device)`: once in each process before the first forecast, with "cpu" or "cuda".
    - `fit(panel, horizon, config)`: returns the forecaster to use for that config, trained on
      `panel`, which ends at or before every cutoff that it will forecast from.
    - `check(config, horizon)`: raises `ConfigError` for a config that cannot run.
    - `published_space(freq, horizon)`: the space that `space="published"` means.
    """

    name: str

    def space(self, freq: Frequency, horizon: int) -> Space:
        """The configs worth trying. raytai itself applies `context_length` and `transform`."""
        ...

    def predict(self, histories: Panel, horizon: int, config: Config) -> np.ndarray:
        """Forecast quantiles 0.1 to 0.9, shape (series, horizon, 9), in the histories' units.

        The histories are of similar length, already cut to the context and transformed. Each
        starts with an observed value and is not constant, but may have gaps.
        """
        ...
