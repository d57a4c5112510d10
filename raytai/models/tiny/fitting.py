"""Training a tiny model into a folder: from nothing on many panels, or onwards on a user's."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import torch

from raytai.data.panel import Panel
from raytai.data.task import check_count, check_horizon
from raytai.errors import ConfigError, StorageError
from raytai.models.registry import TINY_MODELS, Model, get_forecaster
from raytai.models.tiny import paper
from raytai.models.tiny.forecaster import FORMAT_VERSION, TinyForecaster, context_of
from raytai.models.tiny.held_out import HeldOut
from raytai.models.tiny.network import Network
from raytai.models.tiny.saving import load_network, new_network, save_network, weights_bytes
from raytai.models.training import Checkpoint, Recipe, train
from raytai.models.windows import Windows
from raytai.storage import Folder, Location

Report = Callable[[str, int, float], None]

_SHARES = (1.0, 0.5, 0.25, 0.0)  # How far to move from the starting weights to the trained ones.


def pretrain(
    kind: str,
    mix: Sequence[tuple[Panel, float]],
    output: Location,
    recipe: Recipe,
    *,
    sources: Sequence[str] = (),
    device: str | None = None,
    report: Report | None = None,
) -> dict[str, Any]:
    """Train a model from nothing, as the shipped ones were, and return its training record.

    Args:
        kind: One of the seven names.
        mix: Panels, each with its share of the windows; see `corpus`.
        output: The folder or URI. A run that was stopped resumes from it.
        recipe: Its steps are shared among the model's stages.
        sources: The names of the data in the mix, for the model's card.
        device: "cpu" or "cuda"; by default a GPU if there is one.
        report: Called with the stage, its steps so far and the recent loss.
    """
    if kind not in TINY_MODELS:
        raise ConfigError(f"Unknown tiny model {kind!r}; use one of {', '.join(TINY_MODELS)}.")
    panels, weights = zip(*mix, strict=True)
    windows = Windows(
        panels,
        context_of(kind),
        paper.HORIZON,
        weights=weights,
        shorten=0.2 if kind == "tiny" else 0.1,
        device=_device(device),
    )
    job = _Job(kind, new_network(kind, recipe.seed), windows, recipe, Folder(output))
    job.record["panels"] = list(sources)
    return job.earlier_result() or job.train(pretraining=True, report=report).save({})


def train_tiny(
    panel: Panel,
    horizon: int,
    output: Location,
    *,
    model: Model = "tiny",
    from_scratch: bool = False,
    steps: int = 600,
    batch_size: int = 32,
    learning_rate: float | None = None,
    seed: int = 0,
    device: str | None = None,
) -> dict[str, Any]:
    """Fine-tune a tiny model on a panel, or train one from scratch, and save it.

    The end of each series is held out. A fine-tuning is scaled back towards the starting weights,
    all the way if need be, where that forecasts the held-out windows better.

    Args:
        panel: From `raytai.read`.
        horizon: The steps that will be forecast.
        output: A folder that holds no other model. A run that was stopped resumes from it.
        model: A tiny model's name or folder.
        from_scratch: Keep only the model's architecture.
        steps: Optimiser steps.
        batch_size: Windows in a step.
        learning_rate: By default 0.0003, or 0.002 from scratch.
        seed: Decides the windows, and the weights from scratch.
        device: "cpu" or "cuda"; by default a GPU if there is one.

    Returns:
        The training record in the folder's `config.json`. Its "held_out" has the scores of
        `model` ("before") and of what was saved ("after"), and the share of the change "kept".
    """
    start = get_forecaster(model)
    if not isinstance(start, TinyForecaster):
        raise ConfigError(
            f"{start.name} cannot be trained here; use {', '.join(TINY_MODELS)} or such a folder."
        )
    rate = (2e-3 if from_scratch else 3e-4) if learning_rate is None else learning_rate
    if not 0 < rate <= 1:
        raise ConfigError(f"learning_rate must be above 0 and at most 1, not {rate!r}.")
    recipe = Recipe(
        check_count("steps", steps), check_count("batch_size", batch_size), rate, seed=seed
    )
    held_out = HeldOut.of(panel, check_horizon(horizon))
    device, kind = _device(device), start.kind
    ahead = horizon if kind == "tiny" else paper.HORIZON
    windows = Windows(held_out.before, start.max_context, ahead, shorten=0.05, device=device)
    original = load_network(kind, start.source).to(device)
    network = new_network(kind, seed) if from_scratch else load_network(kind, start.source)
    job = _Job(kind, network, windows, recipe, Folder(output))
    job.record |= {"data": panel.fingerprint, "horizon": int(horizon)}
    if record := job.earlier_result():
        return record

    before = held_out.score(start.holding(original))
    job.train(pretraining=False)
    trained = {name: value.clone() for name, value in network.state_dict().items()}

    def keep(share: float) -> TinyForecaster:
        weights = original.state_dict().items()
        network.load_state_dict({name: old.lerp(trained[name], share) for name, old in weights})
        return start.holding(network)

    scores = {share: held_out.score(keep(share)) for share in _SHARES[: 1 if from_scratch else 4]}
    kept = min(scores, key=lambda share: scores[share]["sql"])
    keep(kept)
    result = {"windows": len(held_out.rows), "before": before, "after": scores[kept], "kept": kept}
    return job.save({"held_out": result})


def _device(device: str | None) -> str:
    usable = ("cpu", "cuda") if torch.cuda.is_available() else ("cpu",)
    if device not in (None, *usable):
        raise ConfigError(f"This machine cannot train on {device!r}; use {' or '.join(usable)}.")
    return device or usable[-1]


class _Job:
    """One run: its stages, their checkpoints, and the model that replaces them."""

    def __init__(
        self, kind: str, network: Network, windows: Windows, recipe: Recipe, folder: Folder
    ) -> None:
        self.kind, self.windows, self.recipe, self.folder = kind, windows, recipe, folder
        self.network = network.to(windows.device)
        labels = [(p.description, p.real_stamps, str(p.origins[:1])) for p in windows.panels]
        start = weights_bytes(network) + repr(labels).encode()
        self.made_from = f"{windows.fingerprint}-{hashlib.sha256(start).hexdigest()[:16]}"
        self._stages: dict[str, int] = {}
        self.record = {"made_from": self.made_from, **asdict(recipe)}

    def earlier_result(self) -> dict[str, Any] | None:
        """The record of this very run, if it is finished. Another model is never overwritten."""
        names = self.folder.names()
        if "config.json" in names:
            try:
                saved = self.folder.read_record("config.json", version=FORMAT_VERSION)["training"]
            except (StorageError, KeyError):
                saved = {}
            if self.record.items() <= saved.items():
                return saved
        elif "model.safetensors" not in names or self.folder.names(".checkpoint"):
            return None
        raise StorageError(
            f"{self.folder.location} already holds another config.json or model.safetensors; "
            "choose a new folder."
        )

    def train(self, *, pretraining: bool, report: Report | None = None) -> "_Job":
        for stage in self.network.stages(self.windows, pretraining=pretraining):
            steps = max(1, round(self.recipe.steps * stage.share))
            rate = self.recipe.learning_rate * stage.rate
            train(
                self.network,
                stage.objective,
                replace(self.recipe, steps=steps, learning_rate=rate),
                checkpoint=Checkpoint(self.folder, self.made_from, f"{stage.name}.checkpoint"),
                report=functools.partial(report, stage.name) if report else None,
                progress=f"Training {self.kind}: {stage.name}",
                cuda_graph=True,
            )
            self._stages[stage.name] = steps
        return self

    def save(self, results: dict[str, Any]) -> dict[str, Any]:
        record = {**self.record, "stages": self._stages, "device": self.windows.device, **results}
        save_network(self.network, self.kind, self.folder, record)
        for name in self._stages:
            self.folder.delete(f"{name}.checkpoint")
        return record
