"""What past searches say about a series, before it has run any trial.

Two models vote. A Gaussian process over (series, config) is smooth, and also tells how series
differ from each other. The published ranker can use many more trials.
"""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve

from raytai.ranking.encoding import flatten
from raytai.ranking.features import FEATURES
from raytai.ranking.ranker import Ranker
from raytai.search.domains import Domains
from raytai.search.kernel import OFFSET, Kernel

# The most that is learned from, nearest series first, so that a large memory slows nothing.
RANKER_TRIALS = 10_000
PROCESS_TRIALS = 600
TRIALS_PER_SEARCH = 40

# Three more features repeat the series' scale, which says little about its configs.
_SHAPE = [name not in ("mean", "variance", "abs_energy") for name in FEATURES]


@dataclass(frozen=True, eq=False)
class Search:
    """A past search: its series' features, and (trials, knobs) points with their losses."""

    features: np.ndarray
    points: np.ndarray
    losses: np.ndarray


def scores_of(losses: np.ndarray) -> np.ndarray:
    """One search's losses on a scale that all share: mean 0, variance 1, a failure as the worst.

    The logarithm keeps a few very bad trials from hiding the differences among the good ones.
    """
    worst = np.fmax.reduce(losses)
    gaps = np.nan_to_num(losses - np.fmin.reduce(losses))
    gaps[np.isnan(losses)] = 2 * gaps.max() or float(np.isfinite(worst))
    if not gaps.any():
        return gaps
    logs = np.log(gaps + np.median(gaps[gaps > 0]) / 2)
    return (logs - logs.mean()) / logs.std()


def nearest_searches(trials: pd.DataFrame, domains: Domains, features: np.ndarray) -> list[Search]:
    """The searches in a memory's trials that tell configs of this space apart, nearest first."""
    if trials.empty:
        return []
    codes = pd.factorize(trials["search"])[0]
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])[::-1]
    table = np.vstack([*trials["features"].to_numpy()[[rows[0] for rows in groups]], features])
    places = _places(table)
    texts, losses = trials["values"].to_numpy(), trials["loss"].to_numpy()
    searches, count = [], 0
    for index in np.argsort(((places[:-1] - places[-1]) ** 2).sum(axis=1), kind="stable"):
        points = {row: domains.point(json.loads(texts[row])) for row in groups[index]}
        valid = {row: point for row, point in points.items() if point is not None}
        if len(valid) > 1 and scores_of(losses[list(valid)]).any():
            searches.append(Search(table[index], np.array([*valid.values()]), losses[list(valid)]))
            count += len(valid)
        if count >= RANKER_TRIALS:
            break
    return searches


class Prior:
    """Each point's expected score on one series.

    Args:
        domains: The space.
        features: The series' features.
        searches: From `nearest_searches`. There may be none if there is a `ranker`.
        ranker: A ranker of this space's configs, which gets a vote too.
    """

    def __init__(
        self,
        domains: Domains,
        features: np.ndarray,
        searches: Sequence[Search],
        ranker: Ranker | None,
    ) -> None:
        self.kernel = Kernel(domains)
        self._domains, self._features, self._given = domains, features, ranker
        self._fitted: Ranker | None = None
        self.points = np.empty((0, len(domains.knobs)))
        if searches and self._fit_process(searches):
            self._fitted = _fit_ranker(searches)

    @property
    def informed(self) -> bool:
        """Whether there is anything to go by. If not, the prior cannot be called."""
        return bool(self._fitted or self._given)

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Expected scores, (points,), and how past series depart from them, (points, series)."""
        votes, departures = [], np.empty((len(points), 0))
        if self._fitted:
            surfaces = self.kernel(points, self.points) @ self._weights
            past = surfaces[:, :-1]
            departures = (past - past.mean(axis=1, keepdims=True)) / np.sqrt(past.shape[1])
            votes += [surfaces[:, -1], self._vote(self._fitted, _columns(points))]
        if self._given:
            configs = map(self._domains.config, self._domains.values(points))
            votes.append(self._vote(self._given, [flatten(config) for config in configs]))
        return np.mean(votes, axis=0), departures

    def _vote(self, ranker: Ranker, configs: list[dict[str, float]]) -> np.ndarray:
        """Expected ranks, scaled as scores are."""
        return (ranker.predict(self._features[None], configs)[0] - 0.5) * np.sqrt(12)

    def _fit_process(self, searches: Sequence[Search]) -> bool:
        """Keep the likeliest process, unless pure noise explains the searches as well."""
        samples = []
        for search in searches:
            order = np.argsort(search.losses)
            size = min(len(order), TRIALS_PER_SEARCH)
            rows = order[np.linspace(0, len(order) - 1, size).astype(int)]
            samples.append((search.points[rows], scores_of(search.losses)[rows]))
            if sum(len(scores) for _, scores in samples) >= PROCESS_TRIALS:
                break
        kernel = Kernel(self._domains)
        kernel.fit(samples)
        points = np.vstack([points for points, _ in samples])
        scores = np.concatenate([scores for _, scores in samples])
        owner = np.repeat(np.arange(len(samples)), [len(scores) for _, scores in samples])

        # A score is part common to all series, part shared with similar ones, and part its own.
        places = _places(
            np.vstack([*(s.features for s in searches[: len(samples)]), self._features])
        )
        gaps = ((places[:, None] - places) ** 2).mean(axis=-1)
        near, same = np.exp(-gaps / (gaps.mean() or 1)), np.eye(len(places))
        between_points, owners = kernel(points, points), np.ix_(owner, owner)
        noise = OFFSET * same[owners] + kernel.noise * np.eye(len(owner))
        fits = []
        for common, shared in itertools.product((0.1, 0.3, 0.55), (0.1, 0.35)):
            between_series = common + shared * near + (1 - common - shared) * same
            cost, solved = _solve(between_points * between_series[owners] + noise, scores)
            fits.append((cost, solved[:, None] * between_series[owner]))
        cost, weights = min(fits, key=lambda fit: fit[0])
        fitted = len(kernel.lengths) + 2  # Akaike's criterion charges 1 for each parameter.
        if cost + fitted >= _solve(OFFSET * same[owners] + np.eye(len(owner)), scores)[0]:
            return False
        self.kernel, self.points, self._weights = kernel, points, weights
        return True


def _solve(covariance: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """The scores' negative log likelihood, at the covariance's best scale, and their weights."""
    factor = cho_factor(covariance)
    solved = cho_solve(factor, scores)
    return len(scores) * np.log(solved @ scores) / 2 + np.log(np.diag(factor[0])).sum(), solved


def _places(features: np.ndarray) -> np.ndarray:
    """Each series' place among the others, from 0 to 1, on each feature."""
    return pd.DataFrame(features[:, _SHAPE]).rank(pct=True).fillna(0.5).to_numpy()


def _columns(points: np.ndarray) -> list[dict[str, float]]:
    names = [str(column) for column in range(points.shape[1])]
    return [dict(zip(names, point, strict=True)) for point in points.tolist()]


def _fit_ranker(searches: Sequence[Search]) -> Ranker:
    scores = [scores_of(search.losses) for search in searches]
    history = np.repeat(np.arange(len(searches)), [len(each) for each in scores])
    trials = {"history": history, "config": np.arange(len(history)), "loss": np.concatenate(scores)}
    configs = _columns(np.vstack([search.points for search in searches]))
    features = np.vstack([search.features for search in searches])
    return Ranker.fit(features, configs, pd.DataFrame(trials), {})
