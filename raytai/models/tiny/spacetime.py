"""SpaceTime (Zhang et al., 2023): companion-matrix state spaces with a closed-loop decoder.

Sequences are (channels, batch, steps) here, the layout in which no product needs a copy.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from raytai.models.tiny.network import mlp

WIDTH, STATE, GROUP = 128, 64, 8
_DIFFERENCES = ([1], [1, -1], [1, -2, 1], [1, -3, 3, -1])
# Each group of channels starts as a forecaster of one of these periods. From plain normal draws, a
# state forgets within 64 steps, and a short training does not find the seasons.
_PERIODS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 24, 28, 48, 52, 60)
_RECENT, _JUDGED = 24, 96  # Steps that set the level, and that the groups are compared on.


def convolve(kernels: Tensor, inputs: Tensor) -> Tensor:
    """The causal convolution along the last axis, by FFT. The other axes broadcast."""
    steps = inputs.shape[-1]
    spectrum = torch.fft.rfft(kernels[..., :steps], 2 * steps) * torch.fft.rfft(inputs, 2 * steps)
    return torch.fft.irfft(spectrum, 2 * steps)[..., :steps]


def normalised(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors, p=1.0, dim=-1)


def impulse_states(a: Tensor, b: Tensor, count: int) -> list[Tensor]:
    """b, Ab, A²b, ..., each (systems, state). A shifts a state down and has `a` as last column.

    `a` is normalised, so that no state grows.
    """
    a, states = normalised(a), [b]
    for _ in range(count - 1):
        kept, last = states[-1].split([STATE - 1, 1], 1)
        states.append(torch.addcmul(functional.pad(kept, (1, 0)), a, last))
    return states


class Encoder(nn.Module):
    """One state space for each group of channels, which acts as a convolution."""

    def __init__(self) -> None:
        super().__init__()
        unit = torch.eye(STATE)
        a, b, c = 0.007 * torch.randn(3, len(_PERIODS), STATE)
        # It starts near the difference from one period earlier.
        self.a = nn.Parameter(10 * a)
        self.b = nn.Parameter(b + unit[[STATE - 1 - period for period in _PERIODS]])
        self.c = nn.Parameter(c - 0.7 * unit[-1])
        self.skip = nn.Parameter(torch.full((WIDTH, 1), 0.7))

    def kernels(self, taps: int) -> Tensor:
        """Each channel's response to an impulse, (width, taps)."""
        shared = (torch.stack(impulse_states(self.a, self.b, taps)) * self.c).sum(-1).mT
        return shared.repeat_interleave(GROUP, 0) + functional.pad(self.skip, (0, taps - 1))


