"""Blending a series' best configs: averaging their quantiles cancels part of their errors."""

from dataclasses import dataclass

import numpy as np

from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel
from raytai.execution.pool import ModelPool
from raytai.execution.runs import Runs
from raytai.models import transforms
from raytai.models.spaces import Space, without
from raytai.progress import progress_bar
from raytai.ranking.selection import Selection

DIVERSITY = 0.08  # What an even blend of two wholly unlike configs gains, times two.


@dataclass(frozen=True, eq=False)
class Blend:
    """Each series' configs, heaviest first.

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


def choose_blend(
    selection: Selection, costs: np.ndarray | None = None, allowance: np.ndarray | None = None
) -> Blend:
    """Add, one at a time, the config that lowers a series' expected error most.

    A blend's error is its members' mean, less a bonus that grows with how unlike they are.

    Args:
        selection: The configs' scores, and how many runs are left.
        costs: (series, configs), where the members of a series may cost only `allowance` in all.
        allowance: (series,).
    """
    scores = selection.scores.astype(np.float32)
    rows = np.arange(len(scores))
    distances = _distances(selection.space)
    members = np.zeros((len(scores), selection.spare), dtype=np.int64)
    weights = np.zeros(members.shape)
    mean, bonus = np.zeros((2, len(scores)), dtype=np.float32)
    apart = np.zeros(scores.shape, dtype=np.float32)  # Each config's distance from the blend.
    for slot in range(selection.spare):
        if costs is not None and allowance is not None:
            cheapest = np.where(np.isfinite(scores), costs, np.inf).min(axis=1) * (slot == 0)
            scores[costs > np.maximum(allowance, cheapest)[:, None]] = np.inf
        share = 1 / (slot + 1)
        gains = share * scores - 2 * share * (1 - share) * DIVERSITY * apart
        pick = gains.argmin(axis=1)
        before = mean - DIVERSITY * bonus
        after = (1 - share) * mean - DIVERSITY * (1 - share) ** 2 * bonus + gains[rows, pick]
        # With no evidence every score is equal, and the default runs alone.
        grows = (after < before) & bool(selection.basis) if slot else np.ones(len(rows), dtype=bool)
        on, pick = rows[grows], pick[grows]
        members[on, slot] = pick
        weights[on] *= 1 - share
        weights[on, slot] = share
        mean[on] = (1 - share) * mean[on] + share * scores[on, pick]
        bonus[on] = (1 - share) ** 2 * bonus[on] + 2 * share * (1 - share) * apart[on, pick]
        apart[on] = (1 - share) * apart[on] + share * distances[pick]
        scores[on, pick] = np.inf
        scores[~grows] = np.inf
        if costs is not None and allowance is not None:
            allowance = allowance - costs[rows, members[:, slot]]
    return Blend(selection.space, members, weights)


def _distances(space: Space) -> np.ndarray:
    """How unlike two configs' forecasts are, from 0 to about 1, (configs, configs)."""
    steps = [transforms.steps(config.get("transform", "none")) for config in space]
    traits = [[step in own for own in steps] for step in transforms.STEPS]
    knobs = Space(without(config, "transform") for config in space).knobs
    traits += [[str(config.get(knob)) for config in space] for knob in knobs]
    differences = sum(np.not_equal.outer(trait, trait).astype(np.float32) for trait in traits)
    return np.sqrt(differences / 4)
