"""A Tune search space as a list of knobs.

A trial has three forms. Its *config* is what the trainable gets. Its *values* name what each knob
took, and are what is stored. Its *point* has one number per knob, for the optimisers: a position
from 0 to 1 for a number, a code for a choice.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

import numpy as np
from ray.tune.search import sample
from scipy.special import ndtr, ndtri

from raytai.errors import ConfigError
from raytai.models.spaces import Config

Values = dict[str, Any]
# A space in JSON's types: [kind, content], the kinds being those that `describe` returns.
Tree = list[Any]

# Tune shows a searcher (mark, id) in place of a `sample_from` or an object, and fills it in after.
_FUNCTION, OBJECT = "__fn_ph", "__ref_ph"
_TAIL = 1e-4  # The share of a normal distribution left out at each end.


@dataclass(frozen=True)
class Number:
    """A numeric knob. `low` and `high` are inclusive, or on a normal scale the mean and sd."""

    low: float
    high: float
    scale: str
    step: float | None
    integer: bool

    def at(self, positions: np.ndarray) -> np.ndarray:
        if self.scale == "normal":
            values = self.low + self.high * ndtri(np.clip(positions, _TAIL, 1 - _TAIL))
        else:
            start, stop = self._ends()
            values = start + positions * (stop - start)
            values = np.exp(values) if self.scale == "log" else values
        if self.step:
            values = np.round(values / self.step) * self.step
        return values if self.scale == "normal" else np.clip(values, self.low, self.high)

    def position(self, values: Any) -> Any:
        if self.scale == "normal":
            return ndtr((values - self.low) / self.high)
        start, stop = self._ends()
        return ((np.log(values) if self.scale == "log" else values) - start) / (stop - start or 1)

    def holds(self, value: Any) -> bool:
        number = isinstance(value, Real) and math.isfinite(value)
        return number and (self.scale == "normal" or self.low <= value <= self.high)

    def cast(self, value: float) -> float:
        if self.integer:
            return round(value)
        return float(f"{value:.12g}") if self.step else float(value)  # 3 * 0.1 is not 0.3.

    def _ends(self) -> tuple[float, float]:
        half = (self.step or 0) / 2
        ends = (self.low - half, self.high + half)
        return (math.log(ends[0]), math.log(ends[1])) if self.scale == "log" else ends


@dataclass(frozen=True)
class Knob:
    """A number or a choice.

    Attributes:
        name: Its path in the config, "a/b".
        number: Its range; None for a choice.
        options: A choice's options, each as the JSON of its tree.
        parent: For a knob inside an option: the choice's column, and the option's code.
    """

    name: str
    number: Number | None
    options: tuple[str, ...]
    parent: tuple[int, int] | None

    @property
    def order(self) -> np.ndarray | None:
        """For a choice among numbers, each option's position from 0 to 1."""
        options = [json.loads(option)[1] for option in self.options]
        if not options or not all(isinstance(option, Real) for option in options):
            return None
        return (np.argsort(np.argsort(options)) + 0.5) / len(options)


def describe(space: Any, path: str = "") -> Tree:
    """A Tune space as a tree. What cannot be searched is refused by name."""
    grid = isinstance(space, sample.Domain) and space.is_grid()
    if grid or (isinstance(space, dict) and "grid_search" in space):
        raise ConfigError(
            f"{path!r} is a grid_search, which a searcher does not expand; use tune.choice. "
            "No config is tried twice, so enough trials cover the grid."
        )
    if isinstance(space, dict):
        return ["dict", [[key, describe(item, _join(path, key))] for key, item in space.items()]]
    if isinstance(space, tuple) and space[:1] in ((_FUNCTION,), (OBJECT,)):
        return ["placeholder", list(space)]
    if isinstance(space, list | tuple):
        items = [[key, describe(item, _join(path, key))] for key, item in enumerate(space)]
        return ["list" if isinstance(space, list) else "tuple", items]
    if isinstance(space, sample.Categorical) and len(space):
        options = (json.dumps(describe(option, path)) for option in space.categories)
        return ["choice", list(dict.fromkeys(options))]
    if isinstance(space, sample.Float | sample.Integer):
        return ["number", asdict(_number(space, path))]
    if space is None or isinstance(space, int | float | str):
        return ["constant", space]
    raise ConfigError(
        f"{path!r} is {space!r}, which the searcher cannot sample; pass the space to Tune as "
        "config= or param_space=, built from Tune's own distributions."
    )


def _number(domain: sample.Float | sample.Integer, path: str) -> Number:
    sampler, step = domain.get_sampler(), None
    if isinstance(sampler, sample.Quantized):
        step = float(sampler.q)
        sampler = sampler.sampler
    if isinstance(sampler, sample.Normal):
        return Number(float(sampler.mean), float(sampler.sd), "normal", step, False)
    low, high = float(domain.lower), float(domain.upper)
    integer = isinstance(domain, sample.Integer)
    if integer and step in (None, 1):
        step, high = 1.0, high - 1  # Tune's upper bound is exclusive here, and only here.
    if not math.isfinite(high - low) or not isinstance(sampler, sample.Uniform | sample.LogUniform):
        raise ConfigError(
            f"{path!r} has no bounds or a custom sampler; use tune.uniform or its kin."
        )
    if integer and step:
        low, high = math.ceil(low / step) * step, math.floor(high / step) * step
    if low > high:
        raise ConfigError(f"{path!r} has no value within {domain.domain_str}; widen its bounds.")
    log = isinstance(sampler, sample.LogUniform)
    return Number(low, high, "log" if log else "linear", step, integer)


