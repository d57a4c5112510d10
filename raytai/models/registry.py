"""From what a user passes as `model=` to a forecaster."""

import functools
import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import cast

from raytai.errors import ModelError
from raytai.models.forecaster import Forecaster
from raytai.models.weights import model_settings

Model = str | os.PathLike[str] | Forecaster

TINY_MODELS = ("ssm", "ts-ssm", "la-ssm", "tm", "ts-tm", "la-tm", "tiny")
HUB_MODELS = {
    "chronos-bolt-tiny": "amazon/chronos-bolt-tiny",
    "chronos-bolt-small": "amazon/chronos-bolt-small",
    "chronos-2": "amazon/chronos-2",
    "moirai": "Salesforce/moirai-1.1-R-small",
}
# Classes are named, not imported, so that only the chosen model's libraries are loaded.
_WITHOUT_WEIGHTS = {"seasonal-naive": "naive.SeasonalNaive", "patchtst": "patchtst.PatchTST"}
# A key that only one family's config.json has, and the class that takes (name, source).
_FAMILIES = {
    "chronos_config": "chronos.forecaster.Chronos",
    "patch_sizes": "moirai.forecaster.Moirai",
    "tiny_model": "tiny.forecaster.TinyForecaster",
}
NAMES = (*HUB_MODELS, *TINY_MODELS, *_WITHOUT_WEIGHTS)


def get_forecaster(model: Model) -> Forecaster:
    """The forecaster for a short name, hub id or folder, not yet loaded; a forecaster as it is.

    A name gives the same object each time, so its weights stay loaded between calls.
    """
    if isinstance(model, str | os.PathLike):
        name = os.fspath(model)
        name = {hub: short for short, hub in HUB_MODELS.items()}.get(name, name)
        if name.lower() in NAMES:
            return _build(name.lower())
        # A folder may be trained again, or mean another place after a change of directory.
        folder = Path(name).expanduser().resolve()
        files = folder.glob("*.safetensors")
        return _build(name, tuple((file, file.stat().st_mtime_ns) for file in files))
    if isinstance(model, Forecaster) and not isinstance(model, type):
        return model
    raise ModelError(
        f"{model!r} is no model: pass a name, a folder, or an object with `name`, `space` and "
        "`predict` (see raytai.Forecaster)."
    )


def listed(models: Model | Sequence[Model]) -> list[Model]:
    """One model or several, as a list."""
    return list(models) if isinstance(models, list | tuple) else [cast(Model, models)]


@functools.lru_cache(maxsize=16)
def _build(name: str, version: object = None) -> Forecaster:
    if name in _WITHOUT_WEIGHTS:
        return _import(_WITHOUT_WEIGHTS[name])()
    if name == "moirai":  # Its class first checks for the extra, then for the weights.
        return _import(_FAMILIES["patch_sizes"])(name, HUB_MODELS[name])
    if name in TINY_MODELS:
        source = str(Path(__file__).parent / "tiny" / "weights" / name)
    elif Path(name).expanduser().is_dir() and name not in HUB_MODELS:
        source = str(Path(name).expanduser().resolve())
    elif name in HUB_MODELS or "/" in name:
        source = HUB_MODELS.get(name, name)
    else:
        raise ModelError(
            f"Unknown model {name!r}; use one of {', '.join(NAMES)}, a hub id or a folder."
        )
    settings = model_settings(source)
    for key, family in _FAMILIES.items():
        if key in settings:
            return _import(family)(name, source)
    raise ModelError(
        f"{name} is not a Chronos, Moirai or raytai model; wrap it in a raytai.Forecaster."
    )


def _import(path: str) -> type:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"raytai.models.{module}"), name)
