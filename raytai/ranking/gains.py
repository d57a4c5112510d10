"""The ranker that ships pretrained: it predicts each config's change in error from the default.

Unlike ranks, changes say how much is at stake, so a pick can stay with the default unless the
expected gain is worth the risk. Its features are free of units and frequencies.
"""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from raytai.data.panel import Panel
from raytai.errors import ConfigError
from raytai.models.spaces import Space
from raytai.ranking.encoding import encode
from raytai.ranking.jobs import Job
from raytai.ranking.pair_features import FEATURES, PairFeatures
from raytai.ranking.ranker import Ranker

SHIPPED = Path(__file__).parent / "pretrained"
MARGIN = 0.005  # The expected gain that it takes to leave the default.
_CHUNK = 1024


@dataclass(frozen=True, eq=False, repr=False)
class GainRanker(Ranker):
    method: ClassVar[str] = "gain"
    features: ClassVar[tuple[str, ...]] = FEATURES

    def scores(self, histories: Panel, horizon: int, space: Space) -> np.ndarray:
        """(series, configs): -0.1 is a tenth less error than the default, which scores 0."""
        features = PairFeatures.measure(histories, horizon, space)
        pooled = features.pooled(np.arange(len(histories)))
        knobs = encode(space, self.encoding).astype(np.float32)
        merged = space.merged(histories)
        wanted = (merged == np.arange(len(space))) & (merged > 0)
        scores = np.zeros(merged.shape, dtype=np.float32)
        for start in range(0, len(histories), _CHUNK):
            rows, configs = np.nonzero(wanted[start : start + _CHUNK])
            if len(rows):
                table = np.hstack([features.table(start + rows, configs, pooled), knobs[configs]])
                changes = np.asarray(self.booster.predict(table, num_threads=1))
                scores[start + rows, configs] = changes + MARGIN
        return np.take_along_axis(scores, merged, axis=1)

    def job_for(self, panel: Panel) -> tuple[Space, int]:
        horizon = panel.season
        return Job.of(panel, horizon, self.about["model"]).space, horizon

    def check(self, model: str, space: Space) -> None:
        if self.about["model"] != model:
            raise ConfigError(
                f"This ranker was made for {self.about['model']}, not {model}; leave out ranker= "
                "to use the model's own."
            )


@functools.cache
def pretrained(model: str) -> Ranker | None:
    """The ranker that ships for a model's name, if one does."""
    names = {folder.name for folder in SHIPPED.glob("*")}
    return Ranker.load(SHIPPED / model) if model in names else None
