"""Predict a forecasting model's best settings for each series, instead of searching for them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raytai.errors import ConfigError, DataError, ModelError, PoolError, RaytaiError, StorageError

if TYPE_CHECKING:
    from raytai import tune
    from raytai.data.panel import Panel
    from raytai.data.reading import read
    from raytai.data.sample import sample
    from raytai.data.task import Task
    from raytai.evaluation.comparison import evaluate
    from raytai.execution.pool import ModelPool
    from raytai.forecasting import Forecast, forecast
    from raytai.models.forecaster import Forecaster
    from raytai.models.spaces import Space
    from raytai.models.tiny.fitting import train_tiny
    from raytai.ranking.fitting import fit_ranker
    from raytai.ranking.profiling import profile
    from raytai.ranking.ranker import Ranker
    from raytai.search.results import best_configs
    from raytai.search.searcher import AmortizedSearcher

__version__ = "0.1.0"

# Loaded on first use, so that `import raytai` costs nothing.
_HOMES = {
    "AmortizedSearcher": "search.searcher",
    "Forecast": "forecasting",
    "Forecaster": "models.forecaster",
    "ModelPool": "execution.pool",
    "Panel": "data.panel",
    "Ranker": "ranking.ranker",
    "Space": "models.spaces",
    "Task": "data.task",
    "best_configs": "search.results",
    "evaluate": "evaluation.comparison",
    "fit_ranker": "ranking.fitting",
    "forecast": "forecasting",
    "profile": "ranking.profiling",
    "read": "data.reading",
    "sample": "data.sample",
    "train_tiny": "models.tiny.fitting",
}

__all__ = [
    "AmortizedSearcher",
    "ConfigError",
    "DataError",
    "Forecast",
    "Forecaster",
    "ModelError",
    "ModelPool",
    "Panel",
    "PoolError",
    "Ranker",
    "RaytaiError",
    "Space",
    "StorageError",
    "Task",
    "best_configs",
    "evaluate",
    "fit_ranker",
    "forecast",
    "profile",
    "read",
    "sample",
    "train_tiny",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name == "tune":
        return import_module("raytai.tune")
    if name in _HOMES:
        return getattr(import_module(f"raytai.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'raytai' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
