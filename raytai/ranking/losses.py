"""Each model's table of losses on the corpus, kept so that training again needs no runs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from raytai.execution.pool import ModelPool
from raytai.progress import progress_bar
from raytai.ranking.corpus import KEYS, Source, profile_source
from raytai.storage import Folder

# Windows of each episode, and configs besides the default on each: what each model's price allows.
SAMPLED = {"chronos-bolt-tiny": (12, 8), "chronos-bolt-small": (1, 6), "chronos-2": (1, 4)}


def load_losses(corpus: list[Source], model: str, folder: Path) -> pd.DataFrame:
    """The model's table, by source. Sources that `folder` lacks are profiled and added to it."""
    store, name = Folder(folder), f"{model}.parquet"
    tables = [store.read_table(name).to_pandas()] if name in store.names() else []
    known = set(tables[0]["source"].unique()) if tables else set()
    missing = [source for source in corpus if source.name not in known]
    if missing:
        with ModelPool(model) as pool, progress_bar(model, len(missing)) as advance:
            for source in missing:
                tables.append(profile_source(source, pool, *SAMPLED[model]))
                save_losses(pd.concat(tables), model, folder)
                advance(1)
    table = pd.concat(tables).astype({"mase": float, "source": str, "transform": str})
    return table.set_index("source")


def save_losses(table: pd.DataFrame, model: str, folder: Path) -> None:
    kinds = {"mase": np.float32, "source": "category", "transform": "category"}
    stored = pa.Table.from_pandas(table.sort_values(KEYS).astype(kinds), preserve_index=False)
    Folder(folder).write_table(f"{model}.parquet", stored)
