"""What the forecaster and the trainer need of a tiny network."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from torch import Tensor, nn

from raytai.data.panel import Panel
from raytai.models.windows import Windows


class Stage(NamedTuple):
    """A part of training: its loss, its share of the steps, and its multiple of the rate."""

    name: str
    objective: Callable[[int], Tensor]
    share: float = 1.0
    rate: float = 1.0


class Network(nn.Module, ABC):
    @abstractmethod
    def forecast(self, context: Tensor, histories: Panel, horizon: int) -> Tensor:
        """Quantiles (series, horizon, 9) from the histories' standardised last steps."""

    @abstractmethod
    def stages(self, windows: Windows, *, pretraining: bool) -> list[Stage]:
        """How to train on these windows. Pretraining varies the inputs, to suit unseen data."""


def mlp(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


def around(median: Tensor, gaps: Tensor) -> Tensor:
    """Nine ordered quantiles from a median (..., 1) and the eight gaps between them (..., 8)."""
    below, above = gaps.chunk(2, -1)
    offsets = nn.functional.pad(-below.cumsum(-1).flip(-1), (0, 5))
    return median + offsets + nn.functional.pad(above.cumsum(-1), (5, 0))
