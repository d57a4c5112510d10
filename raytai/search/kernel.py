"""How alike two points' losses are: a Matérn 3/2 kernel, with one length per knob."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from raytai.search.domains import Domains

OFFSET = 10.0  # The variance of a search's own level, which says nothing about its configs.


class Kernel:
    """A correlation between points, and the share of a loss's variance that is noise."""

    def __init__(self, domains: Domains) -> None:
        # A choice's options become rows of coordinates: a position if ordered, else one-hot.
        self._tables: list[np.ndarray | None] = []
        for knob in domains.knobs:
            order = knob.order
            table = np.eye(len(knob.options)) / 2 if order is None else order[:, None]
            self._tables.append(None if knob.number else table)
        self.lengths = np.full(len(domains.knobs), 0.35 * np.sqrt(len(domains.knobs)))
        self.noise = 0.05

    def __call__(self, these: np.ndarray, those: np.ndarray) -> np.ndarray:
        """(these, those)."""
        a, b = (
            np.hstack([x / length for x, length in zip(self._embed(p), self.lengths, strict=True)])
            for p in (these, those)
        )
        return _matern(cdist(a, b))

    def fit(self, searches: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        """Set the lengths and the noise to those most likely for several (points, scores)."""
        gaps = [
            np.stack([cdist(x, x, "sqeuclidean") for x in self._embed(points)], axis=-1)
            for points, _ in searches
        ]
        start = np.log([*self.lengths, self.noise, 1.0])

        def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
            total, slope = ((logs - start) ** 2).sum() / 2, logs - start  # A log-normal prior.
            weights, (noise, signal) = np.exp(-2 * logs[:-2]), np.exp(logs[-2:])
            for gap, (_, scores) in zip(gaps, searches, strict=True):
                distance, unit = np.sqrt(gap @ weights), np.eye(len(scores))
                covariance = signal * (_matern(distance) + noise * unit)
                factor = cho_factor(covariance + OFFSET, check_finite=False)
                inverse = cho_solve(factor, unit, check_finite=False)
                solved = inverse @ scores
                total += solved @ scores / 2 + np.log(np.diag(factor[0])).sum()
                pull = (inverse - np.outer(solved, solved)) / 2
                decay = 3 * signal * np.exp(-np.sqrt(3) * distance)
                slope[:-2] += np.tensordot(pull * decay, gap) * weights
                slope[-2:] += signal * noise * np.trace(pull), (pull * covariance).sum()
            return total, slope

        bounds = [(value - 3, value + 3) for value in start]
        found = minimize(cost, start, jac=True, bounds=bounds, options={"maxiter": 15}).x
        self.lengths, self.noise = np.exp(found[:-2]), float(np.exp(found[-2]))

    def _embed(self, points: np.ndarray) -> list[np.ndarray]:
        return [
            column[:, None] if table is None else table[column.astype(int)]
            for column, table in zip(points.T, self._tables, strict=True)
        ]


def _matern(distance: np.ndarray) -> np.ndarray:
    scaled = np.sqrt(3) * distance
    return (1 + scaled) * np.exp(-scaled)
