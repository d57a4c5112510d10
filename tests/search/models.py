"""A user's own forecaster."""

import numpy as np

from raytai import Space


class Mean:
    """The mean of the last `window` values, moved up by `shift` standard deviations."""

    name = "mean"

    def space(self, freq, horizon):
        return Space.grid(window=[1, 6, 24], shift=[3, 0, -3])

    def predict(self, histories, horizon, config):
        spread = np.nanstd(histories.matrix(48), axis=1)[:, None, None]
        level = np.nanmean(histories.matrix(config.get("window", 1)), axis=1)[:, None, None]
        levels = config.get("shift", 0) + np.linspace(-1, 1, 9)
        return (level + spread * levels).repeat(horizon, axis=1)
