"""`model="auto"`: the model as one more knob, among permissively licensed weights."""

import numpy as np

from raytai.data.frequencies import Frequency
from raytai.models.registry import get_forecaster
from raytai.models.spaces import Space

AUTO = "auto"
HEDGED = "chronos-2"  # The main member; see `ranking/hedging.py`.
# CPU time of a run, in Chronos-2 tokens: for each token, and once.
# Bolt-small is left out: in a blend it did no better than Bolt-tiny, at four times the price.
_PRICES = {HEDGED: (1.0, 1.0), "chronos-bolt-tiny": (0.05, 0.6)}
AUTO_MODELS = tuple(_PRICES)


def auto_space(freq: Frequency, horizon: int) -> Space:
    """Every member's configs. The default is stock Chronos-2."""
    spaces = {name: get_forecaster(name).space(freq, horizon) for name in AUTO_MODELS}
    return Space({"model": name, **config} for name in spaces for config in spaces[name])


def relative_price(model: str) -> float:
    """A token's CPU time over the cheapest member's. Any other model counts as Bolt-small does."""
    return _PRICES[model][0] / min(_PRICES.values())[0] if model in _PRICES else 5.0


def run_costs(space: Space, lengths: np.ndarray, horizon: int) -> np.ndarray:
    """The cost of auto's or Chronos-2's configs on series of these lengths, (series, configs)."""
    models = [config.get("model", HEDGED) for config in space]
    per_token, once = np.array([_PRICES[model] for model in models]).T
    seen = np.minimum(lengths[:, None], [config["context_length"] for config in space])
    two = np.array(models) == HEDGED
    patch = np.array([config["patch_size"] for config in space])
    tokens = np.ceil(seen / patch) + 1 + two * np.ceil(horizon / patch)
    passes = np.where(two, 1, 1 + 9 * ((horizon - 1) // 64))  # Bolt continues nine paths.
    return (per_token * tokens + once) * passes


def allowance(default_costs: np.ndarray, *, single: bool) -> np.ndarray:
    """What each series may cost, from what the default config would.

    Long series get a small share of it. Short ones, where runs are cheap, get up to two runs.
    """
    share, extra, most = (0.1, 36, 1.0) if single else (0.35, 70, 2.0)
    return np.minimum(share * default_costs + extra, most * default_costs)
