"""Resident models on one device: the same code in this process and inside a Ray actor."""

from collections.abc import Sequence

import numpy as np

from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel
from raytai.execution.runs import Runs
from raytai.models.forecaster import Forecaster
from raytai.models.running import run
from raytai.models.spaces import config_key, without


class Worker:
    """Makes runs, loading each model when it is first needed."""

    def __init__(self, models: Sequence[Forecaster], device: str) -> None:
        self.models = {model.name: model for model in models}
        self.device = device
        self._loaded: set[str] = set()

    def run(self, panel: Panel, horizon: int, runs: Runs) -> np.ndarray:
        """The runs' forecasts, (runs, horizon, quantiles)."""
        forecasts = np.empty((len(runs), horizon, len(QUANTILES)))
        keys = [config_key(without(config, "transform")) for config in runs.configs]
        groups = np.unique(keys, return_inverse=True)[1][runs.config]
        transforms = np.array([config.get("transform", "none") for config in runs.configs])
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            config = without(runs.configs[runs.config[rows[0]]], "transform")
            model = self._resident(config.pop("model", next(iter(self.models))))
            if hasattr(model, "fit"):
                model = model.fit(panel.take(back=runs.fit_back), horizon, config)
            histories = panel.take(runs.series[rows], back=runs.back[rows])
            names = transforms[runs.config[rows]].tolist()
            forecasts[rows] = run(model, histories, horizon, config, names)
        return forecasts

    def _resident(self, name: str) -> Forecaster:
        model = self.models[name]
        if name not in self._loaded and hasattr(model, "load"):
            model.load(self.device)
        self._loaded.add(name)
        return model
