"""Panels for training and benchmarks: a folder of Parquet files and `catalog.csv`."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from raytai.data.panel import Panel
from raytai.data.reading import read


def read_catalog(folder: Path) -> pd.DataFrame:
    """One row per panel, by name: family, freq, horizon, description and more."""
    return pd.read_csv(Path(folder) / "catalog.csv", index_col="name")


def read_panel(folder: Path, name: str) -> Panel:
    entry = read_catalog(folder).loc[name]
    path = Path(folder) / f"{name}.parquet"
    panel = read(path, freq=entry["freq"], description=entry["description"])
    return replace(panel, real_stamps=bool(entry["real_timestamps"]))
