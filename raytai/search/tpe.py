"""Optuna's TPE over points: a number from 0 to 1 for each ordered knob, a code for each other."""

import math
from collections.abc import Sequence

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution


class Tpe:
    """Proposes points from the losses that it has been told.

    Args:
        categories: For each knob, how many categories it has; 0 for an ordered knob.
        seed: Makes the proposals repeatable.
        random_trials: Proposals are random until this many losses are known.
    """

    def __init__(self, categories: Sequence[int], seed: int | None, random_trials: int) -> None:
        self._knobs: dict[str, BaseDistribution] = {
            f"{knob:04}": CategoricalDistribution(range(count))
            if count
            else FloatDistribution(0, 1)
            for knob, count in enumerate(categories)
        }
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trials)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # It announces every new study.
        self._study = optuna.create_study(sampler=sampler)
        optuna.logging.set_verbosity(verbosity)

    def tell(self, point: np.ndarray, loss: float) -> None:
        """Add a result. A failure counts as the worst, so that TPE keeps away from it."""
        params = dict(zip(self._knobs, point.tolist(), strict=True))
        value = loss if math.isfinite(loss) else math.inf
        self._study.add_trial(
            optuna.trial.create_trial(params=params, distributions=self._knobs, value=value)
        )

    def ask(self) -> np.ndarray:
        trial = self._study.ask(self._knobs)
        # The caller may move the point before running it, and tells the result where it ended up.
        self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return np.array([trial.params[knob] for knob in self._knobs], dtype=float)
