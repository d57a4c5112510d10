"""Configs as rows of numbers for LightGBM."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from raytai.models.spaces import Config

# Each knob's categories, or None where its values are numbers and stand for themselves.
Encoding = dict[str, list[Any] | None]


def learn_encoding(configs: Sequence[Config]) -> Encoding:
    encoding: Encoding = {}
    for knob in dict.fromkeys(knob for config in configs for knob in config):
        values = list(dict.fromkeys(config[knob] for config in configs if knob in config))
        encoding[knob] = None if all(isinstance(value, Real) for value in values) else values
    return encoding


def encode(configs: Sequence[Config], encoding: Encoding) -> np.ndarray:
    """(configs, knobs). A knob that a config lacks, or a category never seen, is NaN."""
    table = np.full((len(configs), len(encoding)), np.nan)
    for column, (knob, categories) in enumerate(encoding.items()):
        values = [config.get(knob, np.nan) for config in configs]
        if categories is None:
            table[:, column] = [value if isinstance(value, Real) else np.nan for value in values]
        else:
            codes = {category: code for code, category in enumerate(categories)}
            table[:, column] = [codes.get(value, np.nan) for value in values]
    return table
