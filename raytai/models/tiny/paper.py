"""The six models of Quan et al.: a backbone, an input, and our intervals around their forecast."""

import torch
from torch import Tensor

from raytai.data.panel import Panel
from raytai.models.tiny import statistics
from raytai.models.tiny.inputs import Plain, Text, Timestamps
from raytai.models.tiny.network import Network, Stage, around, mlp
from raytai.models.tiny.spacetime import SpaceTime
from raytai.models.tiny.transformer import Transformer
from raytai.models.training import masked_mean, pinball
from raytai.models.windows import Batch, Windows

HORIZON = 48
_BACKBONES: dict[str, type[SpaceTime] | type[Transformer]] = {"ssm": SpaceTime, "tm": Transformer}
_INPUTS = {"": Plain, "ts": Timestamps, "la": Text}
_FARTHEST = 15.0  # Deviations from the mean. No context of 192 steps holds a value past 14.


class PaperNetwork(Network):
    """A point forecaster of 48 steps, and a small head that sets quantiles around it."""

    def __init__(self, name: str) -> None:
        super().__init__()
        prefix, _, backbone = name.rpartition("-")
        self.extras = _INPUTS[prefix]()
        self.backbone: SpaceTime | Transformer = _BACKBONES[backbone](self.extras.width)
        self.intervals = mlp(16, 32, 8)

    def forecast(self, context: Tensor, histories: Panel, horizon: int) -> Tensor:
        length = context.shape[1]
        rolled = min(horizon, length)
        extras = self.extras.of_histories(context, histories, rolled)
        values = statistics.carried_forward(context)
        for start in range(0, rolled, HORIZON):
            block = self.backbone(values[:, start:], extras[:, start : start + length + HORIZON])
            values = torch.cat([values, block.clamp(-_FARTHEST, _FARTHEST)], 1)
        # By now the network would read only its own output, so the last season is repeated.
        season = histories.season if histories.season <= length else 1
        steps = torch.arange(horizon, device=context.device)
        steps = torch.where(steps < rolled, steps, rolled - season + (steps - rolled) % season)
        periods = statistics.calendar_periods([histories], context.device)
        return self._quantiles(context, periods.expand(len(context), -1), values[:, length + steps])

    def stages(self, windows: Windows, *, pretraining: bool) -> list[Stage]:
        extras = self.extras.of_windows(windows, pretraining)
        periods = statistics.calendar_periods(windows.panels, windows.device)
        steps = torch.arange(windows.horizon, device=windows.device)

        def misses(size: int) -> tuple[Batch, Tensor]:
            batch = windows.draw(size)
            future = batch.future.clamp(-_FARTHEST, _FARTHEST)
            values = statistics.carried_forward(torch.cat([batch.context, future], 1))
            context, filled = values.split([windows.context, windows.horizon], 1)
            return batch, self.backbone.taught(context, filled, extras(batch)) - filled

        def squared_loss(size: int) -> Tensor:
            batch, missed = misses(size)
            return masked_mean(missed.square(), batch.future)

        def absolute_loss(size: int) -> Tensor:
            """Scaled much as MASE is, or noisy series and far steps would drown the rest."""
            batch, missed = misses(size)
            season = periods[batch.panel][:, :1].clamp(min=1)
            scale = statistics.change(batch.context, season).nan_to_num(1.0) + 0.15
            return masked_mean(4 * missed.abs() / scale / (4 + steps).sqrt(), batch.future)

        def interval_loss(size: int) -> Tensor:
            batch = windows.draw(size)
            with torch.no_grad():
                points = self.backbone(statistics.carried_forward(batch.context), extras(batch))
            points = points.clamp(-_FARTHEST, _FARTHEST)
            quantiles = self._quantiles(batch.context, periods[batch.panel], points)
            # In units of its own width, or smooth series would count for nothing.
            width = (quantiles[..., -1] - quantiles[..., 0]).detach() + 0.02
            return masked_mean(
                pinball(quantiles, batch.future.clamp(-99, 99)) / width, batch.future
            )

        # The paper's squared error gives a mean. The absolute error then makes it a median.
        return [
            Stage("squared", squared_loss, 0.2),
            Stage("absolute", absolute_loss, 0.75),
            Stage("intervals", interval_loss, 0.05, rate=15.0),
        ]

    def _quantiles(self, context: Tensor, periods: Tensor, points: Tensor) -> Tensor:
        """(batch, horizon, 9), with widths from how rough and how seasonal the context is."""
        step, season = torch.ones_like(periods[:, :1]), periods[:, :1].clamp(min=1)
        seasonal = statistics.differences(context, season)
        recent, last = context[:, -24:], statistics.carried_forward(context)[:, -1:]
        sizes = [
            statistics.change(context, step),
            seasonal.abs().nanmean(1, keepdim=True),
            statistics.change(context, periods[:, 1:].clamp(min=1)),
            statistics.change(seasonal, step),
            seasonal[:, -24:].abs().nanmean(1, keepdim=True),
            season / 12,
            statistics.change(recent, step),
            (recent - recent.nanmean(1, keepdim=True)).abs().nanmean(1, keepdim=True),
            (context == context).float().mean(1, keepdim=True),
            points[:, :1] - last,
        ]
        logs = (torch.cat(sizes, 1).nan_to_num(1.0).abs() + 0.01).log()
        ahead = torch.arange(1.0, points.shape[1] + 1, device=points.device).expand_as(points)
        lowest, highest = statistics.extremes(context)
        naive = statistics.values_at(context, (ahead.long() - 1) % season - season)
        unlike = 3 * (points - naive).nan_to_num().abs()
        by_step = [points, 3 * (points - lowest), highest - points, points - last, unlike]
        features = [
            logs[:, None].expand(-1, points.shape[1], -1) / 2,
            torch.stack(by_step, -1).asinh(),
            ahead.clamp(max=HORIZON).log()[..., None] / 2 - 1,
        ]
        gaps = (self.intervals(torch.cat(features, -1)).clamp(max=5) - 1.5).exp()
        # Past the trained steps, widths grow midway between a level's (0) and a random walk's (½).
        growth = (ahead / HORIZON).clamp(min=1) ** 0.25
        return around(points[..., None], gaps * growth[..., None])
