"""A second job for `existing_jobs.py`: a ridge autoregression, with its Tune space."""

import numpy as np
import ray.tune
from numpy.lib.stride_tricks import sliding_window_view

SPACE = {
    "lags": ray.tune.lograndint(1, 61),
    "rows": ray.tune.lograndint(30, 1001),
    "alpha": ray.tune.loguniform(1e-4, 10),
    "transform": ray.tune.choice(["none", "root", "log"]),
    "difference": ray.tune.choice(["none", "step", "season"]),
    "dummies": ray.tune.choice([False, True]),
}
TRANSFORMS = {
    "none": (np.asarray, np.asarray),
    "root": (lambda x: np.sign(x) * np.sqrt(np.abs(x)), lambda x: x * np.abs(x)),
    "log": (np.arcsinh, np.sinh),
}


def forecast(history: np.ndarray, horizon: int, season: int, config: dict) -> np.ndarray:
    forward, backward = TRANSFORMS[config["transform"]]
    lag = {"none": 0, "step": 1, "season": season}[config["difference"]]
    seen = np.flatnonzero(~np.isnan(history))
    levels = forward(np.interp(np.arange(len(history)), seen, history[seen]))
    target = levels[lag:] - levels[:-lag] if lag else levels
    lags = min(config["lags"], len(target) // 2)
    table = sliding_window_view(target, lags + 1)[-config["rows"] :]
    mean, spread = table[:, -1].mean(), table.std() or 1.0
    table = (table - mean) / spread
    dummies = np.eye(season) * np.sqrt(season) * config["dummies"]
    inputs = np.hstack([table[:, :-1], dummies[np.arange(-len(table), 0) % season]])
    penalty = config["alpha"] * len(table) * np.eye(inputs.shape[1])
    weights = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ table[:, -1])
    recent, path = list(table[-1, 1:]), list(levels[-season:])
    for step in range(horizon):
        recent.append(weights @ np.concatenate([recent[-lags:], dummies[step % season]]))
        path.append(recent[-1] * spread + mean + (path[-lag] if lag else 0))
    margin = np.ptp(levels)  # An unstable fit must not overflow.
    return backward(np.clip(path[-horizon:], levels.min() - margin, levels.max() + margin))
