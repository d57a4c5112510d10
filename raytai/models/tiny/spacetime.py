"""SpaceTime (Zhang et al., 2023): companion-matrix state spaces with a closed-loop decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, STATE, GROUP = 128, 64, 8
_DIFFERENCES = ([1], [1, -1], [1, -2, 1], [1, -3, 3, -1])


def convolve(kernel: Tensor, inputs: Tensor) -> Tensor:
    """The causal convolution of (channels, taps) with (batch, channels, steps), by FFT."""
    size = 2 * inputs.shape[-1]
    spectrum = torch.fft.rfft(kernel[:, : size // 2], size) * torch.fft.rfft(inputs, size)
    return torch.fft.irfft(spectrum, size)[..., : size // 2]


def normalised(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors, p=1.0, dim=-1)


def companion(a: Tensor) -> Tensor:
    """(systems, state, state) shifts whose last column is `a`, normalised so that none grows."""
    shift = torch.eye(a.shape[1], device=a.device, dtype=a.dtype)[:, 1:]
    return torch.cat([shift.expand(len(a), -1, -1), normalised(a)[..., None]], -1)


def krylov(matrix: Tensor, vector: Tensor, count: int) -> Tensor:
    """The columns v, Av, A²v, ... of each system, (systems, state, count).

    A block of them is built by doubling and then stepped onwards, since squaring A costs the most.
    """
    block, power = vector[:, None], matrix.mT
    while 12 * block.shape[1] < count:
        block, power = torch.cat([block, block @ power], 1), power @ power
    blocks = [block]
    while len(blocks) * block.shape[1] < count:
        blocks.append(blocks[-1] @ power)
    return torch.cat(blocks, 1)[:, :count].mT


class Encoder(nn.Module):
    """One state space for each group of channels, run as a convolution."""

    def __init__(self) -> None:
        super().__init__()
        self.a, self.b, self.c = (
            nn.Parameter(0.07 * torch.randn(WIDTH // GROUP, STATE)) for _ in range(3)
        )
        self.skip = nn.Parameter(0.5 * torch.randn(WIDTH, 1))

    def forward(self, inputs: Tensor) -> Tensor:
        """(batch, width, steps) to the same."""
        kernel = (self.c[..., None] * krylov(companion(self.a), self.b, inputs.shape[-1])).sum(1)
        kernel = kernel[:, None].expand(-1, GROUP, -1).flatten(0, 1)
        return convolve(kernel, inputs) + self.skip * inputs


class Decoder(nn.Module):
    """One state space for each channel, which past the context feeds on its own prediction."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # Each channel starts near a decaying average over one period. From plain normal draws, a
        # state forgets within 64 steps, and a short training does not find the seasons.
        periods = 1 + torch.randperm(width) % (STATE - GROUP)
        unit = torch.eye(STATE)
        a, b, c, k = 0.01 * torch.randn(4, width, STATE)
        self.a = nn.Parameter(a + 3 * unit[STATE - periods])
        self.b = nn.Parameter(0.3 * b + unit[STATE - periods])
        self.c = nn.Parameter(c + 0.25 * unit[-1])
        self.k = nn.Parameter(0.3 * k + unit[0])

    def forward(self, inputs: Tensor, horizon: int) -> Tensor:
        """(batch, width, steps) to (batch, horizon, width)."""
        matrix, b = companion(self.a), normalised(self.b)
        reach = krylov(matrix, b, inputs.shape[-1]).flip(-1)  # (width, state, steps)
        state = torch.einsum("dnl,bdl->bdn", reach, inputs)
        closed = matrix + b[:, :, None] * normalised(self.k)[:, None, :]
        return torch.einsum("dnh,bdn->bhd", krylov(closed.mT, self.c, horizon), state)


class SpaceTime(nn.Module):
    """Fixed filters, one encoder block and the decoder. Extra channels join after the encoder."""

    filters: Tensor

    def __init__(self, extra: int) -> None:
        super().__init__()
        self.lift = nn.Linear(1, WIDTH)
        self.register_buffer("filters", _filters())
        self.encoder = Encoder()
        self.mixing = nn.Linear(WIDTH + extra, WIDTH + extra)
        self.decoder = Decoder(WIDTH + extra)
        self.head = nn.Linear(WIDTH + extra, 1)

    def forward(self, context: Tensor, extras: Tensor) -> Tensor:
        """(batch, context) and (batch, context + horizon, extra) to (batch, horizon)."""
        length = context.shape[1]
        # The lift is linear, so filtering before it gives the same and needs no gradient.
        rows = convolve(self.filters, functional.pad(context, (0, 0, 0, 1), value=1.0)[:, None])
        filtered = self.lift.weight * rows[:-1] + self.lift.bias[:, None] * rows[-1]
        encoded = torch.cat([self.encoder(filtered).mT, extras[:, :length]], -1)
        mixed = encoded + self.mixing(functional.gelu(encoded))
        mixed = mixed.mT + functional.pad(filtered, (0, 0, 0, extras.shape[2]))
        return self.head(functional.gelu(self.decoder(mixed, extras.shape[1] - length)))[..., 0]

    def taught(self, context: Tensor, future: Tensor, extras: Tensor) -> Tensor:
        """The predictions that training scores: this network trains as it forecasts."""
        return self(context, extras)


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
