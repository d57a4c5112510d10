"""Checking and loading a Moirai checkpoint."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from raytai.errors import ModelError
from raytai.models.weights import model_file, model_settings

COMPONENTS = (
    "StudentTOutput",
    "NormalFixedScaleOutput",
    "NegativeBinomialOutput",
    "LogNormalOutput",
)
_SHAPE = ("d_model", "num_layers", "patch_sizes", "max_seq_len")


def read_settings(source: str) -> dict[str, Any]:
    """The settings of a checkpoint that can run here, found without importing torch."""
    if find_spec("uni2ts") is None:
        raise ModelError(
            "Moirai needs uni2ts, which is not installed. It holds torch at 2.4 and NumPy at 1.26, "
            "so make a new environment on Python 3.12, and run `pip install '.[moirai]'` "
            "in raytai's folder."
        )
    try:
        settings = model_settings(source)
        model_file(source, "model.safetensors")
    except ModelError as error:
        if Path(source).expanduser().is_dir():
            raise
        raise ModelError(
            f"{error} Moirai's weights are licensed CC BY-NC 4.0, for non-commercial use; "
            "chronos-bolt-small and chronos-2 have no such limit."
        ) from error
    components = settings.get("distr_output", {}).get("components", [])
    names = tuple(component.get("_target_", "").rpartition(".")[2] for component in components)
    if names != COMPONENTS or not settings.get("scaling", True) or set(_SHAPE) - set(settings):
        raise ModelError(
            f"{source} lacks the scaling or the output mixture of Moirai 1.0 and 1.1; use such a "
            "checkpoint, or wrap this one in a raytai.Forecaster."
        )
    return settings


def build_module(settings: dict[str, Any]) -> Any:
    """An untrained `MoiraiModule`. Nothing that a checkpoint's config names is ever imported."""
    try:
        from uni2ts import distribution
        from uni2ts.model.moirai import MoiraiModule
    except ImportError as error:
        raise ModelError(
            f"uni2ts is installed but cannot be imported ({error}); run `pip install '.[moirai]'` "
            "in raytai's folder, in a new environment."
        ) from error

    components = [getattr(distribution, name)() for name in COMPONENTS]
    if "distr_output" in settings:
        normal = settings["distr_output"]["components"][1]
        components[1].scale = normal.get("scale", components[1].scale)
    return MoiraiModule(
        distr_output=distribution.MixtureOutput(components),
        attn_dropout_p=0.0,
        dropout_p=0.0,
        **{name: settings[name] for name in _SHAPE},
    )


def load_module(source: str, settings: dict[str, Any]) -> Any:
    """The checkpoint's module, in float32 on the CPU."""
    import torch
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    path = model_file(source, "model.safetensors")
    with torch.random.fork_rng(devices=[]):  # Building it draws from the caller's generator.
        module = build_module(settings)
    try:
        missing = module.load_state_dict(load_file(path), strict=False).missing_keys
    except (SafetensorError, RuntimeError) as error:
        raise ModelError(
            f"{path} is damaged or does not match its config.json; save or download it again."
        ) from error
    if missing:  # `from_pretrained` would leave these random, without a word.
        raise ModelError(
            f"{path} has no {missing[0]}; use a Moirai 1.0 or 1.1 checkpoint, not Moirai-MoE."
        )
    return module.eval()
