"""Picking a series' next trial from a prior and the series' own results.

The first pick is the prior's best. Later ones have the highest expected improvement under a
Gaussian process that starts at the prior. How far to trust the prior is one of the things that the
process learns, so a misleading history fades as results come in.
"""

import numpy as np
from scipy.special import ndtr

from raytai.search.domains import Domains
from raytai.search.kernel import OFFSET
from raytai.search.prior import Prior, scores_of

OWN = 0.5  # The variance of what is peculiar to this series.
DOUBT = 1.5  # The variance of the weight, 1 at first, that the prior deserves.
STRETCH = 2.0  # Past series differ by more than their smoothed surfaces show.
EXPLORE = 2.0  # Widens the process's doubts; without it, picks huddle around the first good one.


class WarmStart:
    """Orders candidate points: a fixed spread of them, and fresh ones near the best results."""

    def __init__(self, domains: Domains, prior: Prior, rng: np.random.Generator) -> None:
        self._domains, self._prior, self._rng = domains, prior, rng
        spread = np.vstack([domains.snap(prior.points), domains.random(1000, rng)])
        best = spread[np.argsort(prior(spread)[0])[:10]]
        self._spread = np.unique(np.vstack([spread, self._around(best, 300)]), axis=0)
        self._means, self._departures = prior(self._spread)

    def ranked(self, points: np.ndarray, losses: np.ndarray, running: np.ndarray) -> np.ndarray:
        """Candidates, most promising first. Some may have been tried.

        Args:
            points: The finished trials, (trials, knobs).
            losses: Their losses; NaN for a failure.
            running: The unfinished trials, (trials, knobs).
        """
        tried = np.vstack([points, running])
        if not len(tried):
            return self._spread[np.argsort(self._means)]
        local = self._around(tried[np.argsort(losses)[:3]] if len(losses) else running, 200)
        fresh = self._prior(np.vstack([local, tried]))
        candidates = np.vstack([self._spread, local, tried])
        means = np.concatenate([self._means, fresh[0]])
        departures = np.vstack([self._departures, fresh[1]])
        shapes = np.column_stack([STRETCH * departures, np.sqrt(DOUBT) * means])

        rows = np.arange(len(candidates) - len(tried), len(candidates))
        cross = OWN * self._prior.kernel(candidates, tried) + shapes @ shapes[rows].T + OFFSET
        covariance = cross[rows] + self._prior.kernel.noise * np.eye(len(rows))
        if done := len(losses):
            # A few results have no scale of their own: give them the spread that was expected.
            known, expected = covariance[:done, :done], means[rows[:done]]
            spread = np.sqrt(expected.var() + np.diag(known).mean() - known.mean())
            surprise = scores_of(losses) * spread - expected
            means = means + cross[:, :done] @ np.linalg.solve(known, surprise)
        # A running trial counts as if it had come out as expected, which turns picks away from it.
        explained = (cross @ np.linalg.inv(covariance) * cross).sum(axis=1)
        variances = OWN + (shapes**2).sum(axis=1) + OFFSET - explained
        deviations = EXPLORE * np.sqrt(np.maximum(variances, 1e-9))
        z = (means[rows].min() - means) / deviations
        improvements = deviations * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
        return candidates[np.argsort(-improvements[: rows[0]])]

    def _around(self, centres: np.ndarray, size: int) -> np.ndarray:
        """Points near the centres: numbers move a little, and about one knob is drawn afresh."""
        rng, domains = self._rng, self._domains
        points = centres[rng.integers(len(centres), size=size)]
        steps = rng.normal(size=points.shape) * rng.choice([0.05, 0.15, 0.3], size=(size, 1))
        moved = points + steps * (np.array(domains.categories) == 0)
        redrawn = rng.random(points.shape) < 1 / max(points.shape[1], 2)
        return domains.snap(np.where(redrawn, domains.random(size, rng), moved))
