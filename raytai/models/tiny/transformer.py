"""A GPT-2 decoder over single values."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEADS, BLOCKS, POSITIONS = 40, 2, 2, 240


class Block(nn.Module):
    """Causal attention and an MLP, each after a layer norm."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, tokens: Tensor, cache: Tensor | None, start: int, keep: int) -> Tensor:
        """The outputs of the last `keep` tokens. Positions before `start` are in the cache."""
        # (3, batch, heads, steps, head width)
        projected = self.project(tokens).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = projected
        if cache is not None:
            stop = start + tokens.shape[1]
            cache[..., start:stop, :] = projected[1:]
            key, value = cache[..., :stop, :]
        positions = torch.arange(key.shape[2], device=key.device)
        visible = None if keep == len(positions) else positions <= positions[-keep:, None]
        attended = functional.scaled_dot_product_attention(
            query[:, :, -keep:], key, value, visible, is_causal=visible is None
        )
        tokens = tokens[:, -keep:] + self.merge(attended.transpose(1, 2).flatten(2))
        return tokens + self.mlp(tokens)


class Transformer(nn.Module):
    """Predicts the next value. Extra channels join each value before it is lifted."""

    def __init__(self, extra: int) -> None:
        super().__init__()
        self.lift = nn.Linear(1 + extra, WIDTH)
        # Learned positions start as waves, so that attending a fixed lag back is easy to learn.
        angles = torch.arange(POSITIONS)[:, None] * torch.logspace(0.3, -2, WIDTH // 2)
        self.positions = nn.Parameter(0.7 * torch.cat([angles.sin(), angles.cos()], 1))
        self.blocks = nn.ModuleList(Block() for _ in range(BLOCKS))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 1))

    def forward(self, context: Tensor, extras: Tensor) -> Tensor:
        """(batch, context) and (batch, context + horizon, extra) to (batch, horizon)."""
        shape = (BLOCKS, 2, len(context), HEADS, extras.shape[1], WIDTH // HEADS)
        caches = context.new_empty(shape)
        predicted = [self.next_values(context, extras, 1, caches)]
        for position in range(context.shape[1], extras.shape[1] - 1):
            predicted.append(self.next_values(predicted[-1], extras, 1, caches, position))
        return torch.cat(predicted, 1)

    def taught(self, context: Tensor, future: Tensor, extras: Tensor) -> Tensor:
        """The predictions that training scores: each step's, given the true steps before it."""
        values = torch.cat([context, future[:, :-1]], 1)
        return self.next_values(values, extras, future.shape[1])

    def next_values(
        self,
        values: Tensor,
        extras: Tensor,
        keep: int,
        caches: Tensor | None = None,
        start: int = 0,
    ) -> Tensor:
        """The prediction that follows each of the last `keep` values. The first is at `start`."""
        span = slice(start, start + values.shape[1])
        tokens = self.lift(torch.cat([values[..., None], extras[:, span]], -1))
        tokens = tokens + self.positions[span]
        for index, block in enumerate(self.blocks):
            needed = keep if index == BLOCKS - 1 else values.shape[1]
            tokens = block(tokens, None if caches is None else caches[index], start, needed)
        return self.head(tokens)[..., 0]
