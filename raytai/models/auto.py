"""`model="auto"`: the model as one more knob, among permissively licensed weights."""

import numpy as np

from raytai.data.frequencies import Frequency
from raytai.models.registry import get_forecaster
from raytai.models.spaces import Space

AUTO = "auto"
# CPU time of a run, in Chronos-2 tokens: for each token, and once.
_PRICES = {"chronos-2": (1.0, 1.0), "chronos-bolt-small": (0.22, 0.5)}
AUTO_MODELS = tuple(_PRICES)
_PATCH = 16


def auto_space(freq: Frequency, horizon: int) -> Space:
    """Every member's configs. The default is stock Chronos-2."""
    spaces = {name: get_forecaster(name).space(freq, horizon) for name in AUTO_MODELS}
    return Space({"model": name, **config} for name in spaces for config in spaces[name])


def run_costs(space: Space, lengths: np.ndarray, horizon: int) -> np.ndarray:
    """What each config of `auto_space` costs on series of these lengths, (series, configs)."""
    per_token, once = np.array([_PRICES[config["model"]] for config in space]).T
    seen = np.minimum(lengths[:, None], [config["context_length"] for config in space])
    two = np.array([config["model"] == "chronos-2" for config in space])
    tokens = np.ceil(seen / _PATCH) + 1 + two * np.ceil(horizon / _PATCH)
    passes = np.where(two, 1, 1 + 9 * ((horizon - 1) // 64))  # Bolt continues nine paths.
    return (per_token * tokens + once) * passes


def allowance(stock_costs: np.ndarray, *, single: bool) -> np.ndarray:
    """What each series may cost: a share of stock Chronos-2, plus a little that suits short ones."""
    return 0.15 * stock_costs + 20 if single else 0.4 * stock_costs + 40
