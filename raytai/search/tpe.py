"""Optuna's TPE over points: a position from 0 to 1 for each number, a code for each choice."""

import math
from collections.abc import Mapping

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from raytai.search.domains import Number


class Tpe:
    """Proposes points from the losses that it has been told.

    Args:
        knobs: By name, each number's range or each choice's count of options.
        seed: Makes the proposals repeatable.
        random_trials: Proposals are random until this many losses are known.
    """

    def __init__(
        self, knobs: Mapping[str, Number | int], seed: int | None, random_trials: int
    ) -> None:
        self._knobs = {name: _distribution(knob) for name, knob in knobs.items()}
        self._integers = {
            name: knob
            for name, knob in knobs.items()
            if isinstance(knob, Number) and isinstance(self._knobs[name], IntDistribution)
        }
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trials)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # It announces every new study.
        self._study = optuna.create_study(sampler=sampler)
        optuna.logging.set_verbosity(verbosity)

    def tell(self, point: np.ndarray, loss: float) -> None:
        """Add a result. A failure counts as the worst, so that TPE keeps away from it."""
        params = dict(zip(self._knobs, point.tolist(), strict=True))
        for name, knob in self._integers.items():
            params[name] = round(float(knob.at(params[name])))
        value = loss if math.isfinite(loss) else math.inf
        self._study.add_trial(
            optuna.trial.create_trial(params=params, distributions=self._knobs, value=value)
        )

    def ask(self) -> np.ndarray:
        trial = self._study.ask(self._knobs)
        # The caller may move the point before running it, and tells the result where it ended up.
        self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
        params = trial.params
        params |= {name: knob.position(params[name]) for name, knob in self._integers.items()}
        return np.array([params[name] for name in self._knobs], dtype=float)


def _distribution(knob: Number | int) -> BaseDistribution:
    if isinstance(knob, int):
        return CategoricalDistribution(range(knob))
    log = knob.scale == "log"
    if knob.integer and knob.step and (knob.step == 1 or not log):  # Optuna has no log steps.
        return IntDistribution(int(knob.low), int(knob.high), log, int(knob.step))
    return FloatDistribution(0, 1)
