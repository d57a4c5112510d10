"""Statistics of standardised contexts, (batch, steps) with NaN for gaps, on any device."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from raytai.data.frequencies import cycles
from raytai.data.panel import Panel


def calendar_periods(panels: Sequence[Panel], device: str | torch.device) -> Tensor:
    """Each panel's two natural cycles in steps, (panels, 2); 0 where it has fewer."""
    return torch.tensor([(*cycles(panel.freq), 0, 0)[:2] for panel in panels], device=device)


def values_at(context: Tensor, steps: Tensor) -> Tensor:
    """The values at `steps` (batch, ...), where -1 is the last; NaN before the first."""
    padded = functional.pad(context, (1, 0), value=torch.nan)
    index = (steps + padded.shape[1]).clamp_(min=0)
    return padded.gather(1, index.flatten(1)).view(steps.shape)


def observed_average(values: Tensor, weights: Tensor) -> Tensor:
    """`values @ weights`, with each column of weights summing to 1 over what is observed."""
    return (values.nan_to_num() @ weights) / ((values == values).float() @ weights + 1e-20)


def differences(context: Tensor, lags: Tensor) -> Tensor:
    """Each value less the one that lies its row's lag, (batch, 1), before it."""
    steps = torch.arange(-context.shape[1], 0, device=context.device)
    return context - values_at(context, steps - lags)


def change(context: Tensor, lags: Tensor) -> Tensor:
    """The mean absolute change over each row's lag, (batch, 1); NaN where no pair is observed."""
    return differences(context, lags).abs().nanmean(1, keepdim=True)


def extremes(context: Tensor) -> tuple[Tensor, Tensor]:
    """The lowest and the highest value, each (batch, 1). The mean, 0, lies between them."""
    filled = context.nan_to_num()
    return filled.amin(1, keepdim=True), filled.amax(1, keepdim=True)


def carried_forward(values: Tensor) -> Tensor:
    """Fill each gap with the value before it, and the padding with the mean."""
    steps = torch.arange(values.shape[1], device=values.device)
    return values.gather(1, (steps * (values == values)).cummax(1).values).nan_to_num()


def strongest_period(context: Tensor, longest: int) -> tuple[Tensor, Tensor]:
    """The lag from 2 to `longest` at which each row best repeats, and its mismatch, (batch, 1).

    As in the YIN pitch detector, a lag's mean squared difference is divided by that of all shorter
    lags, so 0 is a perfect cycle and 1 is none. Values and their steps both count, since a trend
    hides a cycle in the first and noise in the second.
    """
    both = torch.stack([context[:, 1:], context.diff(dim=1)], 1).clamp(-4, 4)
    values, size = both.nan_to_num(), context.shape[1] + longest
    linear, squared, seen = torch.fft.rfft(
        torch.stack([values, values.square(), (both == both).float()]), size
    )
    spectra = [2 * (squared * seen.conj() - linear * linear.conj()), seen * seen.conj()]
    sums, pairs = torch.fft.irfft(torch.stack(spectra).real, size)[..., 1 : longest + 1]
    lags = torch.arange(1, longest + 1, device=context.device)
    mismatch = sums.clamp(min=0) / pairs.clamp(min=1) + 1e-3
    mismatch = (mismatch * lags / mismatch.cumsum(-1)).mean(1)
    # Multiples of a period match as well as it does, and few pairs can match by chance.
    pairs = pairs[:, 1].round()
    cost = mismatch + 0.015 * lags.log() + pairs.clamp(min=1).rsqrt()
    best = torch.where(pairs >= lags, cost, 9.0 + lags)[:, 1:].argmin(1, keepdim=True) + 1
    return best + 1, mismatch.gather(1, best)
