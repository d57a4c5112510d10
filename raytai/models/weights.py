"""Finding a model's files: in a folder, in the local cache, or on the Hugging Face hub."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from raytai.errors import ModelError


def model_file(source: str, name: str) -> Path:
    """The local path of one file of a folder or hub model. A cached file needs no network."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / name).is_file():
            raise ModelError(f"{folder} has no {name}; pass the folder of a saved model.")
        return folder / name

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(source, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(source, name))
    except Exception as error:  # Each version of the hub client has its own HTTP library's errors.
        raise ModelError(
            f"{source} is no folder, and its {name} is not cached and cannot be downloaded "
            f"({type(error).__name__}). Check the name, and run `hf download {source}` with a "
            "network and access to it, or pass a folder that holds the model."
        ) from error


@contextlib.contextmanager
def without_loading_bar() -> Iterator[None]:
    """Keep transformers from drawing a bar for a load that takes no time, even into a pipe."""
    from transformers.utils import logging

    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()


def model_settings(source: str) -> dict[str, Any]:
    """The `config.json` of a folder or hub model."""
    path = model_file(source, "config.json")
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ModelError(f"{path} is not valid JSON; save or download the model again.") from error
