"""Resident models on one device: the same code in this process and inside a Ray actor."""

import contextlib
import functools
import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel
from raytai.errors import ConfigError, ModelError, PoolError, RaytaiError
from raytai.execution.runs import Runs
from raytai.models.forecaster import Forecaster
from raytai.models.running import run
from raytai.models.spaces import Config, config_key, without

# A model that fails on this many series drawn at random is broken, and the series are not.
WITNESSES = 16
KEPT_FITS = 64

# Models outlive pools, and are loaded once in a process: id(model) -> (model, device).
_loaded: dict[int, tuple[weakref.ref[Forecaster], str]] = {}


class Outcome(NamedTuple):
    """Forecasts, (runs, horizon, quantiles), and why some are NaN, by position in the panel."""

    forecasts: np.ndarray
    failures: dict[int, str]

    @classmethod
    def blank(cls, n_runs: int, horizon: int) -> "Outcome":
        return cls(np.full((n_runs, horizon, len(QUANTILES)), np.nan), {})

    def fill(self, rows: np.ndarray, part: "Outcome") -> None:
        self.forecasts[rows] = part.forecasts
        self.failures.update(part.failures)


def model_name(config: Config, names: Iterable[str]) -> str:
    """The model that a config asks for: the first of `names`, unless it has a "model"."""
    names = list(names)
    name = config.get("model", names[0])
    if name not in names:
        raise ConfigError(
            f"A config asks for the model {name!r}, but the pool holds {', '.join(names)}; "
            "list it in ModelPool([...])."
        )
    return name


class Worker:
    """Makes runs, loading each model when it is first needed.

    Args:
        models: Forecasters with distinct names.
        device: "cpu" or "cuda"; None takes CUDA where there is one.
    """

    def __init__(self, models: Sequence[Forecaster], device: str | None) -> None:
        self.models = {model.name: model for model in models}
        self._wanted = device
        self._ready: set[str] = set()
        self._fitted: weakref.WeakKeyDictionary[Panel, dict[Any, Forecaster]]
        self._fitted = weakref.WeakKeyDictionary()

    @functools.cached_property
    def device(self) -> str:
        if self._wanted == "cpu" or not any(hasattr(m, "load") for m in self.models.values()):
            return "cpu"
        import torch

        if torch.cuda.is_available():
            return "cuda"
        if self._wanted == "cuda":
            raise PoolError(
                f"device='cuda' was asked for, but torch {torch.__version__} finds no CUDA device; "
                "install a CUDA build of torch on a machine with a GPU, or leave device= out."
            )
        return "cpu"

    def load(self, name: str) -> Forecaster:
        """The model, with its weights on this worker's device."""
        model = self.models[name]
        if not hasattr(model, "load"):
            return model
        known, device = _loaded.get(id(model), (lambda: None, self.device))
        if device != self.device or not (known() is model or name in self._ready):
            with _blaming(f"{name} cannot be loaded"):
                model.load(self.device)
            with contextlib.suppress(TypeError):  # An object with __slots__ has no weak reference.
                key = id(model)
                _loaded[key] = (weakref.ref(model, lambda _: _loaded.pop(key, None)), self.device)
            self._ready.add(name)
        return model

    def run(self, panel: Panel, horizon: int, runs: Runs) -> Outcome:
        """A series that raises gets NaN; an error that every series meets is raised."""
        outcome = Outcome.blank(len(runs), horizon)
        groups = runs.groups()
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            outcome.fill(rows, self._run_group(panel, horizon, runs.take(rows)))
        return outcome

    def _run_group(self, panel: Panel, horizon: int, runs: Runs) -> Outcome:
        first = runs.configs[runs.config[0]]
        config = without(first, "transform", "model")
        model = self._prepare(model_name(first, self.models), panel, horizon, config, runs.fit_back)
        transforms = np.array([other.get("transform", "none") for other in runs.configs])

        def attempt(part: Runs) -> np.ndarray:
            histories = panel.take(part.series, back=part.back)
            return run(model, histories, horizon, config, transforms[part.config].tolist())

        try:
            return Outcome(attempt(runs), {})
        except ConfigError:
            raise
        except Exception as error:
            if not any(_succeeds(attempt, one) for one in _witnesses(panel, runs, config)):
                with _blaming(f"{model.name} fails on every series tried, under {config}"):
                    raise error
        return _isolate(attempt, runs, horizon, model.name)

    def _prepare(
        self, name: str, panel: Panel, horizon: int, config: Config, fit_back: int
    ) -> Forecaster:
        model = self.load(name)
        if hasattr(model, "check"):
            model.check(config, horizon)
        if not hasattr(model, "fit"):
            return model
        fitted = self._fitted.setdefault(panel, {})
        key = (name, horizon, fit_back, config_key(config))
        if key not in fitted:
            if len(fitted) == KEPT_FITS:
                del fitted[next(iter(fitted))]
            with _blaming(f"{name} cannot be fitted under {config}"):
                fitted[key] = model.fit(panel.take(back=fit_back), horizon, config)
        return fitted[key]


def _witnesses(panel: Panel, runs: Runs, config: Mapping[str, Any]) -> Iterator[Runs]:
    """The first of `runs`, moved to other series. Constant ones never reach the model."""

    def varies(row: int) -> bool:
        history = panel.series(row)[: max(panel.lengths[row] - runs.back[0], 0)]
        context = history[-config.get("context_length", len(history)) :]
        return bool(
            np.fmax.reduce(context, initial=np.nan) > np.fmin.reduce(context, initial=np.nan)
        )

    rows = filter(varies, np.random.default_rng(0).permutation(len(panel)))
    for row in itertools.islice(rows, WITNESSES):
        yield Runs.of(runs.configs, row, runs.config[0], runs.back[0])


def _succeeds(attempt: Callable[[Runs], np.ndarray], runs: Runs) -> bool:
    try:
        attempt(runs)
    except Exception:
        return False
    return True


def _isolate(attempt: Callable[[Runs], np.ndarray], runs: Runs, horizon: int, name: str) -> Outcome:
    """Halve the runs until those that raise stand alone."""
    outcome = Outcome.blank(len(runs), horizon)
    pending = [np.arange(len(runs))]
    while pending:
        rows = pending.pop()
        try:
            outcome.forecasts[rows] = attempt(runs.take(rows))
        except Exception as error:
            if len(rows) > 1:
                pending += np.array_split(rows, 2)
            else:
                reason = f"{name} raised {type(error).__name__}: {error}"
                outcome.failures[int(runs.series[rows[0]])] = reason
    return outcome


@contextlib.contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except RaytaiError:
        raise
    except Exception as error:
        raise ModelError(f"{what}: {type(error).__name__}: {error}") from error
