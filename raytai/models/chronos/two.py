"""Chronos-2 for one series at a time: an encoder over context patches and empty future ones.

Its attention across series has a single key here, so it is one linear map, and a forecast cannot
depend on the rest of its batch.
"""

import torch
from torch import Tensor
from torch.nn import functional

from raytai.models.chronos.network import Network, hide_empty


class ChronosTwo(Network):
    @property
    def reach(self) -> int:
        return self.chronos["max_output_patches"] * self.patch

    def __call__(self, context: Tensor, horizon: int) -> Tensor:
        values, observed = self.patches(context.asinh() if self._squashes else context)
        future = -(-horizon // self.patch)
        x = self._tokens(values, observed, future)  # (batch, tokens, width)
        hidden = hide_empty(observed, x.shape[1])
        turn = self._rotation(x.shape[1], x.device)
        blocks = self.settings["num_layers"]
        for block in range(blocks):
            layer = f"encoder.block.{block}.layer"
            name = f"{layer}.0.self_attention"
            first = -future if block == blocks - 1 else 0  # Only the future is read out.
            normed = self.norm(f"{layer}.0.layer_norm", x)
            query = _rotate(self.split(f"{name}.q", normed[:, first:]), turn[:, first:])
            key = _rotate(self.split(f"{name}.k", normed), turn)
            value = self.split(f"{name}.v", normed)
            x = self.attend(f"{name}.o", query, key, value, hidden).add_(x[:, first:])
            x = self.attend_alone(f"{layer}.1", "self_attention", x)
            x = self.feed_forward(f"{layer}.2", "mlp", x)
        y = self.embed("output_patch_embedding", self.norm("encoder.final_layer_norm", x))
        y = y.unflatten(-1, (-1, self.patch)).transpose(2, 3).flatten(1, 2)[:, :horizon]
        return y.sinh() if self._squashes else y

    @property
    def _squashes(self) -> bool:
        return self.chronos.get("use_arcsinh", False)

    def _tokens(self, values: Tensor, observed: Tensor, future: int) -> Tensor:
        past = values.shape[1]
        steps = torch.arange(-past * self.patch, future * self.patch, device=values.device)
        span = self.chronos.get("time_encoding_scale") or self.chronos["context_length"]
        times = (steps / span).view(-1, self.patch).expand(len(values), -1, -1)
        known = functional.pad(torch.cat([values, observed], dim=-1), (0, 0, 0, future))
        x = self.embed("input_patch_embedding", torch.cat([times, known], dim=-1))
        return torch.cat([x[:, :past], self.separator(len(x)), x[:, past:]], dim=1)

    def _rotation(self, tokens: int, device: torch.device) -> Tensor:
        """Rotary positions as (cosine and signed sine, tokens, head width)."""
        width = self.settings["d_kv"]
        rates = self.settings["rope_theta"] ** (-torch.arange(0, width, 2, device=device) / width)
        angles = torch.arange(tokens, device=device)[:, None] * rates
        cos, sin = angles.cos(), angles.sin()
        return torch.stack([torch.cat([cos, cos], dim=-1), torch.cat([-sin, sin], dim=-1)])


def _rotate(x: Tensor, turn: Tensor) -> Tensor:
    return torch.addcmul(x * turn[0], x.roll(x.shape[-1] // 2, dims=-1), turn[1])
