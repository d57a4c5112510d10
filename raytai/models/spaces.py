"""Configs, and the finite spaces that they are chosen from."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from raytai.data.frequencies import Frequency, cycles, season_length, step_seconds
from raytai.data.panel import Panel
from raytai.errors import ConfigError
from raytai.models import transforms

Config = dict[str, Any]

PUBLISHED_DAYS = (7, 14, 21, 28, 35, 42, 49)
# Past this many steps a run costs too much for anything but a model's default config.
LONGEST_CONTEXT = 2048
_ENCODER = json.JSONEncoder(sort_keys=True, default=lambda value: value.item())


def config_key(config: Mapping[str, Any]) -> str:
    """A config as canonical JSON: equal configs give equal keys."""
    return _ENCODER.encode(config)


def without(config: Mapping[str, Any], *knobs: str) -> Config:
    return {knob: value for knob, value in config.items() if knob not in knobs}


def is_plain(config: Config, default: Config) -> bool:
    """Whether a config shows its model the values just as the default does, however many."""
    return all(config.get(knob) == default.get(knob) for knob in ("transform", "patch_size"))


class Space(Sequence[Config]):
    """Distinct configs, each a flat dict of numbers and strings. The first is the default."""

    def __init__(self, configs: Iterable[Mapping[str, Any]]) -> None:
        keys = dict.fromkeys(config_key(config) for config in configs)
        if not keys:
            raise ConfigError("A space needs at least one config; use Space([{}]) for no knobs.")
        self._configs: list[Config] = json.loads(f"[{','.join(keys)}]")

    @classmethod
    def grid(cls, **knobs: Iterable[Any]) -> "Space":
        """Every combination of the knobs' values. Each knob's first value is its default."""
        combinations = itertools.product(*knobs.values())
        return cls(dict(zip(knobs, values, strict=True)) for values in combinations)

    def __len__(self) -> int:
        return len(self._configs)

    def __getitem__(self, index: Any) -> Any:
        return self._configs[index]

    def __iter__(self) -> Iterator[Config]:
        return iter(self._configs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self._configs == other._configs

    def __repr__(self) -> str:
        return f"Space({len(self)} configs over {self.knobs})"

    @property
    def default(self) -> Config:
        return self._configs[0]

    @property
    def knobs(self) -> dict[str, list[Any]]:
        """The values that each knob takes, in order of first use."""
        names = dict.fromkeys(name for config in self for name in config)
        return {name: list(dict.fromkeys(c[name] for c in self if name in c)) for name in names}

    def merged(self, histories: Panel) -> np.ndarray:
        """For each series and config, the first config that does the same, (series, configs).

        Contexts that all cover a series are one config, and a transform that does not apply to a
        series is no transform.
        """
        names = [config.get("transform", "none") for config in self]
        applies = transforms.applicable(set(names), histories)
        contexts = [config.get("context_length", np.inf) for config in self]
        others = [config_key(without(config, "transform", "context_length")) for config in self]
        covered = np.searchsorted(np.unique(contexts), histories.lengths)
        traits = np.column_stack([covered, *applies.values()])
        _, examples, kinds = np.unique(traits, axis=0, return_index=True, return_inverse=True)
        table = np.empty((len(examples), len(self)), dtype=np.int32)
        for kind, row in enumerate(examples):
            first: dict[tuple[Any, ...], int] = {}
            for index, (name, context) in enumerate(zip(names, contexts, strict=True)):
                effect = (min(context, histories.lengths[row]), applies[name][row] and name)
                table[kind, index] = first.setdefault((others[index], *effect), index)
        return table[kinds.ravel()]


def with_transforms(space: Space, freq: Frequency) -> Space:
    """Each config under every input transform that suits the frequency."""
    names = transforms.names(len(cycles(freq)))
    return Space({**config, "transform": name} for name in names for config in space)


def published_contexts(freq: Frequency) -> list[int]:
    """The published 7 to 49 days in steps, longest first; as many seasons for coarser data."""
    per_day = 86_400 / step_seconds(freq)
    unit = per_day if per_day >= 1 else season_length(freq)
    return [round(days * unit) for days in reversed(PUBLISHED_DAYS)]


def seasonal_contexts(freq: Frequency, horizon: int, longest: int) -> list[int]:
    """`longest`, then contexts that shrink by about three times, each a whole number of seasons.

    The shortest still holds two seasons and two horizons.
    """
    season = season_length(freq)
    contexts = [longest]
    for target in (LONGEST_CONTEXT, 700, 240, 84, 28):
        unit = max((cycle for cycle in cycles(freq) if 2 * cycle <= target), default=season)
        context = round(target / unit) * unit
        context -= unit * (context > LONGEST_CONTEXT)
        if 2 * max(season, horizon) <= context < 0.6 * contexts[-1]:
            contexts.append(context)
    return contexts
