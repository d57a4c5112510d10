"""What the Chronos networks share. They only infer, so a network is a dict of tensors."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# Torch multiplies float32 through MKL, which runs at half of oneDNN's speed on AMD's AVX-512.
_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
_ONEDNN_FROM = 5_000_000  # Multiplications. Below this, compiling a new shape costs more.


class Network(ABC):
    """Maps standardised contexts to standardised quantiles, at most `reach` steps ahead.

    Args:
        settings: The checkpoint's `config.json`.
        weights: Its tensors, under their published names. The encoder's linear maps may be in a
            16-bit type; the sums between layers stay in float32.
    """

    def __init__(self, settings: dict[str, Any], weights: dict[str, Tensor]) -> None:
        self.settings, self.weights = settings, weights
        self.chronos = settings["chronos_config"]
        self.patch = self.chronos["input_patch_size"]
        self.heads = settings["num_heads"]

    @property
    @abstractmethod
    def reach(self) -> int:
        """The longest horizon of one pass."""

    @abstractmethod
    def __call__(self, context: Tensor, horizon: int) -> Tensor:
        """(batch, steps) with NaN gaps to (batch, horizon, the checkpoint's quantiles)."""

    def linear(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        x = x.to(weight.dtype)
        large = x.numel() * len(weight) >= _ONEDNN_FROM
        if _ONEDNN and large and x.is_cpu and x.dtype == torch.float32:
            return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, "none", [], "")
        return functional.linear(x, weight, bias)

    def norm(self, name: str, x: Tensor) -> Tensor:
        power = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_() / x.shape[-1]
        gain = power.add_(self.settings["layer_norm_epsilon"]).rsqrt_()
        return (x * gain).mul_(self.weights[f"{name}.weight"])

    def embed(self, name: str, x: Tensor) -> Tensor:
        hidden = self.linear(f"{name}.hidden_layer", x).relu_()
        skip = self.linear(f"{name}.residual_layer", x)
        return self.linear(f"{name}.output_layer", hidden).add_(skip)

    def feed_forward(self, layer: str, name: str, x: Tensor) -> Tensor:
        hidden = self.linear(f"{layer}.{name}.wi", self.norm(f"{layer}.layer_norm", x)).relu_()
        return self.linear(f"{layer}.{name}.wo", hidden).float().add_(x)

    def attend_alone(self, layer: str, name: str, x: Tensor) -> Tensor:
        """Attention whose only key is the token itself: the value and output maps, folded once."""
        folded = f"{layer}.folded.weight"
        if folded not in self.weights:
            out, value = (self.weights[f"{layer}.{name}.{part}.weight"] for part in "ov")
            self.weights[folded] = out @ value
        return self.linear(f"{layer}.folded", self.norm(f"{layer}.layer_norm", x)).float().add_(x)

    def split(self, name: str, x: Tensor) -> Tensor:
        """Project (batch, tokens, width) to (batch, heads, tokens, head width)."""
        return self.linear(name, x).unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def attend(self, name: str, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        query, key, bias = (part.to(value.dtype) for part in (query, key, bias))
        mixed = functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
        return self.linear(name, mixed.transpose(1, 2).flatten(2)).float()

    def patches(self, context: Tensor) -> tuple[Tensor, Tensor]:
        """Values and their observed flags, each (batch, patches, patch), aligned at the end."""
        padded = functional.pad(context, (-context.shape[1] % self.patch, 0), value=torch.nan)
        values = padded.unflatten(1, (-1, self.patch))
        return values.nan_to_num(), values.isfinite().to(values.dtype)

    def separator(self, batch: int) -> Tensor:
        """The learned token that follows the context, (batch, 1, width); none in some variants."""
        return self.weights["shared.weight"][1:2].expand(batch, -1, -1)


def hide_empty(observed: Tensor, tokens: int) -> Tensor:
    """An attention bias, (batch, 1, 1, tokens), that hides context patches with no value."""
    bias = observed.new_zeros(len(observed), tokens)
    bias[:, : observed.shape[1]].masked_fill_(observed.sum(-1) == 0, -1e30)
    return bias[:, None, None]
