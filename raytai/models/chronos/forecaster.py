"""The Chronos family as a Forecaster."""

from typing import TYPE_CHECKING, Any

import numpy as np

from raytai.data.frequencies import Frequency, season_length
from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel
from raytai.errors import ConfigError, ModelError
from raytai.models.scaling import Scaler
from raytai.models.spaces import LONGEST_CONTEXT, Config, Space, seasonal_contexts, with_transforms
from raytai.models.weights import model_file, model_settings, without_loading_bar

if TYPE_CHECKING:
    from raytai.models.chronos.network import Network

STOCK_BATCH = 32


class Chronos:
    """Chronos-Bolt or Chronos-2, whichever the checkpoint holds.

    The networks read patches of 16 steps. A `patch_size` of 8 shows them each value twice, which
    helps where a whole season would otherwise fall inside one patch.

    Args:
        name: What configs and rankers call it.
        source: A hub id or a folder.

    Attributes:
        precision: The torch type of the encoder's linear maps, read when the weights are loaded.
    """

    precision = "float32"

    def __init__(self, name: str, source: str) -> None:
        self.name, self.source = name, source
        self.settings = model_settings(source)
        chronos = self.settings["chronos_config"]
        usable = (
            chronos.get("input_patch_size", 0) == chronos.get("input_patch_stride")
            and self.settings.get("feed_forward_proj") == "relu"
            and set(QUANTILES) <= set(chronos["quantiles"])
        )
        if not usable:
            raise ModelError(
                f"{name} is not a Chronos-Bolt or Chronos-2 checkpoint with quantiles 0.1 to 0.9; "
                "use chronos-bolt-small or chronos-2, or wrap it in a raytai.Forecaster."
            )
        model_file(source, "model.safetensors")
        self.max_context: int = chronos["context_length"]
        self.patch: int = chronos["input_patch_size"]
        self.device = "cpu"
        self._network: Network | None = None
        self._pipeline: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"device": "cpu", "_network": None, "_pipeline": None}

    def space(self, freq: Frequency, horizon: int) -> Space:
        contexts = seasonal_contexts(freq, horizon, self.max_context)
        sizes = [*Space.grid(context_length=contexts, patch_size=[self.patch])]
        short = [steps for steps in contexts if 2 * steps <= min(self.max_context, LONGEST_CONTEXT)]
        if short and season_length(freq) < self.patch and horizon <= 32:
            sizes += Space.grid(context_length=short, patch_size=[self.patch // 2])
        configs = with_transforms(Space(sizes), freq)
        return Space(
            [configs.default, *(c for c in configs if c["context_length"] <= LONGEST_CONTEXT)]
        )

    def check(self, config: Config, horizon: int) -> None:
        if config.get("context_length", 0) > self.max_context:
            raise ConfigError(
                f"{self.name} reads at most {self.max_context:,} steps; lower context_length from "
                f"{config['context_length']:,}."
            )
        if config.get("patch_size", self.patch) not in (self.patch, self.patch // 2):
            raise ConfigError(
                f"{self.name} has no patch size {config['patch_size']!r}; use {self.patch} or "
                f"{self.patch // 2}."
            )

    def load(self, device: str) -> None:
        if self._network is None or device != self.device:
            self._network, self._pipeline, self.device = self._read(device), None, device

    def predict(self, histories: Panel, horizon: int, config: Config) -> np.ndarray:
        self.load(self.device)
        repeats = self.patch // int(config.get("patch_size", self.patch))
        context = histories.matrix(min(int(histories.lengths.max()), self.max_context // repeats))
        forecasts = self._roll_out(context.repeat(repeats, axis=1), horizon * repeats)
        return forecasts.reshape(len(context), horizon, repeats, -1).mean(axis=2)

    def _roll_out(self, context: np.ndarray, horizon: int) -> np.ndarray:
        forecasts = self._step(context, horizon)
        paths = np.broadcast_to(context[:, None], (len(context), len(QUANTILES), context.shape[1]))
        block = forecasts
        while forecasts.shape[1] < horizon:
            # Feeding the median back would collapse the intervals. As the makers do, continue
            # each quantile's path, and pool the quantiles of all the continuations.
            paths = np.concatenate([paths, block.transpose(0, 2, 1)], -1)[..., -self.max_context :]
            left = horizon - forecasts.shape[1]
            futures = [self._step(paths[:, level], left) for level in range(len(QUANTILES))]
            block = np.quantile(np.concatenate(futures, -1), QUANTILES, axis=-1).transpose(1, 2, 0)
            forecasts = np.concatenate([forecasts, block], axis=1)
        return forecasts

    def stock(self, histories: Panel, horizon: int) -> np.ndarray:
        """The makers' own pipeline on the whole histories, in float32 and batches of 32."""
        import torch

        forecasts = []
        for start in range(0, len(histories), STOCK_BATCH):
            rows = range(start, min(start + STOCK_BATCH, len(histories)))
            batch = [torch.tensor(histories.series(row), dtype=torch.float32) for row in rows]
            quantiles, _ = self.pipeline().predict_quantiles(
                batch, prediction_length=horizon, quantile_levels=list(QUANTILES)
            )
            forecasts += [series.reshape(horizon, -1).numpy() for series in quantiles]
        return np.stack(forecasts).astype(float)

    def pipeline(self) -> Any:
        """The makers' pipeline for these weights."""
        if self._pipeline is None:
            from chronos import BaseChronosPipeline

            folder = model_file(self.source, "model.safetensors").parent
            with without_loading_bar():
                self._pipeline = BaseChronosPipeline.from_pretrained(folder, device_map=self.device)
        return self._pipeline

    def _step(self, context: np.ndarray, horizon: int) -> np.ndarray:
        import torch

        assert self._network is not None
        scaler = Scaler.of(context)
        scaled = torch.from_numpy(scaler.scale(context)).to(self.device)
        columns = [self.settings["chronos_config"]["quantiles"].index(q) for q in QUANTILES]
        with torch.inference_mode():
            quantiles = self._network(scaled, min(horizon, self._network.reach))
            return scaler.unscale(quantiles[..., columns].cpu().numpy())

    def _read(self, device: str) -> "Network":
        import torch
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        from raytai.models.chronos.bolt import Bolt
        from raytai.models.chronos.two import ChronosTwo

        path = model_file(self.source, "model.safetensors")
        try:
            weights = {name: tensor.float().to(device) for name, tensor in load_file(path).items()}
        except SafetensorError as error:
            raise ModelError(f"{path} is damaged; delete it and download it again.") from error
        for name, tensor in weights.items():
            if name.startswith("encoder.block") and tensor.ndim == 2 and "bias" not in name:
                weights[name] = tensor.to(getattr(torch, self.precision))
        family = ChronosTwo if "output_patch_size" in self.settings["chronos_config"] else Bolt
        return family(self.settings, weights)