class Decoder(nn.Module):
    """One state space for each channel, which past the context feeds on its own prediction."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # It starts near a decaying average of the same phase of earlier periods.
        periods = torch.tensor(_PERIODS)[torch.arange(width) % WIDTH // GROUP]
        unit = torch.eye(STATE)
        a, b, c, k = 0.01 * torch.randn(4, width, STATE)
        self.a = nn.Parameter(a + 3 * unit[STATE - periods])
        self.b = nn.Parameter(0.3 * b + unit[STATE - periods])
        self.c = nn.Parameter(c + 0.25 * unit[-1])
        self.k = nn.Parameter(0.3 * k + unit[0] + 0.22 * unit[-1])

    def forward(self, inputs: Tensor, horizon: int) -> Tensor:
        """(width, batch, steps) to (width, batch, horizon)."""
        b = normalised(self.b)
        state = inputs @ torch.stack(impulse_states(self.a, b, inputs.shape[-1])[::-1], 1)
        # The rows c, cM, cM², ... read the future from that state, where M = A + bkᵀ.
        feedback, k = torch.stack([normalised(self.a), b]), normalised(self.k)
        rows: list[Tensor] = [self.c]
        for _ in range(horizon - 1):
            last, predicted = (feedback * rows[-1]).sum(-1, keepdim=True)
            rows.append(torch.addcmul(torch.cat([rows[-1][:, 1:], last], 1), predicted, k))
        return state @ torch.stack(rows, 1).mT


class SpaceTime(nn.Module):
    """Fixed filters, one encoder block and the decoder. Extra channels join after the encoder.

    SpaceTime is trained on one data set, and so for one season. To serve any frequency, a gate here
    adds the forecast of the groups whose period leaves the least unexplained.
    """

    filters: Tensor

    def __init__(self, extra: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(WIDTH, 1))
        self.offset = nn.Parameter(0.06 * torch.randn(WIDTH, 1))
        self.register_buffer("filters", _filters())
        self.encoder = Encoder()
        self.mixing = nn.Linear(WIDTH + extra, WIDTH + extra)
        self.decoder = Decoder(WIDTH + extra)
        self.head = nn.Linear(WIDTH + extra, 1)
        self.gate = mlp(WIDTH + 2 * extra, 24, len(_PERIODS))
        self.gated = nn.Parameter(0.65 * (torch.arange(WIDTH) % GROUP == 0).view(-1, GROUP, 1, 1))
        with torch.no_grad():
            for weight in (*self.mixing.parameters(), self.head.weight):
                weight *= 0.3

    def forward(self, context: Tensor, extras: Tensor) -> Tensor:
        """(batch, context) and (batch, context + horizon, extra) to (batch, horizon)."""
        length = context.shape[1]
        level = context[:, -_RECENT:].mean(1, keepdim=True)
        context, beside = context - level, extras[:, :length].permute(2, 0, 1)
        # The lift, the filters and the encoder are linear, so they fold into one kernel a channel.
        kernels = convolve(self.filters, self.encoder.kernels(length))
        signal = convolve((self.gain * kernels)[:, None], context)
        encoded = torch.cat([signal + (self.offset * kernels.cumsum(1))[:, None], beside])
        mixed = encoded + _across_channels(self.mixing, functional.gelu(encoded))
        mixed[:WIDTH].addcmul_(self.gain[..., None], convolve(self.filters[:, None], context))
        decoded = self.decoder(mixed, extras.shape[1] - length)
        by_group = (self.gated * decoded[:WIDTH].unflatten(0, (-1, GROUP))).sum(1)
        chosen = (self._shares(signal, beside)[..., None] * by_group).sum(0)
        return level + chosen + _across_channels(self.head, functional.gelu(decoded))[0]

    def _shares(self, signal: Tensor, beside: Tensor) -> Tensor:
        """(groups, batch), from the size of what the encoder leaves, and the extra channels."""
        sizes = (signal[..., -_JUDGED:].abs().mean(-1) + 0.003).log().unflatten(0, (-1, GROUP))
        sizes, recent = sizes - sizes.mean(0), beside[..., -_RECENT:]
        pace = (30 * recent.diff().abs().mean(-1)).log1p()  # Of timestamps, it tells the frequency.
        leaning = self.gate(torch.cat([sizes.flatten(0, 1), pace, recent.mean(-1)]).mT)
        return (3 * leaning.mT - 6 * sizes.mean(1)).softmax(0)

    def taught(self, context: Tensor, future: Tensor, extras: Tensor) -> Tensor:
        """The predictions that training scores: this network trains as it forecasts."""
        return self(context, extras)


def _across_channels(linear: nn.Linear, inputs: Tensor) -> Tensor:
    outputs = torch.addmm(linear.bias[:, None], linear.weight, inputs.flatten(1))
    return outputs.unflatten(1, inputs.shape[1:])


def _filters() -> Tensor:
    """In each group, four differences and four residuals from a moving average."""
    filters = torch.zeros(WIDTH, STATE)
    for channel, taps in enumerate(filters):
        if channel % GROUP < len(_DIFFERENCES):
            difference = _DIFFERENCES[channel % GROUP]
            taps[: len(difference)] = torch.tensor(difference)
        else:
            window = int(torch.randint(4, STATE, ()))
            taps[:window] = -1 / window
            taps[0] += 1
    return filters
