"""PatchTST (Nie et al., arXiv 2211.14730), trained on the user's panel for each config."""

import logging
from collections import OrderedDict
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from raytai.data.frequencies import Frequency
from raytai.data.metrics import MEDIAN, QUANTILES
from raytai.data.panel import Panel
from raytai.data.task import check_count
from raytai.errors import DataError, ModelError
from raytai.models.patches import Patching, count_patches
from raytai.models.scaling import Scaler
from raytai.models.spaces import Config, Space
from raytai.models.training import Recipe, masked_mean, pinball, seeded, train
from raytai.models.windows import Windows

logger = logging.getLogger(__name__)

STEPS = 400
BATCH = 64
LEARNING_RATE = 5e-3
EPOCHS = 4  # More passes over a small panel would learn its noise, and narrow the intervals.
CACHE_BYTES = 256 * 2**20
_WIDTH = 32
_HEAD_RANK = 128
_PREFERRED_PATCH = 32
_PATCHING = Patching("patchtst", sizes=(8, 16, 32, 64, 128), tokens=512)


class Network(nn.Module):
    """The encoder of transformers, a flatten head, and quantiles around the head's median.

    Until it is trained, and at steps that no window reaches, it forecasts a standard normal.
    """

    def __init__(self, patches: int, patch: int, horizon: int) -> None:
        from transformers import PatchTSTConfig, PatchTSTModel

        super().__init__()
        self.context = patches * patch
        settings = PatchTSTConfig(
            context_length=self.context,
            patch_length=patch,
            patch_stride=patch,
            d_model=_WIDTH,
            ffn_dim=2 * _WIDTH,
            num_hidden_layers=2,
            num_attention_heads=2,
            norm_type="layernorm",
            scaling=None,  # Its scaler works in float32, with a floor that flattens small values.
            init_std=0.1,
        )
        self.encoder = PatchTSTModel(settings)
        flat, outputs = patches * _WIDTH, 2 * horizon
        # A long horizon goes through a bottleneck, or the head would grow as context x horizon.
        self.narrow = nn.Linear(flat, _HEAD_RANK) if outputs > _HEAD_RANK else nn.Identity()
        self.head = nn.Linear(_HEAD_RANK if outputs > _HEAD_RANK else flat, outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.gain = min(1.0, (8 / patches) ** 0.5)  # Lets one learning rate suit every head's size.
        normal = torch.tensor([NormalDist().inv_cdf(level) for level in QUANTILES])
        self.log_gaps = nn.Parameter(normal.diff().log())

    def forward(self, context: Tensor) -> Tensor:
        """Standardised (series, context), NaN where missing, to (series, horizon, quantiles)."""
        steps = torch.arange(self.context, device=context.device)
        latest = (steps * ~context.isnan()).cummax(dim=1).values
        filled = context.gather(1, latest).nan_to_num()  # Gaps hold the last value; padding is 0.
        tokens = self.encoder(filled[..., None]).last_hidden_state  # (series, 1, patches, width)
        median, spread = self.head(self.narrow(self.gain * tokens.flatten(1))).chunk(2, dim=1)
        offsets = nn.functional.pad(self.log_gaps.exp().cumsum(0), (1, 0))
        spread = nn.functional.softplus(spread) / np.log(2)
        return median[..., None] + spread[..., None] * (offsets - offsets[MEDIAN])


class PatchTST:
    """Trains one small network for each panel, horizon, context and patch size, and keeps it.

    Args:
        steps: The most batches that a network is trained on; a small panel gets fewer.
    """

    def __init__(self, steps: int = STEPS) -> None:
        self.steps = check_count("steps", steps)
        # Stored profiles and rankers know a model by its name, and other steps are another model.
        self.name = "patchtst" if steps == STEPS else f"patchtst-{steps}-steps"
        self.device = "cpu"
        self._networks: OrderedDict[tuple[Any, ...], Network] = OrderedDict()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"device": "cpu", "_networks": OrderedDict()}

    def load(self, device: str) -> None:
        if device != self.device:
            self.device, self._networks = device, OrderedDict()

    def space(self, freq: Frequency, horizon: int) -> Space:
        """The published configs in which the context is longer than the patch."""
        grid = _PATCHING.space(freq, _PREFERRED_PATCH)
        return Space(config for config in grid if config["context_length"] > config["patch_size"])

    published_space = space

    def check(self, config: Config, horizon: int) -> None:
        _PATCHING.check(config)

    def fit(self, panel: Panel, horizon: int, config: Config) -> "Trained":
        """The network for this config, trained on `panel` now or on an earlier call."""
        context, patch = _PATCHING.resolve(config, _PREFERRED_PATCH)
        # Weights that read further back than any training window would stay untrained.
        longest = int(panel.lengths.max(initial=0))
        context = max(1, min(context, longest - min(horizon, longest // 2)))
        key = (panel.fingerprint, horizon, context, patch)
        if key not in self._networks:
            self._networks[key] = self._train(panel, horizon, context, patch)
            while len(self._networks) > 1 and self._cached_bytes() > CACHE_BYTES:
                self._networks.popitem(last=False)
        self._networks.move_to_end(key)
        return Trained(self.name, self._networks[key], context, self.device)

    def predict(self, histories: Panel, horizon: int, config: Config) -> np.ndarray:
        raise ModelError(f"{self.name} is not pretrained; forecast with what `fit` returns.")

    def _train(self, panel: Panel, horizon: int, context: int, patch: int) -> Network:
        patches = max(count_patches(context, patch), 2)  # transformers refuses a single patch.
        network = seeded(lambda: Network(patches, patch, horizon), seed=0).to(self.device).eval()
        try:
            windows = Windows(panel, context, horizon, device=self.device)
        except DataError:
            logger.warning("%s has nothing to train on: it forecasts contexts' means.", self.name)
            return network

        def objective(size: int) -> Tensor:
            batch = windows.draw(size)
            forecasts = network(_pad(batch.context, network.context))
            return masked_mean(pinball(forecasts, batch.future), batch.future)

        steps = min(self.steps, max(EPOCHS * len(panel.values) // BATCH, 30))
        train(network, objective, Recipe(steps, BATCH, LEARNING_RATE))
        return network

    def _cached_bytes(self) -> int:
        return sum(w.nbytes for network in self._networks.values() for w in network.parameters())


@dataclass(frozen=True)
class Trained:
    """One config's network, for the horizon that it was trained for."""

    name: str
    network: Network
    context: int
    device: str

    def predict(self, histories: Panel, horizon: int, config: Config) -> np.ndarray:
        contexts = histories.matrix(self.context)
        scaler = Scaler.of(contexts)
        # `fit` may have shortened the context, to a part with no spread of its own.
        flat = ~(np.fmax.reduce(contexts, axis=1) > np.fmin.reduce(contexts, axis=1))
        if flat.any():
            whole = Scaler.of(histories.take(np.flatnonzero(flat)).matrix())
            scaler.mean[flat], scaler.spread[flat] = whole.mean, whole.spread
        scaled = torch.from_numpy(scaler.scale(contexts)).to(self.device)
        with torch.inference_mode():
            return scaler.unscale(self.network(_pad(scaled, self.network.context)).cpu().numpy())


def _pad(contexts: Tensor, width: int) -> Tensor:
    return nn.functional.pad(contexts, (width - contexts.shape[1], 0), value=torch.nan)
