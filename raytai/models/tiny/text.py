"""The sentences that the text models read, and their cached MiniLM embeddings."""

import contextlib
import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from raytai.errors import ModelError
from raytai.models.weights import without_loading_bar

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH = 384
NO_DESCRIPTION = "A time series."
LONGEST_LAG = 64

# Numbers are rounded to these, so that every sentence about a window is embedded only once.
_DEVIATIONS = [step / 2 for step in range(13)]
_MEDIANS = [step / 4 for step in range(-4, 5)]
FACTS = (
    *(f"The minimum is {value:g} standard deviations below the mean." for value in _DEVIATIONS),
    *(f"The maximum is {value:g} standard deviations above the mean." for value in _DEVIATIONS),
    *(f"The median is {value:g} standard deviations from the mean." for value in _MEDIANS),
    *(f"The strongest lag is {lag} steps." for lag in range(2, LONGEST_LAG + 1)),
)


def fact_rows(lowest: Tensor, highest: Tensor, median: Tensor, lag: Tensor) -> Tensor:
    """The positions in `FACTS` of four sentences, (batch, 4), from four numbers, (batch, 1)."""
    count = len(_DEVIATIONS)
    rows = [
        (-2 * lowest).clamp(0, count - 1),
        count + (2 * highest).clamp(0, count - 1),
        2 * count + (4 * median + 4).clamp(0, len(_MEDIANS) - 1),
        2 * count + len(_MEDIANS) + lag.float() - 2,
    ]
    return torch.cat(rows, 1).round().long()


def wordings(description: str | None, pretraining: bool) -> list[str]:
    """The texts that training draws from. Pretraining adds rewordings, and no description."""
    description = description or NO_DESCRIPTION
    if not pretraining:
        return [description]
    known = json.loads(Path(__file__).with_name("rewordings.json").read_bytes())["by_sha256"]
    key = hashlib.sha256(description.encode()).hexdigest()[:12]
    return [description, *known.get(key, [description] * 3), NO_DESCRIPTION]


def embed(texts: Sequence[str]) -> Tensor:
    """(texts, 384) on the CPU."""
    return torch.stack([_embedding(sentence) for sentence in texts])


@functools.lru_cache(maxsize=4096)
def _embedding(sentence: str) -> Tensor:
    return torch.from_numpy(encoder().encode(sentence, show_progress_bar=False))


@functools.cache
def encoder() -> Any:
    """MiniLM on the CPU, from the local cache if it is there."""
    from sentence_transformers import SentenceTransformer

    for local in (True, False):
        try:
            with without_loading_bar() if local else contextlib.nullcontext():
                return SentenceTransformer(ENCODER, device="cpu", local_files_only=local)
        except Exception as error:  # Each version of the hub client has its own errors.
            failure = error
    raise ModelError(
        f"The text models need {ENCODER}, which is not cached and cannot be downloaded. Run "
        f"`hf download {ENCODER}` with a network, or use ssm, ts-ssm or tiny."
    ) from failure
