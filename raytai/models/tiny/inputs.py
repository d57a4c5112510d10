"""What the paper's models read beside the values: nothing, timestamps or text."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from raytai.data.frequencies import shift
from raytai.data.panel import Panel
from raytai.models.tiny import text
from raytai.models.tiny.network import mlp
from raytai.models.tiny.statistics import extremes, strongest_period
from raytai.models.windows import Batch, Windows


class Plain(nn.Module):
    """No extra channels. Every input gives (batch, context + horizon, width)."""

    width = 0

    def of_histories(self, context: Tensor, histories: Panel, horizon: int) -> Tensor:
        return context.new_zeros(len(context), context.shape[1] + horizon, self.width)

    def of_windows(self, windows: Windows, pretraining: bool) -> Callable[[Batch], Tensor]:
        steps = windows.context + windows.horizon
        return lambda batch: batch.context.new_zeros(len(batch.context), steps, self.width)


class Timestamps(Plain):
    """Year, month, day, hour and minute; all 0 at a gap, and where the dates are not real.

    Pretraining also hides some real dates, so that the model does well on series without any.
    """

    width = 5

    def of_histories(self, context: Tensor, histories: Panel, horizon: int) -> Tensor:
        if not _dated(histories):
            return super().of_histories(context, histories, horizon)
        steps = np.arange(-context.shape[1], horizon)
        # The padding gets no dates: 192 years before a yearly series may be out of pandas' range.
        ahead = histories.skipped[:, None] + np.maximum(histories.lengths[:, None] + steps, 0)
        stamps = shift(histories.origins.repeat(len(steps)), ahead.ravel(), histories.freq)
        fields = _fields(stamps).view(len(context), len(steps), self.width)
        return _hide_gaps(fields.to(context.device), context)

    def of_windows(self, windows: Windows, pretraining: bool) -> Callable[[Batch], Tensor]:
        parts = [
            _fields(pd.Index(panel.to_frame()["ds"]))
            if _dated(panel)
            else torch.zeros(len(panel.values), self.width)
            for panel in windows.panels
        ]
        table = torch.cat(parts).to(windows.device)
        steps = torch.arange(-windows.context, windows.horizon, device=windows.device)

        def stamps(batch: Batch) -> Tensor:
            positions = (batch.cutoff[:, None] + steps).clamp(0, len(table) - 1)
            dice = torch.rand(len(positions), 1, 1, device=windows.device)
            return _hide_gaps(table[positions], batch.context) * (dice >= 0.15 * pretraining)

        return stamps


class Text(Plain):
    """The mean embedding of five sentences, through an MLP, repeated along time.

    One is the panel's description. The others give the context's minimum, maximum, median and
    strongest lag. The first three are in standard deviations, so that the text, like the values,
    is the same in any unit.
    """

    width = 8

    def __init__(self) -> None:
        super().__init__()
        self.mlp = mlp(text.WIDTH, 96, self.width)

    def of_histories(self, context: Tensor, histories: Panel, horizon: int) -> Tensor:
        table = text.embed([histories.description or text.NO_DESCRIPTION, *text.FACTS])
        table = table.to(context.device)
        return self._channels(context, table[0], table[1:], horizon)

    def of_windows(self, windows: Windows, pretraining: bool) -> Callable[[Batch], Tensor]:
        choices = [text.wordings(panel.description, pretraining) for panel in windows.panels]
        described = torch.stack([text.embed(texts) for texts in choices]).to(windows.device)
        facts = text.embed(text.FACTS).to(windows.device)

        def channels(batch: Batch) -> Tensor:
            wording = torch.randint_like(batch.panel, described.shape[1])
            description = described[batch.panel, wording]
            return self._channels(batch.context, description, facts, windows.horizon)

        return channels

    def _channels(self, context: Tensor, description: Tensor, facts: Tensor, ahead: int) -> Tensor:
        median = context.nanmedian(1, keepdim=True).values.nan_to_num()
        lag, _ = strongest_period(context, text.LONGEST_LAG)
        rows = text.fact_rows(*extremes(context), median, lag)
        embedding = (description + facts[rows].sum(1)) / 5
        # Sentence embeddings have length 1; layers are initialised for entries of about 1.
        channels = self.mlp(embedding * text.WIDTH**0.5)
        return channels[:, None].expand(-1, context.shape[1] + ahead, -1)


def _dated(panel: Panel) -> bool:
    return panel.real_stamps and panel.freq is not None


def _fields(stamps: pd.Index) -> Tensor:
    """Scaled to a few units. The year counts for little, or it would name the training panel."""
    year = np.clip((stamps.year - 2010) / 200, -0.15, 0.15)
    fields = [year, stamps.month / 6, stamps.day / 8, stamps.hour / 6, stamps.minute / 15]
    return torch.tensor(np.stack(fields, axis=1), dtype=torch.float32)


def _hide_gaps(fields: Tensor, context: Tensor) -> Tensor:
    gaps = nn.functional.pad(context.isnan(), (0, fields.shape[1] - context.shape[1]))
    return fields.masked_fill(gaps[..., None], 0.0)
