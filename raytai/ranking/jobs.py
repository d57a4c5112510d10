"""Settling a call's `model=`, `space=` and `pool=`, and refusing early what cannot run."""

from dataclasses import dataclass
from typing import Any

from raytai.data.frequencies import Frequency
from raytai.data.panel import Panel
from raytai.data.task import check_count
from raytai.errors import ConfigError
from raytai.execution.pool import ModelPool
from raytai.execution.worker import model_name
from raytai.models import transforms
from raytai.models.auto import AUTO, AUTO_MODELS, auto_space
from raytai.models.forecaster import Forecaster
from raytai.models.registry import Model, get_forecaster
from raytai.models.spaces import Config, Space, published_contexts, without

DEFAULT_MODEL = "chronos-bolt-tiny"


@dataclass(frozen=True)
class Job:
    """A model's name, the configs to choose from, and a pool that can run them all."""

    model: str
    space: Space
    pool: ModelPool

    @classmethod
    def of(
        cls,
        panel: Panel,
        horizon: int,
        model: Model | None,
        space: Space | str | None = None,
        pool: ModelPool | None = None,
    ) -> "Job":
        if model is None:
            model = next(iter(pool.models)) if pool else DEFAULT_MODEL
        auto = isinstance(model, str) and model.lower() == AUTO
        members: list[Any] = list(AUTO_MODELS) if auto else [model]
        pool = pool or ModelPool(members, actors=0)
        names = [_name_in(pool, member) for member in members]
        if isinstance(space, Space):
            configs = space
        elif space is None and auto:
            configs = auto_space(panel.freq, horizon)
        elif space is None:
            configs = Space(pool.models[names[0]].space(panel.freq, horizon))
        elif space == "published" and not auto:
            configs = published_space(pool.models[names[0]], panel.freq, horizon)
        else:
            raise ConfigError(
                f"space must be a raytai.Space or, for a named model, 'published'; not {space!r}."
            )
        if names[0] != next(iter(pool.models)):  # A config without a model runs the pool's first.
            configs = Space({"model": names[0], **config} for config in configs)
        for config in configs:
            _check(pool.models[model_name(config, pool.models)], config, horizon)
        return cls(AUTO if auto else names[0], configs, pool)


def published_space(model: Forecaster, freq: Frequency, horizon: int) -> Space:
    """The paper's contexts, with the model's patch sizes if it has any, and no transforms."""
    if hasattr(model, "published_space"):
        return model.published_space(freq, horizon)
    default = without(model.space(freq, horizon).default, "transform")
    if "context_length" not in default:
        return Space([default])
    contexts = (min(steps, default["context_length"]) for steps in published_contexts(freq))
    return Space(default | {"context_length": context} for context in contexts)


def _name_in(pool: ModelPool, model: Model) -> str:
    name = model if isinstance(model, str) and model in pool.models else get_forecaster(model).name
    return model_name({"model": name}, pool.models)


def _check(model: Forecaster, config: Config, horizon: int) -> None:
    check_count("context_length", config.get("context_length", 1))
    transforms.steps(config.get("transform", "none"))
    if hasattr(model, "check"):
        model.check(without(config, "transform", "model"), horizon)
