"""`tiny`: a network that blends and corrects simple seasonal forecasts, step by step.

A network this small cannot learn to find seasons in raw values, so it is handed candidates and
their track records. Each future step is forecast directly, so errors never feed back.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from raytai.data.panel import Panel
from raytai.models.tiny import statistics
from raytai.models.tiny.candidates import CANDIDATES, RECENT, Candidates, memories, recent_steps
from raytai.models.tiny.network import Network, Stage, around, mlp
from raytai.models.tiny.statistics import observed_average, values_at
from raytai.models.training import masked_mean, pinball
from raytai.models.windows import Windows

WIDTH, _INNER = 88, 64
REACH = 2048  # The farthest step that is trained; later ones get its uncertainty.
_BLOCKS = 12  # The context is also summarised in blocks of 1, 1, 2, 4, ... 1,024 steps.
_LEVELS = 4  # Plain means of the last 32, 128, 512 and 2,048 steps are candidates too.
_OPTIONS = CANDIDATES + _LEVELS
_QUERIES = 24  # Future steps scored in each training window.
_CHUNK = 512  # Future steps forecast at once, which bounds the memory.


class _Record(NamedTuple):
    """How each option did on the recent steps; each is (batch, options, some)."""

    bias: Tensor
    level: Tensor
    error: Tensor
    gain: Tensor
    features: Tensor


class Mixer(Network):
    def __init__(self) -> None:
        super().__init__()
        self.candidates = Candidates()
        self.describe = nn.Linear(16, 32)
        self.option = nn.Parameter(0.3 * torch.randn(_OPTIONS, 32))
        self.judge = nn.Sequential(nn.SiLU(), mlp(32, 32, 6))
        self.read_series = nn.Linear(3 * _OPTIONS + RECENT + 3 * _BLOCKS + 14, WIDTH)
        self.think = _Block()
        self.gate = nn.Linear(WIDTH, WIDTH)
        self.read_step = nn.Linear(_OPTIONS + 15, WIDTH)
        self.blocks = nn.Sequential(_Block(), _Block())
        self.head = nn.Linear(WIDTH, _OPTIONS + 25)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias.zero_()

    def forecast(self, context: Tensor, histories: Panel, horizon: int) -> Tensor:
        calendar = statistics.calendar_periods([histories], context.device)
        calendar = calendar.expand(len(context), -1)
        steps = torch.arange(horizon, device=context.device).expand(len(context), -1)
        return torch.cat([self(context, calendar, part) for part in steps.split(_CHUNK, 1)], 1)

    def stages(self, windows: Windows, *, pretraining: bool) -> list[Stage]:
        periods = statistics.calendar_periods(windows.panels, windows.device)

        def loss(size: int) -> Tensor:
            # Half the steps lie evenly within the horizon; the rest favour the near and reach far.
            dice = torch.rand(size, _QUERIES + 2, device=windows.device)
            even, near, far, hide, flip = dice.split([_QUERIES // 2, _QUERIES // 2 - 2, 2, 1, 1], 1)
            steps = [even * windows.horizon, (6 * near).exp2() - 1, (5 + 6 * far).exp2()]
            ahead = torch.cat(steps, 1).long()
            batch = windows.draw(size, ahead)
            context, future, calendar = batch.context, batch.future, periods[batch.panel]
            scale = statistics.change(context, calendar[:, :1].clamp(min=1)).nan_to_num(1.0)
            if pretraining:
                sign = 1 - 2 * (flip < 0.12)
                context, future, calendar = sign * context, sign * future, calendar * (hide > 0.08)
            quantiles = self(context, calendar, ahead)
            # MASE's scale, plus the forecast's own width, or hopeless steps would drown the rest.
            width = (quantiles[..., -1] - quantiles[..., 0]).detach()
            losses = pinball(quantiles, future.clamp(-99, 99)) / (scale / 2 + width / 6 + 0.005)
            return masked_mean(losses, future)

        return [Stage("quantiles", loss)]

    def forward(self, context: Tensor, calendar: Tensor, steps: Tensor) -> Tensor:
        """Quantiles (batch, steps, 9) of future `steps` (batch, steps), counted from 0.

        Args:
            context: (batch, 2048), standardised, with NaN for gaps and padding.
            calendar: (batch, 2), from `calendar_periods`.
            steps: Any steps: each one's forecast is the same whichever others are asked for.
        """
        found, mismatch = statistics.strongest_period(context[:, -1152:], 384)
        season = torch.where(calendar[:, :1] > 0, calendar[:, :1], found)
        longer = torch.where(calendar[:, 1:] > 0, calendar[:, 1:], 7 * season)
        periods = torch.cat([torch.ones_like(season), season, longer, found], 1)
        past, memory = recent_steps(season), memories(season)
        recent = values_at(context, past)
        changes = [
            statistics.change(part, lag)
            for part in (context[:, -768:], context[:, -64:])
            for lag in (periods[:, :1], season)
        ]
        roughness = torch.cat(changes, 1).nan_to_num(1.0) + 2e-3
        unit = (roughness[:, :2].amin(1, True) + 3 * roughness[:, 2:].amin(1, True)) / 4

        levels, blocks = _long_view(context)
        options, counts = self.candidates(
            context, periods, torch.cat([past, steps], 1), memory, unit
        )
        options = torch.cat([options, levels[:, None].expand(-1, options.shape[1], -1)], -1)
        record = _track(recent, options[:, :RECENT].mT, memory, unit)
        verdict = self.judge(self.describe(record.features) + self.option)  # (batch, options, 6)

        # A first blend, the same at every step, is what the other inputs are measured from.
        missing = options.isnan()
        options = options.nan_to_num()
        barred = -50.0 * missing
        trust = verdict[..., :3] - 2 * record.features[..., :1]
        anchor = ((trust[:, None, :, 0] + barred).softmax(-1) * options).sum(-1)
        last = statistics.carried_forward(context[:, -RECENT:])[:, -1:]
        lowest, highest = statistics.extremes(context)
        half = RECENT // 2
        offsets = [recent[:, :half] - last, (recent - anchor[:, :RECENT])[:, :half]]
        offsets += [blocks[:, 0] - last, lowest - last, highest - last]
        series = [
            verdict[..., 3:].flatten(1),
            _squash(torch.cat(offsets, 1).nan_to_num() / unit),
            (blocks[:, 1] / unit + 0.05).log().nan_to_num() / 2,
            blocks[:, 2],
            roughness.log() / 2,
            periods[:, 1:].log() / 2 - 2,
            (calendar > 0).float(),
            (found % season == 0).float(),
            mismatch.clamp(max=2),
            last.asinh(),
        ]
        summary = self.think(self.read_series(torch.cat(series, 1)))[:, None]

        options, missing, barred = options[:, RECENT:], missing[:, RECENT:], barred[:, RECENT:]
        anchor, ahead = anchor[:, RECENT:], steps.clamp(max=REACH) + 1.0
        apart = torch.stack([anchor - last, anchor - lowest, highest - anchor], -1)
        apart = torch.cat([(options - anchor[..., None]) * ~missing, apart], -1)
        timing = [anchor.asinh(), ahead.log() / 2 - 1, (-ahead / 2).exp(), (-ahead / 10).exp()]
        step = [
            _squash(apart / unit[..., None]),
            counts[:, RECENT:].log1p() / 2,
            (ahead[..., None] / periods[:, None]).ceil().log().clamp(max=4) / 2,
            torch.stack(timing, -1),
        ]
        hidden = self.read_step(torch.cat(step, -1)) * (1 + self.gate(summary).tanh()) + summary
        outputs = self.head(functional.layer_norm(self.blocks(hidden), (WIDTH,)))
        choice, balance, carry, shift, width, gaps = outputs.split([_OPTIONS, 1, 14, 1, 1, 8], -1)

        trusted = torch.lerp(trust[:, None, :, 1], trust[:, None, :, 2], balance.sigmoid())
        shares = (2 * choice + trusted + barred).softmax(-1)
        blend = (shares * options).sum(-1, keepdim=True)
        bias, level, error, gain = (shares @ torch.cat(record[:4], -1)).split([6, 6, 1, 1], -1)
        # A recent miss carries on as an offset, or in proportion to the height above the floor.
        floor, slack = lowest[..., None], 0.3 * unit[..., None]
        height = ((blend - floor).relu() / ((level - floor).relu() + slack)).clamp(max=3)
        swing = blend - level[..., 3:4]
        corrections = torch.cat([bias, bias * height, gain * swing, 0.3 * swing], -1)
        spread = (error + slack).detach() * (6 * (width / 4).tanh()).exp()
        median = blend + 0.5 * (carry * corrections).sum(-1, keepdim=True) + spread * shift / 2
        return around(median, spread * functional.softplus(2 * gaps - 0.7))


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.expand, self.contract = nn.Linear(WIDTH, 2 * _INNER), nn.Linear(_INNER, WIDTH)

    def forward(self, hidden: Tensor) -> Tensor:
        gate, value = self.expand(functional.layer_norm(hidden, (WIDTH,))).chunk(2, -1)
        return hidden + self.contract(functional.silu(gate) * value)


def _squash(ratios: Tensor) -> Tensor:
    return ratios.asinh() * 0.7


def _long_view(context: Tensor) -> tuple[Tensor, Tensor]:
    """Four plain means (batch, 4), and each block's mean, roughness and coverage (batch, 3, 12)."""
    ages = torch.arange(context.shape[1] - 1, -1, -1, device=context.device)[:, None]
    ends = torch.arange(float(_BLOCKS), device=context.device).exp2().round().long()
    within = (ages < ends).float()
    blocks = within * (ages >= ends // 2)
    steps = functional.pad(context.diff(dim=1).abs(), (1, 0), value=torch.nan)
    both = torch.stack([context, steps], 1)
    counts = (both == both).float() @ blocks
    coverage = counts[:, :1] / blocks.sum(0)
    summary = torch.cat([both.nan_to_num() @ blocks / counts, coverage], 1)
    return observed_average(context, within[:, 5::2]), summary


def _track(recent: Tensor, predicted: Tensor, memory: Tensor, unit: Tensor) -> _Record:
    """Score the options' predictions (batch, options, recent) of the recent values."""
    misses = recent[:, None] - predicted
    seen = (misses == misses).float()
    misses, predicted, unit = misses.nan_to_num(), predicted.nan_to_num() * seen, unit[..., None]
    total = seen @ memory + 1e-12
    bias, level, error = (part @ memory / total for part in (misses, predicted, misses.abs()))
    covered = seen.mean(-1, keepdim=True)
    error = error + 3 * unit * (covered == 0)

    def typical(values: Tensor) -> Tensor:
        return values @ memory[..., 3:4] / total[..., 3:4]

    residual, swing = (misses - bias[..., 3:4]) * seen, (predicted - level[..., 3:4]) * seen
    gain = (typical(residual * swing) / (typical(swing.square()) + unit.square())).clamp(-1, 1)
    jitter = typical(functional.pad(misses.diff().abs() * seen[..., 1:], (0, 1)))
    sizes = [error[..., 3:], error[..., 1:2], typical(residual.abs()), jitter]
    logs = (torch.cat(sizes, -1) / unit + 0.05).log()
    best = logs[..., :1].amin(1, keepdim=True)
    lean = typical((8 * misses / unit).tanh())
    features = [logs - best, best.expand_as(gain), _squash(bias / unit), gain, lean, covered]
    return _Record(bias, level, error[..., 3:4], gain, torch.cat(features, -1))
