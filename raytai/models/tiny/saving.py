"""A tiny model's folder: `config.json`, which is its model card too, and `model.safetensors`."""

from typing import Any

import safetensors.torch

from raytai.errors import ModelError
from raytai.models.tiny.forecaster import FORMAT_VERSION
from raytai.models.tiny.mixer import Mixer
from raytai.models.tiny.network import Network
from raytai.models.tiny.paper import PaperNetwork
from raytai.models.training import seeded
from raytai.models.weights import model_file
from raytai.storage import Folder


def new_network(kind: str, seed: int = 0) -> Network:
    return seeded(lambda: Mixer() if kind == "tiny" else PaperNetwork(kind), seed)


def load_network(kind: str, source: str) -> Network:
    network, path = new_network(kind), model_file(source, "model.safetensors")
    try:
        network.load_state_dict(safetensors.torch.load(path.read_bytes()))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise ModelError(
            f"{path} is damaged, or does not hold a {kind} model; copy or train it again."
        ) from error
    return network.eval()


def weights_bytes(network: Network) -> bytes:
    return safetensors.torch.save(
        {k: v.cpu().contiguous() for k, v in network.state_dict().items()}
    )


def save_network(network: Network, kind: str, folder: Folder, training: dict[str, Any]) -> None:
    """The settings are written last: a folder without them is not yet a model."""
    folder.write("model.safetensors", weights_bytes(network))
    parameters = sum(weight.numel() for weight in network.parameters())
    record = {"tiny_model": kind, "parameters": parameters, "training": training}
    folder.write_record("config.json", record, version=FORMAT_VERSION)
