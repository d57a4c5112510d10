"""Training the pretrained ranker from the corpus and its tables of losses."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

from raytai.models.auto import AUTO_MODELS
from raytai.models.registry import get_forecaster
from raytai.models.spaces import Space
from raytai.ranking.corpus import Source, profiled_space
from raytai.ranking.gains import PROFILED, GainRanker, head_inputs
from raytai.ranking.losses import load_losses
from raytai.ranking.pair_features import PairFeatures
from raytai.ranking.ranker import QUIET_AND_REPEATABLE
from raytai.ranking.trees import Trees

# One forbids derivatives, and the other is the demo's data.
NEVER_SHIPPED = ("ett", "nyc_flights")
ROUNDS = 250
SETTINGS = {
    "objective": "huber",
    "alpha": 0.3,
    "learning_rate": 0.05,
    "num_leaves": 31,
    "min_data_in_leaf": 600,
    "feature_fraction": 0.25,
    "max_bin": 63,
    "num_threads": 1,
}
# Standard deviations, as shares of the default's error: of one pair, and of a head's weights.
NOISE, TRUST, EFFECT = 0.3, 0.3, 0.02


@dataclass(frozen=True)
class Examples:
    """What the ranker learns from.

    Attributes:
        table: Each (window, config) pair's features.
        pairs: Its `model`, `source`, `family`, and `change` in error from that model's default.
        defaults: By family and window, each model's change from the default of "auto".
    """

    table: np.ndarray
    pairs: pd.DataFrame
    defaults: pd.DataFrame


def make_examples(corpus: list[Source], folder: Path) -> Examples:
    """Join the losses in `folder` to their pairs' features, profiling whatever is missing."""
    losses = pd.concat(load_losses(corpus, name, folder).assign(model=name) for name in PROFILED)
    rng = np.random.default_rng(0)
    parts = [
        _examples(source, windows, losses.loc[source.name], rng)
        for source in corpus
        for _, windows in source.windows.groupby("horizon")
    ]
    return Examples(
        np.concatenate([part.table for part in parts]),
        pd.concat(part.pairs for part in parts),
        pd.concat(part.defaults for part in parts),
    )


def train(examples: Examples, *, leave_out: Collection[str] = ()) -> GainRanker:
    """Fit on every family but `leave_out` and those that may never ship."""
    pairs, unseen = examples.pairs, [*leave_out, *NEVER_SHIPPED]
    kept = ~pairs["family"].isin(unseen).to_numpy()
    rows = {model: kept & (pairs["model"] == model).to_numpy() for model in PROFILED}
    cheapest = pairs[rows[PROFILED[0]]]
    dataset = lightgbm.Dataset(
        examples.table[rows[PROFILED[0]]],
        cheapest["change"].to_numpy(),
        weight=_weights(cheapest["family"]),
    )
    trees = lightgbm.train(SETTINGS | QUIET_AND_REPEATABLE, dataset, ROUNDS).model_to_string()
    heads = {
        model: _head(head_inputs(Trees(trees), examples.table[own]), pairs[own])
        for model, own in rows.items()
    }
    # The trees have seen their own model's pairs, so a head would overrate them there.
    heads[PROFILED[0]] = np.eye(len(heads[PROFILED[0]]))[0]
    defaults = examples.defaults.drop(unseen, errors="ignore")
    handicaps = np.average(defaults, axis=0, weights=_weights(defaults.index))
    about = {
        "model": PROFILED[0],
        "metric": "mase",
        "pairs": {model: int(own.sum()) for model, own in rows.items()},
        "families": sorted(set(cheapest["family"])),
        "panels": sorted(set(cheapest["source"])),
        "heads": {model: head.round(4).tolist() for model, head in heads.items()},
        "handicaps": dict(zip(PROFILED, handicaps.round(4).tolist(), strict=True)),
    }
    return GainRanker(trees, Space([{}]), {}, about)


def _weights(families: Iterable[str]) -> np.ndarray:
    """A family with many panels counts for more, but not in proportion."""
    _, family, counts = np.unique(list(families), return_inverse=True, return_counts=True)
    return (counts.mean() / counts[family]) ** 0.5


def _head(inputs: np.ndarray, pairs: pd.DataFrame) -> np.ndarray:
    """A ridge regression, drawn towards the trees' own verdict."""
    weighted = inputs.T * _weights(pairs["family"]) / NOISE**2
    precision = np.diag([TRUST**-2, *[EFFECT**-2] * (inputs.shape[1] - 1)])
    change = pairs["change"].clip(-1, 1).to_numpy()
    return np.linalg.solve(weighted @ inputs + precision, weighted @ change + precision[0])


def _examples(
    source: Source, windows: pd.DataFrame, losses: pd.DataFrame, rng: np.random.Generator
) -> Examples:
    """From the windows of one source that share a horizon."""
    horizon = int(windows["horizon"].iloc[0])
    space = Space(
        {"model": model, **config}
        for model in PROFILED
        for config in profiled_space(get_forecaster(model), source.panel.freq, horizon)
    )
    configs = pd.DataFrame(list(space)).reset_index(names="config")
    runs = losses[losses["horizon"] == horizon].merge(configs)
    wide = runs.pivot(index=["series", "back"], columns="config", values="mase")
    index = pd.MultiIndex.from_frame(windows[["series", "back"]])
    wide = wide.reindex(index, columns=range(len(space)))
    # A panel's error is a mean, so hard windows count for more, within limits.
    usual = losses["mase"].clip(upper=losses["mase"].quantile(0.95)).mean()
    scaled = wide.div((wide.median(axis=1) + usual) / 2, axis=0).to_numpy()
    firsts = configs.groupby("model", sort=False)["config"].first()
    default = firsts[configs["model"]].to_numpy()
    changes = np.clip(scaled - scaled[:, default], -2, 2)

    histories = source.panel.take(windows["series"], back=windows["back"].to_numpy())
    features = PairFeatures.measure(histories, horizon, space)
    tables, picks = [], []
    for group in _groups(windows.groupby("episode").indices.values(), rng):
        known = np.isfinite(changes[group]) & (np.arange(len(space)) != default)
        window, config = np.nonzero(known)
        tables.append(features.table(group[window], config, features.pooled(group)))
        picks.append([group[window], config])
    window, config = np.concatenate(picks, axis=1)
    origin = {"source": source.name, "family": source.family}
    pairs = {"model": configs["model"].to_numpy()[config], "change": changes[window, config]}
    apart = np.clip(scaled[:, firsts] - scaled[:, [firsts[AUTO_MODELS[0]]]], -2, 2)
    defaults = pd.DataFrame(apart, [source.family] * len(apart), PROFILED).dropna()
    return Examples(np.concatenate(tables), pd.DataFrame(pairs | origin), defaults)


def _groups(episodes: Iterable[np.ndarray], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Episodes as panels, and some as lone series, which have nothing to pool."""
    for rows in episodes:
        yield from np.array_split(rows, len(rows) if rng.random() < 0.2 else 1)
