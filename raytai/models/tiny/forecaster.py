"""The tiny networks as a Forecaster."""

import copy
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from raytai.data.frequencies import Frequency
from raytai.data.panel import Panel
from raytai.errors import ConfigError, ModelError
from raytai.models.registry import TINY_MODELS
from raytai.models.scaling import Scaler
from raytai.models.spaces import Config, Space, seasonal_contexts, with_transforms
from raytai.models.weights import model_file, model_settings

if TYPE_CHECKING:
    from raytai.models.tiny.network import Network

FORMAT_VERSION = 1
_BATCH_SERIES = {"cpu": 48, "cuda": 1024}


def context_of(kind: str) -> int:
    """The steps of history that a model reads."""
    return 2048 if kind == "tiny" else 192


class TinyForecaster:
    """One of the seven tiny models, shipped or trained by `raytai train`.

    Args:
        name: What configs and rankers call it.
        source: The folder or hub id that holds it.
    """

    def __init__(self, name: str, source: str) -> None:
        self.name, self.source = name, source
        settings = model_settings(source)
        self.kind: str = settings["tiny_model"]
        if settings.get("format_version") != FORMAT_VERSION or self.kind not in TINY_MODELS:
            raise ModelError(
                f"{source} was saved by another version of raytai; upgrade raytai, or retrain."
            )
        model_file(source, "model.safetensors")
        self.max_context = context_of(self.kind)
        self.device = "cpu"
        self._network: Network | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"device": "cpu", "_network": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if self.name in TINY_MODELS:  # Another node may have raytai installed in another place.
            self.source = str(Path(__file__).parent / "weights" / self.name)

    def space(self, freq: Frequency, horizon: int) -> Space:
        contexts = seasonal_contexts(freq, horizon, self.max_context)
        return with_transforms(Space.grid(context_length=contexts), freq)

    def check(self, config: Config, horizon: int) -> None:
        if config.get("context_length", 0) > self.max_context:
            raise ConfigError(
                f"{self.name} reads at most {self.max_context:,} steps; lower context_length from "
                f"{config['context_length']:,}."
            )

    def load(self, device: str) -> None:
        if self._network is None or device != self.device:
            from raytai.models.tiny import text
            from raytai.models.tiny.saving import load_network

            if self.kind.startswith("la-"):
                text.embed(text.FACTS)
            self._network, self.device = load_network(self.kind, self.source).to(device), device

    def predict(self, histories: Panel, horizon: int, config: Config) -> np.ndarray:
        self.load(self.device)
        # Every history is padded to the full context, so short ones cannot come in larger batches.
        size = _BATCH_SERIES[self.device.partition(":")[0]]
        parts = np.array_split(np.arange(len(histories)), math.ceil(len(histories) / size))
        return np.concatenate([self._predict(histories.take(rows), horizon) for rows in parts])

    def _predict(self, histories: Panel, horizon: int) -> np.ndarray:
        import torch

        assert self._network is not None
        context = histories.matrix(self.max_context)
        scaler = Scaler.of(context)
        scaled = torch.from_numpy(scaler.scale(context)).to(self.device)
        with torch.inference_mode():
            return scaler.unscale(self._network.forecast(scaled, histories, horizon).cpu().numpy())

    def holding(self, network: "Network") -> "TinyForecaster":
        """A copy that forecasts with `network`, to score weights that are not yet saved."""
        twin = copy.copy(self)
        twin._network, twin.device = network, next(network.parameters()).device.type
        return twin