class Domains:
    """The knobs and constants of a space, and the ways between configs, values and points."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.knobs: list[Knob] = []
        self.constants: dict[str, Any] = {}
        self._collect(tree, "", None)
        self.has_functions = _FUNCTION in json.dumps(tree)
        if len({knob.name for knob in self.knobs}) < len(self.knobs):
            raise ConfigError("Two knobs of the space have the same path, a/b; rename one.")

    @property
    def categories(self) -> list[int]:
        """Each knob's number of options; 0 for a number."""
        return [len(knob.options) for knob in self.knobs]

    def random(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """(size, knobs) valid points."""
        points, counts = rng.random((size, len(self.knobs))), np.array(self.categories)
        return self.snap(np.where(counts > 0, np.floor(points * counts), points))

    def snap(self, points: np.ndarray) -> np.ndarray:
        """The nearest valid points. A knob whose option is not chosen rests at one place."""
        points = points.copy()
        for column, (knob, active) in enumerate(zip(self.knobs, self._active(points), strict=True)):
            if knob.number:
                positions = np.clip(points[:, column], 0, 1)
                points[:, column] = knob.number.position(knob.number.at(positions))
            points[~active, column] = 0.5 if knob.number else 0
        return points

    def values(self, points: np.ndarray) -> list[Values]:
        rows: list[Values] = [{} for _ in points]
        for knob, column, active in zip(self.knobs, points.T, self._active(points), strict=True):
            if knob.number:
                taken: list[Any] = [
                    knob.number.cast(value) for value in knob.number.at(column).tolist()
                ]
            else:
                taken = [knob.options[int(code)] for code in column]
            for row in np.flatnonzero(active):
                rows[row][knob.name] = taken[row]
        return rows

    def point(self, values: Values) -> np.ndarray | None:
        """None for values that lie outside this space, as a past search's may."""
        point = np.empty(len(self.knobs))
        for column, knob in enumerate(self.knobs):
            value = values.get(knob.name)
            if knob.number and knob.number.holds(value):
                point[column] = knob.number.position(value)
            elif value in knob.options:
                point[column] = knob.options.index(value)
            elif value is None and knob.parent:
                point[column] = 0.5 if knob.number else 0
            else:
                return None
        return point

    def config(self, values: Values) -> Config:
        return _build(self.tree, "", values)

    def given(self, config: Config) -> Values:
        """The values that a user's config, nested or with "a/b" keys, sets. It may omit knobs."""
        values: Values = {}
        if not isinstance(config, dict) or not _match(self.tree, "", config, values):
            raise ConfigError(
                f"points_to_evaluate holds {config!r}, which is not in the space; check its names "
                "and values. An option that is an object, such as a class, cannot be given."
            )
        return values

    def _collect(self, tree: Tree, path: str, parent: tuple[int, int] | None) -> None:
        kind, content = tree
        if kind == "number":
            self.knobs.append(Knob(path, Number(**content), (), parent))
        elif kind == "choice":
            column = len(self.knobs)
            self.knobs.append(Knob(path, None, tuple(content), parent))
            for code, option in enumerate(content):
                self._collect(json.loads(option), _join(path, option), (column, code))
        elif kind in ("dict", "list", "tuple"):
            for key, item in content:
                self._collect(item, _join(path, key), parent)
        elif kind == "constant" and parent is None:
            self.constants[path] = content

    def _active(self, points: np.ndarray) -> Iterator[np.ndarray]:
        masks: list[np.ndarray] = []
        for knob in self.knobs:
            if knob.parent is None:
                masks.append(np.ones(len(points), dtype=bool))
            else:
                column, code = knob.parent
                masks.append(masks[column] & (points[:, column] == code))
            yield masks[-1]


def _join(path: str, key: Any) -> str:
    return f"{path}/{key}" if path else str(key)


def _build(tree: Tree, path: str, values: Values) -> Any:
    kind, content = tree
    if kind == "constant":
        return content
    if kind == "placeholder":
        return tuple(content)
    if kind == "number":
        return values[path]
    if kind == "choice":
        return _build(json.loads(values[path]), _join(path, values[path]), values)
    items = {key: _build(item, _join(path, key), values) for key, item in content}
    return items if kind == "dict" else {"list": list, "tuple": tuple}[kind](items.values())


def _match(tree: Tree, path: str, given: Any, values: Values) -> bool:
    """Whether `given` fits the tree. The values that it sets are added to `values`."""
    kind, content = tree
    if kind == "constant":
        return bool(np.isscalar(given) or given is None) and given == content
    if kind == "placeholder":
        return True
    if kind == "number":
        number = Number(**content)
        if not number.holds(given):
            return False
        nearest = float(number.at(number.position(given))) if number.step else given
        values[path] = number.cast(nearest)
        return math.isclose(values[path], given, abs_tol=1e-12)
    if kind == "choice":
        for option in content:
            inner = {path: option}
            known = OBJECT not in option
            if known and _match(json.loads(option), _join(path, option), given, inner):
                values.update(inner)
                return True
        return False
    children = dict(content)
    if kind != "dict":
        if not isinstance(given, list | tuple) or len(given) != len(children):
            return False
        given = dict(enumerate(given))
    elif not isinstance(given, dict):
        return False
    for key, item in given.items():
        if key not in children and isinstance(key, str) and "/" in key:
            key, rest = key.split("/", 1)
            item = {rest: item}
        if key not in children or not _match(children[key], _join(path, key), item, values):
            return False
    return True
