"""Keeping a scheduler from comparing trials of different series."""

import copy
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler, TrialScheduler

from raytai.errors import ConfigError


class PerSeries(FIFOScheduler):
    """Gives each series its own copy of a stopping scheduler, such as ASHA or the median rule.

    `raytai.tune.run` applies it for you. Baseline trials are never stopped or compared.

    Args:
        scheduler: The scheduler to copy. Without one, trials run to their end in order.
    """

    def __init__(self, scheduler: TrialScheduler | None = None) -> None:
        super().__init__()
        self._template = scheduler or FIFOScheduler()
        if type(self._template).choose_trial_to_run is not FIFOScheduler.choose_trial_to_run:
            raise ConfigError(
                f"{type(scheduler).__name__} plans over all of an experiment's trials, and those "
                "of different series are not comparable; use ASHAScheduler or MedianStoppingRule."
            )
        self._copies: dict[Any, TrialScheduler] = {}

    @property
    def metric(self) -> str:
        return self._template.metric

    @property
    def supports_buffered_results(self) -> bool:
        return self._template.supports_buffered_results

    def set_search_properties(self, metric: str | None, mode: str | None, **spec: Any) -> bool:
        return self._template.set_search_properties(metric, mode, **spec)

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._of(trial).on_trial_add(tune_controller, trial)

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        self._of(trial).on_trial_error(tune_controller, trial)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        return self._of(trial).on_trial_result(tune_controller, trial, result)

    def on_trial_complete(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> None:
        self._of(trial).on_trial_complete(tune_controller, trial, result)

    def on_trial_remove(self, tune_controller: Any, trial: Trial) -> None:
        self._of(trial).on_trial_remove(tune_controller, trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        # Ray's own scans every finished trial at each step, which is quadratic in a panel's size.
        live = tune_controller.get_live_trials()
        waiting = [trial for trial in live if trial.status in (Trial.PENDING, Trial.PAUSED)]
        return min(waiting, key=lambda trial: trial.status == Trial.PAUSED, default=None)

    def debug_string(self) -> str:
        return f"Using {type(self._template).__name__} within each series."

    def _of(self, trial: Trial) -> TrialScheduler:
        if trial.config.get("baseline") or type(self._template) is FIFOScheduler:
            return _RUN_TO_THE_END
        series = trial.config["series"]
        if series not in self._copies:
            self._copies[series] = copy.deepcopy(self._template)
        return self._copies[series]


_RUN_TO_THE_END = FIFOScheduler()
