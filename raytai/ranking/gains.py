"""The ranker that ships pretrained: it predicts each config's change in error from the default.

Unlike ranks, changes say how much is at stake, so a pick can stay with the default unless the
expected gain is worth the risk. Its features are free of units and frequencies.

The trees learn on the cheapest model, where runs are plentiful. Each model then has a linear head,
which needs few runs to learn how far the trees' verdict carries over to it.
"""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from raytai.data.panel import Panel
from raytai.errors import ConfigError
from raytai.models.auto import AUTO, AUTO_MODELS, HEDGED
from raytai.models.spaces import Space, is_plain
from raytai.ranking.jobs import Job
from raytai.ranking.pair_features import DEPARTURES, FEATURES, PairFeatures
from raytai.ranking.ranker import Ranker
from raytai.ranking.trees import Trees

SHIPPED = Path(__file__).parent / "pretrained"
PROFILED = ("chronos-bolt-tiny", "chronos-bolt-small", "chronos-2")
MARGIN = 0.005  # The expected gain that it takes to leave the default.
HEDGED_MARGIN = 0.02  # More, to transform Chronos-2's input: the trees learned on a weaker model.
_CHUNK = 1024
_DEPARTURES = [FEATURES.index(name) for name in DEPARTURES]


@dataclass(frozen=True, eq=False, repr=False)
class GainRanker(Ranker):
    """`about` holds each model's `heads`, and its `handicaps`: its change from auto's default."""

    method: ClassVar[str] = "gain"
    features: ClassVar[tuple[str, ...]] = FEATURES

    @functools.cached_property
    def _scorer(self) -> Trees:
        return Trees(self.trees)

    def of_model(self, model: str) -> "GainRanker":
        return replace(self, about=self.about | {"model": model})

    def scores(self, histories: Panel, horizon: int, space: Space) -> np.ndarray:
        """(series, configs): -0.1 is a tenth less error than the default, which scores 0."""
        features = PairFeatures.measure(histories, horizon, space)
        pooled = features.pooled(np.arange(len(histories)))
        models = [config.get("model", self.about["model"]) for config in space]
        heads = np.array([self.about["heads"][model] for model in models])
        handicaps = np.array([self.about["handicaps"][model] for model in models])
        heavy = np.array(models) == HEDGED
        plain = np.array([is_plain(config, space.default) for config in space])
        offsets = handicaps - handicaps[0] + MARGIN + HEDGED_MARGIN * (heavy & ~plain)
        merged = space.merged(histories)
        wanted = (merged == np.arange(len(space))) & (merged > 0)
        scores = np.zeros(merged.shape, dtype=np.float32)
        for start in range(0, len(histories), _CHUNK):
            rows, configs = np.nonzero(wanted[start : start + _CHUNK])
            if len(rows):
                inputs = head_inputs(self._scorer, features.table(start + rows, configs, pooled))
                changes = (inputs * heads[configs]).sum(axis=1)
                scores[start + rows, configs] = changes + offsets[configs]
        scores = np.take_along_axis(scores, merged, axis=1)
        if heavy.any() and not heavy.all():
            # What a transform gives a light model and not Chronos-2, Chronos-2 had already.
            light = scores[:, ~heavy]
            gain = light[:, :1] - light.min(axis=1, keepdims=True)
            scores[:, ~heavy] += (1 - self.about["heads"][HEDGED][0]) * gain
        return scores

    def job_for(self, panel: Panel) -> tuple[Space, int]:
        horizon = panel.season
        return Job.of(panel, horizon, self.about["model"]).space, horizon

    def check(self, model: str, space: Space) -> None:
        known = AUTO_MODELS if model == AUTO else (model,)
        if self.about["model"] != model or any(c.get("model", model) not in known for c in space):
            raise ConfigError(
                f"This ranker was made for {self.about['model']}, not {model}; leave out ranker= "
                "to use the model's own."
            )


def head_inputs(trees: Trees, table: np.ndarray) -> np.ndarray:
    """The trees' verdict on rows of `FEATURES`, then how each departs from its model's default."""
    departures = table[:, _DEPARTURES]
    departs = departures.max(axis=1) > 0.05
    verdict = trees.predict(table)
    return np.column_stack([verdict * departs, departs, departures])


@functools.cache
def pretrained(model: str) -> Ranker | None:
    """The ranker that ships for a model's name, if one does."""
    if model not in (*PROFILED, AUTO):
        return None
    ranker = Ranker.load(SHIPPED)
    assert isinstance(ranker, GainRanker)
    return ranker.of_model(model)
