"""Simple forecasts of a step from the same phase of earlier cycles, for `tiny` to choose among.

Four periods are read: 1, the frequency's two cycles, and the strongest period in the data.
Candidates are made for the future and for recent steps alike, so each has a track record.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from raytai.models.tiny.network import mlp
from raytai.models.tiny.statistics import observed_average, values_at

PERIODS, CYCLES, RECENT = 4, 28, 48
_RAW, _TRIMMED, _SMOOTHED = 3, 2, 1  # Weighted averages over cycles of each kind of value.
_RANKED = 15  # Cycles whose order statistics are taken.
CANDIDATES = PERIODS * (_RAW + _TRIMMED + _SMOOTHED + 5)


def recent_steps(season: Tensor) -> Tensor:
    """(batch, 48) steps, newest first: 24 in a row, then 24 that span a few seasons.

    The strides are prime, so that those steps fall on many phases.
    """
    stride = 1 + 4 * (season >= 16) + 6 * (season >= 64) + 12 * (season >= 200)
    ages = torch.arange(RECENT, device=season.device)
    return -1 - ages - (ages - RECENT // 2 + 1).clamp(min=0) * (stride - 1)


def memories(season: Tensor) -> Tensor:
    """Weights over the recent steps, (batch, 48, 6): the last, three decays, a season, and all."""
    ages = torch.arange(float(RECENT), device=season.device).expand(len(season), -1)
    decays = [(-ages / steps).exp() for steps in (0.2, 2, 5, 14)]
    weights = [*decays, (ages < season.clamp(max=RECENT // 2)).float(), torch.ones_like(ages)]
    return torch.stack(weights, -1) + 1e-9


class Candidates(nn.Module):
    """Weighs each earlier cycle by its age and by how well it matches the recent steps."""

    def __init__(self) -> None:
        super().__init__()
        self.describe = nn.Linear(13, 24)
        self.period = nn.Parameter(0.3 * torch.randn(PERIODS, 1, 24))
        self.score = nn.Sequential(nn.SiLU(), mlp(24, 24, _RAW + _TRIMMED + _SMOOTHED))
        self.decay = nn.Parameter(
            torch.tensor([0.5, -2.0, -4.0, -1.0, -3.0, -2.0]).repeat(PERIODS, 1, 1)
        )

    def forward(
        self, context: Tensor, periods: Tensor, steps: Tensor, memory: Tensor, unit: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The candidates (batch, steps, 44), NaN where there is none, and their cycle counts.

        Args:
            context: (batch, length).
            periods: (batch, 4).
            steps: (batch, any): the recent steps, then future ones counted from 0.
            memory: From `memories`.
            unit: (batch, 1), the size of a typical error.
        """
        period, step = periods[:, :, None], steps[:, None]
        lags = period * torch.arange(1, CYCLES + 1, device=steps.device)
        phase = torch.where(step < 0, step, step % period)
        earlier = phase[..., None] - lags[:, :, None]  # (batch, periods, steps, cycles)
        values = values_at(context, earlier)
        seen = (values == values).float()

        misses = values_at(context, steps[:, :RECENT])[:, None, :, None] - values[:, :, :RECENT]
        weights = self._weights(misses.mT / unit[..., None, None], lags, periods, memory)
        low, middle, high = _order_statistics(values[..., :_RANKED], (0.15, 0.5, 0.85))
        trimmed = values.clamp(low.nan_to_num(-99.0), high.nan_to_num(99.0))
        smooth = values_at(_smoothed(context, periods).flatten(0, 1), earlier.flatten(0, 1))
        smooth = smooth.view_as(values).nan_to_num_() * seen
        kinds = zip(
            (values.nan_to_num(), trimmed.nan_to_num_(), smooth),
            weights.split([_RAW, _TRIMMED, _SMOOTHED], -1),
            strict=True,
        )
        averages = torch.cat([kind @ part for kind, part in kinds], -1) / (seen @ weights + 1e-12)
        counts = seen.sum(-1, keepdim=True)
        averages = averages.masked_fill(counts == 0, torch.nan)
        (typical,) = _order_statistics(values[..., :5], (0.5,))
        candidates = torch.cat([averages, values[..., :1], typical, low, middle, high], -1)
        return candidates.transpose(1, 2).flatten(2), counts[..., 0].mT

    def _weights(self, misses: Tensor, lags: Tensor, periods: Tensor, memory: Tensor) -> Tensor:
        """(batch, periods, cycles, averages) from misses (batch, periods, cycles, recent)."""
        memory = memory[:, None, :, 1::2]
        bias = observed_average(misses, memory)
        error = observed_average(misses.abs(), memory)
        shape = observed_average((misses - bias[..., 1:2]).abs(), memory[..., 1:])
        logs = (torch.cat([error, shape], -1) + 0.1).log()
        age = torch.arange(float(CYCLES), device=lags.device)[:, None]
        covered = (misses == misses).float().mean(-1, keepdim=True)
        usual = (logs * covered).sum(2, keepdim=True) / (covered.sum(2, keepdim=True) + 1e-6)
        features = [
            (logs - usual) * (covered > 0),
            bias[..., ::2].asinh().abs(),
            usual[..., 2::2].expand(-1, -1, CYCLES, -1),
            covered,
            (lags % periods[:, 2, None, None] == 0).float()[..., None],
            lags.log()[..., None] / 3 - 1,
            age.log1p().expand_as(covered) - 2,
        ]
        scores = self.score(self.describe(torch.cat(features, -1)) + self.period)
        return (2 * scores - self.decay.exp() * age).softmax(2) + 1e-6


def _order_statistics(values: Tensor, levels: tuple[float, ...]) -> list[Tensor]:
    """Quantiles of the observed values along the last axis, each (..., 1); NaN if there is none."""
    ordered = values.nan_to_num(torch.inf).sort(-1).values
    last = ((values == values).sum(-1, keepdim=True) - 1).clamp_(min=0)
    quantiles = []
    for level in levels:
        position = level * last
        pair = ordered.gather(-1, position.long()) + ordered.gather(-1, position.ceil().long())
        quantiles.append(pair.nan_to_num(posinf=torch.nan) / 2)
    return quantiles


def _smoothed(context: Tensor, periods: Tensor) -> Tensor:
    """Centred moving averages over about a 24th of each period, (batch, periods, length)."""
    length = context.shape[1]
    half = (periods // 96 + 1 + 2 * (periods >= 200))[..., None] * (periods[..., None] > 1)
    steps = torch.arange(length, device=context.device)
    stop, start = (steps + half + 1).clamp_(max=length), (steps - half).clamp_(min=0)
    averaged = []
    for part in (context.nan_to_num(), (context == context).float()):
        sums = functional.pad(part.cumsum(1), (1, 0))[:, None].expand(-1, PERIODS, -1)
        averaged.append(sums.gather(2, stop) - sums.gather(2, start))
    return averaged[0] / averaged[1].clamp_(min=1)
