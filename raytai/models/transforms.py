"""Invertible input transforms."""

from collections.abc import Callable, Iterable

import numpy as np

from raytai.data.panel import Panel

Inverse = Callable[[np.ndarray], np.ndarray]


def names(n_cycles: int) -> list[str]:
    return ["none"]


def applicable(wanted: Iterable[str], histories: Panel) -> dict[str, np.ndarray]:
    return {name: np.zeros(len(histories), dtype=bool) for name in wanted}


def apply(name: str, histories: Panel, context: int, horizon: int) -> tuple[np.ndarray, Inverse]:
    return histories.matrix(context), lambda forecasts: forecasts
