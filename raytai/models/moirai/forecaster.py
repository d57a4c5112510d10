"""Moirai as a Forecaster."""

from typing import Any

import numpy as np

from raytai.data.frequencies import Frequency, step_seconds
from raytai.data.metrics import observed_mean
from raytai.data.panel import Panel
from raytai.models.moirai.checkpoint import load_module, read_settings
from raytai.models.moirai.mixture import Mixture, quantiles
from raytai.models.patches import Patching, count_patches
from raytai.models.scaling import Scaler
from raytai.models.spaces import Config, Space, with_transforms

STOCK_BATCH = 32
STOCK_TOKENS = 4800  # The stock predictor samples about 0.5 MB for each token of a batch.
# A patch size that Moirai was trained with, for steps shorter than so many seconds.
_TRAINED_PATCHES = {60: 128, 3600: 64, 86_400: 32, 27 * 86_400: 16, np.inf: 8}


class Moirai:
    """Moirai 1.0 or 1.1, with quantiles from its CDF in place of samples.

    Args:
        name: What configs and rankers call it.
        source: A hub id or a folder.
    """

    def __init__(self, name: str, source: str) -> None:
        self.name, self.source = name, source
        self.settings = read_settings(source)
        self.device = "cpu"
        self._module: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"device": "cpu", "_module": None}

    @property
    def module(self) -> Any:
        """The loaded `MoiraiModule`."""
        if self._module is None:
            self._module = load_module(self.source, self.settings).to(self.device)
        return self._module

    def load(self, device: str) -> None:
        self.module.to(device)
        self.device = device

    def space(self, freq: Frequency, horizon: int) -> Space:
        return with_transforms(self.published_space(freq, horizon), freq)

    def published_space(self, freq: Frequency, horizon: int) -> Space:
        """Seven contexts by five patch sizes, less those past the token limit."""
        return self._patching(horizon).space(freq, _trained_patch(freq))

    def check(self, config: Config, horizon: int) -> None:
        self._patching(horizon).check(config)

    def predict(self, histories: Panel, horizon: int, config: Config) -> np.ndarray:
        mixture, scaler = self.distribution(histories, horizon, config)
        return scaler.unscale(quantiles(mixture))

    def distribution(
        self, histories: Panel, horizon: int, config: Config
    ) -> tuple[Mixture, Scaler]:
        """Each future step's distribution in standard units, and the way back to the data's."""
        from raytai.models.moirai.network import predict_mixture

        context, patch = self._patching(horizon).resolve(config, _trained_patch(histories.freq))
        recent = histories.take(last=context)
        width = count_patches(int(recent.lengths.max()), patch) * patch
        contexts, scaler = _standardise(recent.matrix(width))
        return predict_mixture(self.module, contexts, recent.lengths, horizon, patch), scaler

    def stock(self, histories: Panel, horizon: int, context: int | None = None) -> np.ndarray:
        """The makers' predictor with `patch_size="auto"`: (series, horizon, 9).

        It reads whole histories, or the last `context` steps, as far as the token limit allows at
        the smallest patch size. Batches hold 32 series, or fewer if those need over about 2.5 GB.
        """
        from raytai.models.moirai.stock import stock_forecast

        patching = self._patching(horizon)
        smallest = patching.sizes[0]
        # Where the horizon alone fills the limit, stock runs past it; so it does here.
        room = patching.room(smallest) if patching.room(smallest) > 0 else horizon
        context = min(context or room, room, int(histories.lengths.max(initial=1)))
        tokens = count_patches(context, smallest) + count_patches(horizon, smallest)
        batch = min(STOCK_BATCH, max(STOCK_TOKENS // tokens, 1))
        return stock_forecast(
            self.module, histories, horizon, context=context, patch="auto", batch=batch
        )

    def _patching(self, horizon: int) -> Patching:
        sizes = sorted(self.settings["patch_sizes"])
        return Patching(self.name, sizes, self.settings["max_seq_len"], future=horizon)


def _trained_patch(freq: Frequency) -> int:
    return next(patch for limit, patch in _TRAINED_PATCHES.items() if step_seconds(freq) < limit)


def _standardise(contexts: np.ndarray) -> tuple[np.ndarray, Scaler]:
    """(series, steps) with NaN for padding and gaps, as a float32 input with neither.

    The network is never told what is missing. Gaps are therefore interpolated, and padding is zero
    *after* scaling: zero in the data's units would tell it the series' level. The spread is the
    sample standard deviation, as in training. It is zero for a constant context, so that its
    forecast is that constant.
    """
    contexts = contexts.copy()
    missing = np.isnan(contexts)
    for row in np.flatnonzero((missing[:, 1:] & ~missing[:, :-1]).any(axis=1)):
        seen = np.flatnonzero(~missing[row])
        steps = np.arange(seen[0], contexts.shape[1])
        contexts[row, steps] = np.interp(steps, seen, contexts[row, seen])
    mean = observed_mean(contexts, keepdims=True)
    centred = np.nan_to_num(contexts - mean)
    count = (~np.isnan(contexts)).sum(axis=1, keepdims=True)
    spread = np.sqrt((centred**2).sum(axis=1, keepdims=True) / np.maximum(count - 1, 1))
    scaled = centred / np.where(spread > 0, spread, 1.0)
    return scaled.astype(np.float32), Scaler(mean, spread)
