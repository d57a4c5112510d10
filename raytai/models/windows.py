"""Random training windows, cut from panels that stay on the training device."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from raytai.data.panel import Panel
from raytai.errors import DataError

_SHORTEST = 2  # Points that a context needs to have a spread.


@dataclass(frozen=True)
class Batch:
    """Windows in float32, each standardised by its own context's mean and deviation.

    Attributes:
        context: (windows, context). Gaps, and the padding left of a short history, are NaN.
        future: (windows, steps). NaN where missing, past the series' end, or where the context
            is constant; a loss must skip those.
        panel: (windows,), the position of each window's panel.
        cutoff: (windows,), where the future starts in all the panels' values, end to end.
    """

    context: Tensor
    future: Tensor
    panel: Tensor
    cutoff: Tensor


class Windows:
    """Draws windows with torch's random generator, and never waits for the device.

    Args:
        panels: One panel or several.
        context: Steps before each cutoff.
        horizon: Steps after it.
        weights: Each panel's share of the draws; equal by default. Within a panel, every cutoff
            is as likely as any other.
        shorten: The share of contexts cut to a random shorter length, to teach short histories.
        device: Where the values are kept and the batches are made.
    """

    def __init__(
        self,
        panels: Panel | Sequence[Panel],
        context: int,
        horizon: int,
        *,
        weights: Sequence[float] | None = None,
        shorten: float = 0.0,
        device: str = "cpu",
    ) -> None:
        self.panels = [panels] if isinstance(panels, Panel) else list(panels)
        self.context, self.horizon, self.shorten, self.device = context, horizon, shorten, device
        self._weights = [1.0] * len(self.panels) if weights is None else list(weights)
        lengths = np.concatenate([panel.lengths for panel in self.panels])
        owners = np.repeat(np.arange(len(self.panels)), [len(panel) for panel in self.panels])
        # Cutoffs start some way in, or else the first points of long series waste many draws.
        earliest = np.maximum(np.minimum(lengths // 3, context), _SHORTEST)
        cutoffs = np.maximum(lengths - earliest, 0)
        totals = np.maximum(np.bincount(owners, cutoffs), 1)
        shares = np.cumsum(cutoffs / totals[owners] * np.array(self._weights)[owners])
        values = np.concatenate([panel.values for panel in self.panels])
        if not cutoffs.any() or not np.fmax.reduce(values) > np.fmin.reduce(values):
            raise DataError(
                f"There is nothing to train on: no series has more than {_SHORTEST} points, or "
                "the values never change. Give longer series, or use a pretrained model."
            )
        table = np.stack([np.cumsum(lengths) - lengths, lengths, earliest, owners], axis=1)
        self._values = torch.as_tensor(values, device=device)
        self._table = torch.as_tensor(table, device=device)
        self._shares = torch.as_tensor(shares / shares[-1], device=device)

    @property
    def fingerprint(self) -> str:
        """A digest of everything that decides the draws, the random generator aside."""
        made_from = [panel.fingerprint for panel in self.panels], self._weights
        text = repr((made_from, self.context, self.horizon, self.shorten))
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def draw(self, size: int, steps: Tensor | None = None) -> Batch:
        """Draw `size` windows, with the whole horizon or only `steps` (size, any; 0 is next)."""
        dice = torch.rand(4, size, dtype=torch.float64, device=self.device)
        rows = torch.searchsorted(self._shares, dice[0], right=True)
        start, length, earliest, panel = self._table[rows].unbind(1)
        known = earliest + (dice[1] * (length - earliest)).long()
        cutoff = start + known
        shorter = (_SHORTEST * (known.clamp(max=self.context) / _SHORTEST) ** dice[2].sqrt()).ceil()
        known = torch.where(dice[3] < self.shorten, torch.minimum(shorter.long(), known), known)

        past = torch.arange(-self.context, 0, device=self.device)
        steps = torch.arange(self.horizon, device=self.device) if steps is None else steps
        context = self._read(cutoff[:, None] + past, past >= -known[:, None])
        ahead = cutoff[:, None] + steps
        future = self._read(ahead, ahead < (start + length)[:, None])

        mean = context.nanmean(1, keepdim=True)
        context = context - mean
        spread = context.square().nanmean(1, keepdim=True).sqrt()
        varied = spread > 1e-14 * mean.abs()  # A constant's mean is only right to rounding.
        context = (context / torch.where(varied, spread, torch.inf)).float()
        future = torch.where(varied, (future - mean) / spread, torch.nan).float()
        return Batch(context, future, panel, cutoff)

    def _read(self, positions: Tensor, inside: Tensor) -> Tensor:
        return torch.where(inside, self._values[positions * inside], torch.nan)
