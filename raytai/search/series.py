"""The search of one series, over a user's own space, with a memory of other searches."""

import json
import logging
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from raytai.errors import ConfigError
from raytai.models.spaces import Config, config_key
from raytai.ranking.features import series_features
from raytai.ranking.ranker import Ranker, one_series
from raytai.search.caller import object_names
from raytai.search.domains import Domains, Tree, Values, describe
from raytai.search.memory import Memory, with_constants
from raytai.search.prior import Prior, nearest_searches
from raytai.search.tpe import Tpe
from raytai.search.warm_start import WarmStart
from raytai.storage import Folder, Location

logger = logging.getLogger(__name__)

RANDOM_TRIALS = 10  # Optuna's own number.
WARM_TRIALS = 40  # By now the series' own results outweigh any history, and TPE takes over.


class SeriesSearch:
    """Hands out one series' trials. It keeps the series' features, but not its values.

    The arguments are those of `AmortizedSearcher`.
    """

    def __init__(
        self,
        series: Any,
        memory: Location | None,
        ranker: Ranker | Location | None,
        points: Sequence[Config],
        seed: int | None,
    ) -> None:
        panel = one_series(series)
        self.job = panel.fingerprint
        self._ranker = (
            ranker if ranker is None or isinstance(ranker, Ranker) else Ranker.load(ranker)
        )
        self._features = series_features(panel)[0]
        # Absolute, since Tune may restore this searcher in another directory.
        self._location = memory if memory is None or "://" in str(memory) else Folder(memory).path
        self._points, self._seed = points, seed
        self._id = uuid.uuid4().hex
        self._trials: dict[str, Values] = {}
        self._losses: dict[str, float] = {}
        self._space: tuple[Tree, Config, str, str] | None = None

    def prepare(self, space: Config, metric: str, mode: str) -> None:
        """Take the space, and learn from the memory: the slow part, done once before any trial."""
        wanted = (describe(space), object_names(), metric, mode)
        if self._trials and wanted != self._space:
            raise ConfigError(
                "This searcher has run trials of another space or metric; make a new one, under a "
                "new experiment name."
            )
        if wanted != self._space:
            self._start(*wanted)

    def suggest(self, trial_id: str) -> Config | None:
        """The next trial's config, or None when a finite space has been used up."""
        if self._space is None:
            raise ConfigError(
                "The searcher has no space; pass Tune one as config= or param_space=."
            )
        if len(self._trials) < len(self._first):
            values = self._filled(self._first[len(self._trials)])
        else:
            values = next((v for v in self._candidates() if config_key(v) not in self._seen), {})
        if not values and self._domains.has_functions:  # Its `sample_from` may differ this time.
            values = next(self._candidates())
        if not values:
            logger.info("All %d configs of the space have been tried.", len(self._seen))
            return None
        self._trials[trial_id] = values
        self._seen.add(config_key(values))
        return self._domains.config(values)

    def complete(self, trial_id: str, loss: float) -> None:
        if trial_id not in self._trials:  # Issued before a restore that lost it.
            return
        self._losses[trial_id] = loss
        self._tpe.tell(self._as_points([trial_id])[0], loss)
        if self._memory:
            self._memory.record(
                search=self._id,
                trial=trial_id,
                series=self.job,
                features=self._features,
                constants=config_key(self._constants),
                values=json.dumps(self._trials[trial_id]),
                loss=loss,
            )

    def state(self) -> dict[str, Any]:
        first = self._first if self._space else []
        trials = {"trials": self._trials, "losses": self._losses}
        return {"id": self._id, "space": self._space, "first": first, **trials}

    def restore(self, state: dict[str, Any]) -> None:
        space = state["space"] and tuple(state["space"])
        if self._space and space and space != self._space:
            raise ConfigError("The saved search had another space or metric; use a new name.")
        self._id, self._trials, self._losses = state["id"], state["trials"], state["losses"]
        if space:
            self._start(*space)
            self._first = state["first"]

    def _start(self, tree: Tree, objects: Config, metric: str, mode: str) -> None:
        self._domains = domains = Domains(tree)
        # A trial names an object by its position, which means the same only among the same objects.
        self._constants = domains.constants | objects
        if not domains.knobs:
            raise ConfigError(
                "The space holds only constants and sample_from, which leaves the searcher nothing "
                "to choose; add a distribution such as tune.uniform or tune.choice."
            )
        self._first = [domains.given(point) for point in self._points]
        knobs = [knob.name for knob in domains.knobs if knob.parent is None]
        if self._ranker:
            _check_ranker(self._ranker, knobs, metric, mode)
        self._memory, searches = None, []
        if self._location is not None:
            self._memory = Memory(self._location, metric, mode, knobs)
            past = self._memory.read()
            past = with_constants(past[past["search"] != self._id], self._constants, self.job)
            searches = nearest_searches(past, domains, self._features)
            self._first += [best for best in self._earlier_best(past) if best not in self._first]
            logger.info("Learning from %d past searches in %s.", len(searches), self._location)

        # After a restore, the same seed would only draw the configs that were already tried.
        seed = None if self._seed is None else (self._seed + len(self._trials)) % 2**32
        self._rng, self._warm = np.random.default_rng(seed), None
        prior = Prior(domains, self._features, searches, self._ranker)
        if prior.informed:
            self._warm = WarmStart(domains, prior, self._rng)
        elif searches:
            logger.info("The past searches show no pattern yet, so this one starts cold.")
        ranges = {knob.name: knob.number or len(knob.options) for knob in domains.knobs}
        self._tpe = Tpe(ranges, seed, RANDOM_TRIALS)
        for point, loss in zip(self._as_points(self._losses), self._losses.values(), strict=True):
            self._tpe.tell(point, loss)
        self._seen = set(map(config_key, self._trials.values()))
        self._space = (tree, objects, metric, mode)

    def _earlier_best(self, past: pd.DataFrame) -> list[Values]:
        """The best config of this very series in the memory, if the space still has it."""
        own = past[past["series"] == self.job].dropna(subset="loss").sort_values("loss")
        for text in own["values"]:
            values = json.loads(text)
            point = self._domains.point(values)
            if point is not None:
                return self._domains.values(point[None])
        return []

    def _filled(self, given: Values) -> Values:
        """A given config, with the knobs that it leaves out set by the search."""
        point = self._domains.point({**next(self._candidates()), **given})
        assert point is not None
        return {**self._domains.values(point[None])[0], **given}

    def _candidates(self) -> Iterator[Values]:
        """Configs in order of preference, ending in random ones."""
        if self._warm and len(self._trials) < WARM_TRIALS:
            running = self._as_points(trial for trial in self._trials if trial not in self._losses)
            losses = np.array([*self._losses.values()])
            for point in self._warm.ranked(self._as_points(self._losses), losses, running):
                yield from self._domains.values(point[None])
        for _ in range(3):
            yield from self._domains.values(self._tpe.ask()[None])
        for size in (16, 256, 4096):
            yield from self._domains.values(self._domains.random(size, self._rng))

    def _as_points(self, trials: Any) -> np.ndarray:
        points = [self._domains.point(self._trials[trial]) for trial in trials]
        return np.array(points, dtype=float).reshape(len(points), len(self._domains.knobs))


def _check_ranker(ranker: Ranker, knobs: list[str], metric: str, mode: str) -> None:
    def known(knob: str) -> bool:  # The ranker has "a" for a list and "a/b" for a chosen dict.
        pairs = ((f"{knob}/", f"{name}/") for name in ranker.encoding)
        return any(a.startswith(b) or b.startswith(a) for a, b in pairs)

    if ranker.method != Ranker.method or not all(map(known, knobs)):
        raise ConfigError(
            f"This ranker was made for another space, with the knobs {list(ranker.encoding)}; this "
            f"one has {knobs}. Make one for it with Ranker.from_tune."
        )
    made_for = (ranker.about.get("metric"), ranker.about.get("mode"))
    if made_for[1] and made_for != (metric, mode):
        raise ConfigError(
            f"This ranker learned the metric and mode {made_for}, not {(metric, mode)}; make one "
            "for them with Ranker.from_tune."
        )
