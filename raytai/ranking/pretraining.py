"""Training the pretrained rankers from the corpus and its table of losses."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

from raytai.data.catalog import read_catalog
from raytai.execution.pool import ModelPool
from raytai.models.auto import AUTO, AUTO_MODELS
from raytai.models.spaces import Space
from raytai.progress import progress_bar
from raytai.ranking.corpus import KEYS, Source, profile_source, sources
from raytai.ranking.encoding import Encoding, encode
from raytai.ranking.gains import GainRanker
from raytai.ranking.jobs import Job
from raytai.ranking.pair_features import FEATURES, PairFeatures
from raytai.ranking.ranker import QUIET_AND_REPEATABLE
from raytai.storage import Folder

PROFILED = ("chronos-bolt-tiny", "chronos-bolt-small", "chronos-2")
# One forbids derivatives, and the other is the demo's data.
NEVER_SHIPPED = ("ett", "nyc_flights")
KEPT_PAIRS = 12  # Of each window's configs. They are much alike, so a sample teaches as much.
ROUNDS = 200
SETTINGS = {
    "objective": "huber",
    "alpha": 0.5,
    "learning_rate": 0.05,
    "num_leaves": 31,
    "min_data_in_leaf": 300,
    "feature_fraction": 0.4,
    "extra_trees": True,
    "max_bin": 63,
}


@dataclass(frozen=True)
class Examples:
    """Training pairs of one model: features, change in error from the default, and origin."""

    model: str
    table: np.ndarray
    change: np.ndarray
    source: np.ndarray
    family: np.ndarray


def all_sources(data: Path) -> list[Source]:
    return [source for name in read_catalog(data).index for source in sources(data, name)]


def load_losses(corpus: list[Source], model: str, folder: Path) -> pd.DataFrame:
    """The model's table of losses in `folder`. Sources that it lacks are profiled and added."""
    store, name = Folder(folder), f"{model}.parquet"
    tables = [store.read_table(name).to_pandas()] if name in store.names() else []
    known = set(tables[0]["source"].unique()) if tables else set()
    missing = [source for source in corpus if source.name not in known]
    if missing:
        with ModelPool(model) as pool, progress_bar(model, len(missing)) as advance:
            for source in missing:
                tables.append(profile_source(source, pool))
                save_losses(pd.concat(tables), model, folder)
                advance(1)
    return pd.concat(tables).astype({"mase": float, "source": str, "transform": str})


def save_losses(table: pd.DataFrame, model: str, folder: Path) -> None:
    import pyarrow as pa

    small = table.sort_values(KEYS).assign(mase=lambda t: t["mase"].clip(upper=6e4))
    kinds = {"mase": np.float16, "source": "category", "transform": "category"}
    stored = pa.Table.from_pandas(small.astype(kinds), preserve_index=False)
    Folder(folder).write_table(f"{model}.parquet", stored)


def make_examples(corpus: list[Source], model: str, folder: Path) -> Examples:
    """Join a model's losses, or those of every member of "auto", to their pairs' features."""
    members = AUTO_MODELS if model == AUTO else (model,)
    losses = pd.concat(load_losses(corpus, name, folder).assign(model=name) for name in members)
    by_source = dict(list(losses.groupby("source")))
    rng = np.random.default_rng(0)
    parts = [(s, *_pairs(s, model, by_source[s.name], rng)) for s in corpus]
    sizes = [len(change) for _, _, change in parts]
    return Examples(
        model,
        np.concatenate([table for _, table, _ in parts]),
        np.concatenate([change for _, _, change in parts]),
        np.repeat([source.name for source, _, _ in parts], sizes),
        np.repeat([source.family for source, _, _ in parts], sizes),
    )


def train(examples: Examples, *, leave_out: Collection[str] = ()) -> GainRanker:
    """Fit on every family but `leave_out` and those that may never ship."""
    kept = ~np.isin(examples.family, [*leave_out, *NEVER_SHIPPED])
    # A family with many panels counts for more, but not in proportion.
    _, family, counts = np.unique(examples.family[kept], return_inverse=True, return_counts=True)
    weights = (counts.mean() / counts[family]) ** 0.5
    dataset = lightgbm.Dataset(examples.table[kept], examples.change[kept], weight=weights)
    booster = lightgbm.train(SETTINGS | QUIET_AND_REPEATABLE, dataset, ROUNDS)
    about = {
        "model": examples.model,
        "metric": "mase",
        "pairs": int(kept.sum()),
        "families": np.unique(examples.family[kept]).tolist(),
        "panels": np.unique(examples.source[kept]).tolist(),
    }
    return GainRanker(booster, Space([{}]), _encoding(examples.model), about)


def _encoding(model: str) -> Encoding:
    return {"model": list(AUTO_MODELS)} if model == AUTO else {}


def _pairs(
    source: Source, model: str, losses: pd.DataFrame, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    tables, rows = [np.empty((0, len(FEATURES) + len(_encoding(model))), np.float32)], []
    for horizon, windows, space, loss in _by_horizon(source, model, losses):
        histories = source.panel.take(windows["series"], back=windows["back"].to_numpy())
        features = PairFeatures.measure(histories, horizon, space)
        knobs = encode(space, _encoding(model)).astype(np.float32)
        for group in _groups(windows.groupby("episode").indices.values(), rng):
            known = np.isfinite(loss[group] + loss[group, :1])
            window, config = np.nonzero(known & (np.arange(len(space)) > 0))
            kept = rng.permutation(len(window))[: KEPT_PAIRS * len(group)]
            window, config = group[window[kept]], config[kept]
            table = features.table(window, config, features.pooled(group))
            tables.append(np.hstack([table, knobs[config]]))
            rows.append([loss[window, config], loss[window, 0], np.nanmedian(loss[window], axis=1)])
    loss, default, typical = np.concatenate(rows, axis=1)
    # A panel's error is a mean, so hard windows count for more, within limits.
    scale = (typical + np.minimum(typical, np.quantile(typical, 0.95)).mean()) / 2
    return np.concatenate(tables), np.clip((loss - default) / scale, -2, 2)


def _by_horizon(
    source: Source, model: str, losses: pd.DataFrame
) -> Iterator[tuple[int, pd.DataFrame, Space, np.ndarray]]:
    for horizon, windows in source.windows.groupby("horizon"):
        space = Job.of(source.panel, horizon, model).space
        configs = pd.DataFrame([{"model": model, **config} for config in space])
        runs = losses[losses["horizon"] == horizon].merge(configs.reset_index(names="config"))
        wide = runs.pivot(index=["series", "back"], columns="config", values="mase")
        index = pd.MultiIndex.from_frame(windows[["series", "back"]])
        yield horizon, windows, space, wide.reindex(index, columns=range(len(space))).to_numpy()


def _groups(episodes: Iterable[np.ndarray], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Episodes as panels, and some as lone series, which have nothing to pool."""
    for rows in episodes:
        yield from np.array_split(rows, len(rows) if rng.random() < 0.2 else 1)
