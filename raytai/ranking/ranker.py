"""The ranker of "Tune-as-Inference" (Gupta, Sahoo, Singh and Pudi).

LightGBM regresses a config's rank within a series on the series' features and the config. The
paper standardises the features; trees split the same without that.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from raytai.data.panel import Panel
from raytai.data.reading import read
from raytai.errors import ConfigError, DataError, StorageError
from raytai.models.spaces import Config, Space, config_key
from raytai.ranking.encoding import Encoding, encode, learn_encoding, nest
from raytai.ranking.features import FEATURES, series_features
from raytai.storage import Folder, Location

if TYPE_CHECKING:
    import lightgbm

FORMAT_VERSION = 1
QUIET_AND_REPEATABLE = {"verbose": -1, "seed": 0, "deterministic": True, "force_row_wise": True}


def one_series(series: Any) -> Panel:
    panel = read(series)
    if len(panel) != 1:
        raise DataError(
            f"Expected one series, not {len(panel):,}; pass them one at a time, or search a whole "
            "panel as raytai.Task(data, horizon)."
        )
    return panel


@dataclass(frozen=True, eq=False, repr=False)
class Ranker:
    """Orders a series' configs without running any.

    Attributes:
        trees: The model, in LightGBM's text format.
        space: The configs that it learned from, and that `rank` orders.
        encoding: How a config becomes numbers.
        about: What it was made from: model, horizon, metric, the data's fingerprint.
    """

    trees: str
    space: Space
    encoding: Encoding
    about: dict[str, Any]

    method: ClassVar[str] = "published"
    features: ClassVar[tuple[str, ...]] = FEATURES

    def __repr__(self) -> str:
        return f"Ranker({self.method}, model={self.about.get('model')!r})"

    @cached_property
    def booster(self) -> "lightgbm.Booster":
        import lightgbm

        return lightgbm.Booster(model_str=self.trees)

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        configs: Sequence[Config],
        trials: pd.DataFrame,
        about: dict[str, Any],
    ) -> "Ranker":
        """Learn from losses.

        Args:
            features: (histories, features), from `series_features`.
            configs: The configs tried, flat, the default first.
            trials: Columns `history` and `config`, positions in those two, and `loss`. Losses are
                compared only within a history; NaN ones are skipped.
            about: Kept with the ranker; it must fit in JSON.
        """
        import lightgbm

        trials = trials[np.isfinite(trials["loss"])]
        losses = trials.groupby("history")["loss"]
        if not (losses.size() > 1).any():
            raise DataError(
                "A ranker needs at least one series with two scored configs; give it longer "
                "series, a shorter horizon or a larger space."
            )
        ranks = (losses.rank() - 0.5) / losses.transform("size")
        encoding = learn_encoding(configs)
        knobs = encode(configs, encoding)
        rows = np.hstack([features[trials["history"]], knobs[trials["config"]]])
        categorical = [features.shape[1] + i for i, kind in enumerate(encoding.values()) if kind]
        settings = {
            "objective": "regression",
            "learning_rate": 0.06,
            "num_leaves": 15,
            "min_data_in_leaf": int(np.clip(len(rows) // 100, 2, 200)),
            "min_data_in_bin": 1,
            "min_data_per_group": 5,
            "num_threads": 1,
        }
        dataset = lightgbm.Dataset(rows, ranks.to_numpy(), categorical_feature=categorical)
        booster = lightgbm.train(settings | QUIET_AND_REPEATABLE, dataset, num_boost_round=100)
        return cls(booster.model_to_string(), Space(configs), encoding, about)

    @classmethod
    def from_tune(cls, experiments: Mapping[Any, Any], *, metric: str, mode: str) -> "Ranker":
        """Learn from Tune experiments on disk.

        Ray unpickles parts of an experiment as it reads it, so open only those that you trust.

        Args:
            experiments: {experiment folder or URI: the series that it tuned}.
            metric: What the trials reported. Each finished trial's last value counts.
            mode: "min" or "max".
        """
        from raytai.ranking.experiments import ranker_from_tune

        return ranker_from_tune(experiments, metric=metric, mode=mode)

    def predict(self, features: np.ndarray, configs: Sequence[Config]) -> np.ndarray:
        """Each config's expected rank, 0 (best) to 1, for each row of features."""
        knobs = encode(configs, self.encoding)
        rows = np.hstack([features.repeat(len(knobs), axis=0), np.tile(knobs, (len(features), 1))])
        ranks = np.asarray(self.booster.predict(rows, num_threads=1))
        return ranks.reshape(len(features), len(knobs))

    def scores(self, histories: Panel, horizon: int, space: Space) -> np.ndarray:
        """(series, configs); lower is better."""
        return self.predict(series_features(histories), space)

    def rank(self, series: Any) -> list[Config]:
        """One series' configs, best first. `series` is anything that `raytai.read` takes."""
        panel = one_series(series)
        space, horizon = self.job_for(panel)
        order = np.argsort(self.scores(panel, horizon, space)[0], kind="stable")
        shaped = nest if self.about.get("nested") else dict
        return [shaped(space[index]) for index in order]

    def job_for(self, panel: Panel) -> tuple[Space, int]:
        """The space and horizon to rank for, where the caller names none."""
        return self.space, self.about.get("horizon", 1)

    def check(self, model: str, space: Space) -> None:
        """Refuse a model or configs that this ranker knows nothing of."""
        if self.about.get("model", model) != model:
            raise ConfigError(
                f"This ranker was made for {self.about['model']}, not {model}; pass "
                f"model={self.about['model']!r}, or fit another with `raytai fit`."
            )
        if set(map(config_key, space)) != set(map(config_key, self.space)):
            raise ConfigError(
                f"This ranker was made for another space, {self.space}; this job has {space}. A "
                "space follows the model and the frequency: fit a ranker on this data with "
                "`raytai fit`."
            )

    def importance(self) -> pd.Series:
        """Each input's share of the trees' gain, largest first."""
        gain = pd.Series(self.booster.feature_importance("gain"), [*self.features, *self.encoding])
        return (gain / (gain.sum() or 1.0)).sort_values(ascending=False)

    def save(self, folder: Location) -> None:
        """Write to a folder or URI. A ranker already there stays whole until this one is."""
        target = Folder(folder)
        trees = self.trees.encode()
        name = f"trees-{hashlib.sha256(trees).hexdigest()[:12]}.txt"
        old = [file for file in target.names(".txt") if file.startswith("trees-") and file != name]
        target.write(name, trees)
        record = {
            "method": self.method,
            "trees": name,
            "features": self.features,
            "encoding": self.encoding,
            "about": self.about,
            "configs": list(self.space),
        }
        target.write_record("ranker.json", record, version=FORMAT_VERSION)
        for file in old:
            target.delete(file)

    @staticmethod
    def load(folder: Location) -> "Ranker":
        """Open what `save` wrote."""
        source = Folder(folder)
        if "ranker.json" not in source.names():
            raise StorageError(f"{source.location} holds no ranker; make one with `raytai fit`.")
        record = source.read_record("ranker.json", version=FORMAT_VERSION)
        kind = Ranker
        if record["method"] != Ranker.method:
            from raytai.ranking.gains import GainRanker

            kind = GainRanker
        trees = source.read(record["trees"])
        whole = hashlib.sha256(trees).hexdigest()[:12] in record["trees"]
        if not whole or tuple(record["features"]) != kind.features:
            raise StorageError(
                f"The ranker in {source.location} is damaged or uses other features than this "
                "raytai; restore it, or fit it again."
            )
        return kind(trees.decode(), Space(record["configs"]), record["encoding"], record["about"])
