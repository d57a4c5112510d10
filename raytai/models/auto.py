"""`model="auto"`: the model as one more knob, among permissively licensed weights."""

import numpy as np

from raytai.data.frequencies import Frequency
from raytai.models.registry import get_forecaster
from raytai.models.spaces import Space

AUTO = "auto"
# CPU time of a run, in Chronos-2 tokens: for each token, and once.
# Bolt-small is left out: in a blend it did no better than Bolt-tiny, at four times the price.
_PRICES = {"chronos-2": (1.0, 1.0), "chronos-bolt-tiny": (0.05, 0.6)}
AUTO_MODELS = tuple(_PRICES)


def auto_space(freq: Frequency, horizon: int) -> Space:
    """Every member's configs. The default is stock Chronos-2."""
    spaces = {name: get_forecaster(name).space(freq, horizon) for name in AUTO_MODELS}
    return Space({"model": name, **config} for name in spaces for config in spaces[name])


def run_costs(space: Space, lengths: np.ndarray, horizon: int) -> np.ndarray:
    """What each config of `auto_space` costs on series of these lengths, (series, configs)."""
    per_token, once = np.array([_PRICES[config["model"]] for config in space]).T
    seen = np.minimum(lengths[:, None], [config["context_length"] for config in space])
    two = np.array([config["model"] == "chronos-2" for config in space])
    patch = np.array([config["patch_size"] for config in space])
    tokens = np.ceil(seen / patch) + 1 + two * np.ceil(horizon / patch)
    passes = np.where(two, 1, 1 + 9 * ((horizon - 1) // 64))  # Bolt continues nine paths.
    return (per_token * tokens + once) * passes


def allowance(default_costs: np.ndarray, *, single: bool) -> np.ndarray:
    """What each series may cost, from what the default config would.

    Long series get a small share of it. Short ones get up to what the makers' pipeline spends,
    which is about one and a half times that.
    """
    share, extra, most = (0.1, 36, 1.0) if single else (0.45, 25, 1.5)
    return np.minimum(share * default_costs + extra, most * default_costs)
