"""The configs of Moirai and PatchTST, which read a context as patches, one token each."""

from collections.abc import Sequence
from dataclasses import dataclass

from raytai.data.frequencies import Frequency
from raytai.data.task import check_count
from raytai.errors import ConfigError
from raytai.models.spaces import PUBLISHED_DAYS, Config, Space, published_contexts


def count_patches(steps: int, patch: int) -> int:
    return -(-steps // patch)


@dataclass(frozen=True)
class Patching:
    """The contexts and patch sizes that a model can run.

    Attributes:
        model: Its name, for errors.
        sizes: Its patch sizes, ascending.
        tokens: The most tokens that it reads.
        future: The steps to forecast, where they take tokens too.
    """

    model: str
    sizes: Sequence[int]
    tokens: int
    future: int = 0

    def room(self, patch: int) -> int:
        """The longest context at this patch size; zero or less if the horizon alone is too long."""
        return (self.tokens - count_patches(self.future, patch)) * patch

    def space(self, freq: Frequency, preferred: int) -> Space:
        """The published contexts by patch sizes that fit, longest and nearest `preferred` first."""
        self.check({})
        contexts, room = published_contexts(freq), self.room(self.sizes[-1])
        if contexts[-1] > room:  # A week of seconds fits no patch size: keep the proportions.
            contexts = [max(room * days // PUBLISHED_DAYS[-1], 1) for days in PUBLISHED_DAYS[::-1]]
        return Space(
            {"context_length": context, "patch_size": patch}
            for context in contexts
            for patch in self._nearest(preferred)
            if context <= self.room(patch)
        )

    def check(self, config: Config) -> None:
        unknown = sorted(set(config) - {"context_length", "patch_size", "transform", "model"})
        if unknown:
            raise ConfigError(
                f"{self.model} has no knob {unknown[0]!r}; use context_length and patch_size."
            )
        patch = config.get("patch_size", self.sizes[-1])
        if patch not in self.sizes:
            raise ConfigError(
                f"{self.model} has no patch size {patch!r}; use one of "
                f"{', '.join(map(str, self.sizes))}, or leave patch_size out."
            )
        patch = check_count("patch_size", patch)
        context = check_count("context_length", config.get("context_length", 1))
        room = self.room(patch)
        if context > room:
            needed = count_patches(context, patch) + count_patches(self.future, patch)
            horizon = f" and a horizon of {self.future:,}" if self.future else ""
            remedy = f"a context_length of at most {room:,}" if room > 0 else "a shorter horizon"
            larger = [size for size in self.sizes if context <= self.room(size)]
            remedy += f", or patch_size={larger[0]}" if larger else ""
            raise ConfigError(
                f"At patch size {patch}, a context of {context:,}{horizon} would take {needed:,} "
                f"tokens, and {self.model} reads at most {self.tokens:,}; use {remedy}."
            )

    def resolve(self, config: Config, preferred: int) -> tuple[int, int]:
        """A config's (context, patch). What it leaves out is as long, or as preferred, as fits."""
        self.check(config)
        least = config.get("context_length", 1)
        fitting = (size for size in self._nearest(preferred) if least <= self.room(size))
        patch = int(config.get("patch_size") or next(fitting))
        return int(config.get("context_length", self.room(patch))), patch

    def _nearest(self, preferred: int) -> list[int]:
        return sorted(self.sizes, key=lambda size: max(size / preferred, preferred / size))
