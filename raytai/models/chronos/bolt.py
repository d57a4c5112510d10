"""Chronos-Bolt: a T5 encoder over patches, and one decoder token that emits the whole horizon."""

import math

import torch
from torch import Tensor

from raytai.models.chronos.network import Network, hide_empty


class Bolt(Network):
    @property
    def reach(self) -> int:
        return self.chronos["prediction_length"]

    def __call__(self, context: Tensor, horizon: int) -> Tensor:
        values, observed = self.patches(context)
        x = self.embed("input_patch_embedding", torch.cat([values, observed], dim=-1))
        x = torch.cat([x, self.separator(len(x))], dim=1)  # (batch, tokens, width)
        hidden = hide_empty(observed, x.shape[1])
        y = self._decode(self._encode(x, hidden), hidden[:, 0])
        quantiles = self.embed("output_patch_embedding", y).unflatten(-1, (-1, self.reach))
        return quantiles[..., :horizon].transpose(1, 2)

    def _encode(self, x: Tensor, hidden: Tensor) -> Tensor:
        bias = self._distance_bias(x.shape[1])
        bias = bias + hidden if hidden.any() else bias
        for block in range(self.settings["num_layers"]):
            layer = f"encoder.block.{block}.layer"
            normed = self.norm(f"{layer}.0.layer_norm", x)
            query, key, value = (self.split(f"{layer}.0.SelfAttention.{p}", normed) for p in "qkv")
            x = self.attend(f"{layer}.0.SelfAttention.o", query, key, value, bias).add_(x)
            x = self.feed_forward(f"{layer}.1", "DenseReluDense", x)
        return self.norm("encoder.final_layer_norm", x)

    def _decode(self, memory: Tensor, hidden: Tensor) -> Tensor:
        start = self.weights["shared.weight"][self.settings["decoder_start_token_id"]]
        y = start.expand(len(memory), -1)  # (batch, width)
        for block in range(self.settings["num_decoder_layers"]):
            layer = f"decoder.block.{block}.layer"
            y = self.attend_alone(f"{layer}.0", "SelfAttention", y)
            name = f"{layer}.1.EncDecAttention"
            keys, values = (
                self.weights[f"{name}.{part}.weight"].unflatten(0, (self.heads, -1))
                for part in "kv"
            )
            query = self.linear(f"{name}.q", self.norm(f"{layer}.1.layer_norm", y))
            # With one query, it is cheaper to map it to the memory than the memory to keys.
            query = torch.einsum("bhd,hdw->bhw", query.unflatten(1, (self.heads, -1)), keys)
            attention = (query @ memory.transpose(1, 2) + hidden).softmax(-1)  # (b, heads, tokens)
            mixed = torch.einsum("bhw,hdw->bhd", attention @ memory, values)
            y = self.linear(f"{name}.o", mixed.flatten(1)).add_(y)
            y = self.feed_forward(f"{layer}.2", "DenseReluDense", y)
        return self.norm("decoder.final_layer_norm", y)

    def _distance_bias(self, tokens: int) -> Tensor:
        """T5's learned bias by distance, exact nearby and logarithmic beyond, (1, heads, t, t)."""
        table = self.weights["encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        side, exact = len(table) // 2, len(table) // 4
        offsets = torch.arange(1 - tokens, tokens)
        distances = offsets.abs()
        farthest = math.log(self.settings["relative_attention_max_distance"] / exact)
        far = exact + ((distances.clamp(min=1) / exact).log() / farthest * (side - exact)).long()
        buckets = torch.where(distances < exact, distances, far.clamp(max=side - 1))
        by_offset = table[buckets + side * (offsets > 0)].T  # (heads, 2 tokens - 1)
        return by_offset.unfold(1, tokens, 1).flip(1).contiguous()[None]
