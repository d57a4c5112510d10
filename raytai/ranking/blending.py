"""Blending a series' best configs: averaging their quantiles cancels part of their errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel
from raytai.execution.pool import ModelPool
from raytai.execution.runs import Runs
from raytai.models import transforms
from raytai.models.spaces import Space, without
from raytai.progress import progress_bar
from raytai.ranking.selection import Selection

DIVERSITY = 0.1  # What an even blend of two wholly unlike configs gains, times two.
MIN_GAIN = 0.0002  # What one more run must promise.


@dataclass(frozen=True, eq=False)
class Blend:
    """Each series' configs, best first.

    Attributes:
        space: The configs that `members` points into.
        members: (series, slots).
        weights: (series, slots). Each row sums to 1, and an unused slot weighs 0.
    """

    space: Space
    members: np.ndarray
    weights: np.ndarray

    @classmethod
    def single(cls, space: Space, picks: np.ndarray) -> "Blend":
        return cls(space, picks[:, None], np.ones((len(picks), 1)))

    def run(self, pool: ModelPool, panel: Panel, horizon: int, *, progress: bool) -> np.ndarray:
        """(series, horizon, quantiles). A member that fails leaves its weight to the others."""
        series, slots = np.nonzero(self.weights)
        runs = Runs.of(self.space, series, self.members[series, slots])
        total = np.zeros((len(panel), horizon, len(QUANTILES)))
        weight = np.zeros(len(panel))
        with progress_bar("Forecasting", len(runs), show=progress) as advance:
            for rows, forecasts in pool.stream(panel, horizon, runs):
                shares = self.weights[series[rows], slots[rows]] * ~np.isnan(forecasts[:, 0, 0])
                np.add.at(total, series[rows], shares[:, None, None] * np.nan_to_num(forecasts))
                np.add.at(weight, series[rows], shares)
                advance(len(rows))
        total /= np.where(weight > 0, weight, np.nan)[:, None, None]
        return total


def choose_blend(selection: Selection) -> Blend:
    """Add, one at a time, the config that lowers a series' expected error most.

    A blend's error is its members' mean, less a bonus that grows with how unlike they are.
    """
    scores = selection.scores.astype(np.float32)
    rows = np.arange(len(scores))
    distances = _distances(selection.space)
    members = np.zeros((len(scores), selection.spare), dtype=np.int64)
    weights = np.zeros(members.shape)
    mean, bonus = np.zeros((2, len(scores)), dtype=np.float32)
    apart = np.zeros(scores.shape, dtype=np.float32)  # Each config's distance from the blend.
    for slot in range(selection.spare):
        shares, after = _joined(scores, mean[:, None], bonus[:, None], apart, slot)
        pick = after.argmin(axis=1)
        grows = after[rows, pick] < mean - DIVERSITY * bonus - MIN_GAIN
        # With no evidence every score is equal, and the default runs alone.
        grows = grows & bool(selection.basis) if slot else np.ones(len(rows), dtype=bool)
        on, pick = rows[grows], pick[grows]
        share = shares[on, pick].astype(float)
        members[on, slot] = pick
        weights[on] *= 1 - share[:, None]
        weights[on, slot] = share
        mean[on] = (1 - share) * mean[on] + share * scores[on, pick]
        bonus[on] = (1 - share) ** 2 * bonus[on] + 2 * share * (1 - share) * apart[on, pick]
        apart[on] += share[:, None] * (distances[pick] - apart[on])
        scores[on, pick] = np.inf
        scores[~grows] = np.inf
    return Blend(selection.space, members, weights)


def _joined(
    scores: np.ndarray, mean: np.ndarray, bonus: np.ndarray, apart: np.ndarray, slot: int
) -> tuple[np.ndarray, np.ndarray]:
    """The weight at which each config would best join a blend, and the blend's score if it did."""
    if not slot:
        return np.ones(scores.shape), scores
    slope = mean - scores + 2 * DIVERSITY * (apart - bonus)
    curve = 2 * DIVERSITY * np.maximum(2 * apart - bonus, 1e-6)
    shares = np.clip(slope / curve, 0.05, 1 / (slot + 1))
    rest = 1 - shares
    return shares, rest * (mean - DIVERSITY * (rest * bonus + 2 * shares * apart)) + shares * scores


def _distances(space: Space) -> np.ndarray:
    """How unlike two configs' forecasts are, from 0 to about 1, (configs, configs)."""
    steps = [transforms.steps(config.get("transform", "none")) for config in space]
    traits: list[list[Any]] = [[step in own for own in steps] for step in transforms.STEPS]
    knobs = Space(without(config, "transform") for config in space).knobs
    # Two models disagree about as much as three other knobs make one model disagree with itself.
    counted = [*knobs, "model", "model"]
    traits += [[str(config.get(knob)) for config in space] for knob in counted]
    differences = sum(np.not_equal.outer(trait, trait).astype(np.float32) for trait in traits)
    return np.sqrt(differences / 4)
