"""A `MoiraiModule`'s forward pass for one variate, computing only what a forecast needs.

uni2ts embeds and projects every token at all five patch sizes, builds a dense attention bias in
every layer, and returns a distribution for every slot of every token. Here one patch size is used,
the bias between variates drops out (within one variate it is a constant, which softmax ignores),
and the last layer and the head see the forecast's tokens alone.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from raytai.models.moirai.mixture import Mixture
from raytai.models.patches import count_patches


@torch.inference_mode()
def predict_mixture(
    module: Any, contexts: np.ndarray, lengths: np.ndarray, horizon: int, patch: int
) -> Mixture:
    """The distribution of each future step in standard units, as arrays of (series, horizon).

    Args:
        module: A `MoiraiModule`, on any device.
        contexts: Standardised and padded on the left, (series, a multiple of `patch`).
        lengths: The steps of each context that are not padding.
        horizon: Steps to forecast.
        patch: One of the module's patch sizes.
    """
    size = list(module.patch_sizes).index(patch)
    device = module.in_proj.weight.device
    patches = torch.from_numpy(contexts).to(device).unflatten(1, (-1, patch))
    past = F.linear(patches, module.in_proj.weight[size, :, :patch], module.in_proj.bias[size])
    future = count_patches(horizon, patch)
    x = torch.cat([past, module.mask_encoding.weight.expand(len(past), future, -1)], dim=1)

    # Rotary positions are relative, so padding changes nothing once it is hidden from attention.
    padding = (contexts.shape[1] - lengths) // patch
    visible = np.arange(x.shape[1]) >= padding[:, None, None, None]  # (series, 1, 1, tokens)
    mask = torch.from_numpy(visible).to(device) if padding.any() else None
    layers = module.encoder.layers
    rotary = layers[0].self_attn.time_qk_proj.query_proj
    turns = torch.complex(rotary.cos[: x.shape[1], None, ::2], rotary.sin[: x.shape[1], None, ::2])
    for layer in layers:
        kept = future if layer is layers[-1] else x.shape[1]
        x = x[:, -kept:] + _attend(layer.self_attn, layer.norm1(x), kept, turns, mask)
        x += layer.ffn(layer.norm2(x))
    return _head(module, module.encoder.norm(x), size, horizon)


def _attend(attention: Any, x: Tensor, kept: int, turns: Tensor, mask: Tensor | None) -> Tensor:
    """What the last `kept` tokens read from all of `x`: (series, kept, width)."""
    heads = (attention.num_heads, attention.head_dim)
    query = attention.q_norm(attention.q_proj(x[:, -kept:].contiguous()).unflatten(-1, heads))
    key = attention.k_norm(attention.k_proj(x).unflatten(-1, heads))
    value = attention.v_proj(x).unflatten(-1, heads)  # (series, tokens, heads, head width)
    for part in (query, key):  # The first half of each head is rotated, as pairs, in place.
        pairs = torch.view_as_complex(part.unflatten(-1, (-1, 2)))
        pairs[..., : turns.shape[-1]].mul_(turns[-part.shape[1] :])
    read = F.scaled_dot_product_attention(
        query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), attn_mask=mask
    )
    return attention.out_proj(read.transpose(1, 2).flatten(2))


def _head(module: Any, x: Tensor, size: int, horizon: int) -> Mixture:
    slots = min(module.patch_sizes[size], horizon)

    def project(layer: Any) -> Tensor:
        """(series, horizon, values per step). A layer's rows are (value, slot of the widest patch).

        The layer's mask does not follow that layout, and zeroes rows of the mixture's weights that
        small patches do use. The checkpoints were trained so; hence it is applied here too.
        """
        weight, mask, bias = (
            tensor[size].unflatten(0, (layer.dim, -1))[:, :slots].flatten(0, 1)
            for tensor in (layer.weight, layer.mask, layer.bias)
        )
        values = (F.linear(x, weight) * mask.T + bias).unflatten(-1, (layer.dim, slots))
        return values.transpose(2, 3).flatten(1, 2)[:, :horizon]

    layers, outputs = module.param_proj.proj, module.distr_output.components
    t, normal, count, log = (
        {name: constrain(project(parts[name])) for name, constrain in output.domain_map.items()}
        for parts, output in zip(layers["components"], outputs, strict=True)
    )
    parameters = [
        *project(layers["weights_logits"]).double().softmax(-1).unbind(-1),
        *(t["df"], t["loc"], t["scale"]),
        *(normal["loc"], torch.full_like(normal["loc"], outputs[1].scale)),
        *(count["total_count"], count["logits"]),
        *(log["loc"], log["scale"]),
    ]
    return Mixture(*torch.stack([parameter.double() for parameter in parameters]).cpu().numpy())
