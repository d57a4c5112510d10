"""Configs as rows of numbers for LightGBM."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from raytai.models.spaces import Config, config_key

# Each knob's categories, or None where its values are numbers and stand for themselves.
Encoding = dict[str, list[Any] | None]


def learn_encoding(configs: Sequence[Config]) -> Encoding:
    encoding: Encoding = {}
    for knob in dict.fromkeys(knob for config in configs for knob in config):
        values = list({_key(c[knob]): c[knob] for c in configs if knob in c}.values())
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
            codes = {_key(category): code for code, category in enumerate(categories)}
            table[:, column] = [codes.get(_key(value), np.nan) for value in values]
    return table


def flatten(config: Mapping[Any, Any], prefix: str = "") -> Config:
    """{"a": {"b": 1}} as {"a/b": 1}, as Tune names nested keys."""
    flat = {}
    for key, value in config.items():
        if isinstance(value, dict) and value:
            flat.update(flatten(value, f"{prefix}{key}/"))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def nest(flat: Config) -> Config:
    """The inverse of `flatten`."""
    config: Config = {}
    for name, value in flat.items():
        *parents, key = name.split("/")
        level = config
        for parent in parents:
            level = level.setdefault(parent, {})
        level[key] = value
    return config


def _key(value: Any) -> Hashable:
    return config_key({"": value}) if isinstance(value, list | tuple | dict) else value
