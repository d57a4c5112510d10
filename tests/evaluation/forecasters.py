"""A forecaster that is quick, and whose best config is known."""

import numpy as np

from raytai import Space


class Repeat:
    """Repeats the last season, moved up by `bias` standard deviations. Bias 0 is best."""

    name = "repeat"

    def __init__(self):
        self.runs = 0

    def space(self, freq, horizon):
        return Space.grid(bias=[1.0, 0.0, 2.0], context_length=[4096, 48])

    published_space = space

    def predict(self, histories, horizon, config):
        self.runs += len(histories)
        recent = histories.matrix(24)
        recent = np.where(np.isnan(recent), np.nanmean(histories.matrix(), 1)[:, None], recent)
        levels = config["bias"] + np.linspace(-0.4, 0.4, 9)
        return recent[:, np.arange(horizon) % 24, None] + recent.std(1)[:, None, None] * levels
