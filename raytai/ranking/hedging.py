"""The blend for Chronos-2 and `model="auto"`.

Chronos-2 already does much of what a transform would, so a blend of the ranker's favourites
compounds its mistakes. This one pairs the best transformed config with the best plain one.
"""

import numpy as np

from raytai.models.auto import HEDGED
from raytai.models.spaces import is_plain
from raytai.ranking.blending import Blend
from raytai.ranking.selection import Selection

PLAIN_SHARE, LIGHT_SHARE = 0.7, 0.1  # Of a series' allowance, at most.
LIGHT_WEIGHT = 0.15
TILT = 4  # The weight that moves to the transformed config, for each unit of expected gain.


def hedge(selection: Selection, costs: np.ndarray, allowance: np.ndarray) -> Blend:
    """A plain config, a transformed one, and a lighter model's best, as far as runs are left.

    Args:
        selection: The configs' scores, and how many runs are left.
        costs: (series, configs).
        allowance: What each series' configs may cost in all, (series,).
    """
    scores, space = selection.scores, selection.space
    rows = np.arange(len(scores))

    def best(among: np.ndarray, limit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each series' pick and its score. If nothing is within the limit, the cheapest is."""
        prices = np.where(among & np.isfinite(scores), costs, np.inf)
        within = among & (prices <= np.maximum(limit, prices.min(axis=1))[:, None])
        offered = np.where(within, scores, np.inf)
        return offered.argmin(axis=1), offered.min(axis=1)

    if selection.spare == 1:
        return Blend.single(space, best(np.ones(len(space), dtype=bool), allowance)[0])
    heavy = np.array([config.get("model", HEDGED) == HEDGED for config in space])
    plain = np.array([is_plain(config, space.default) for config in space])
    anchor, safe = best(heavy & plain, PLAIN_SHARE * allowance)
    pick, hoped = best(heavy & ~plain, allowance - costs[rows, anchor])
    light, lighter = best(~heavy & ~plain, LIGHT_SHARE * allowance)

    share = np.clip(0.5 + TILT * (safe - hoped.astype(float)), 0.2, 0.8) * np.isfinite(hoped)
    # Far ahead, Bolt's nine paths make it dear.
    joins = np.isfinite(lighter) & (costs[rows, light] <= allowance / 2) & (selection.spare > 2)
    rest = 1 - LIGHT_WEIGHT * joins
    weights = np.column_stack([rest * (1 - share), rest * share, 1 - rest])
    order = np.argsort(-weights, axis=1, kind="stable")
    members = np.column_stack([anchor, pick, light])
    return Blend(space, *(np.take_along_axis(table, order, 1) for table in (members, weights)))
