"""The searcher's memory: every finished trial, in Parquet files that many jobs may write at once.

A file is never changed. Each trial gets its own, and a job that finds many packs them into one new
file before it deletes them. So at every moment each trial is in at least one file, with no lock;
a trial that is in two is read once.
"""

import hashlib
import json
import logging
import time
import uuid
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from raytai.errors import StorageError
from raytai.models.spaces import config_key
from raytai.ranking.features import FEATURES
from raytai.storage import Folder, Location

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
PACK_AT = 64  # Files.
LABEL_VALUES = 4
SCHEMA = pa.schema(
    {
        "search": pa.string(),
        "trial": pa.string(),
        "time": pa.float64(),
        "series": pa.string(),  # A fingerprint of its values.
        "features": pa.list_(pa.float64()),
        "constants": pa.string(),  # JSON.
        "values": pa.string(),  # JSON.
        "loss": pa.float64(),  # To minimise; NaN for a trial that failed.
    }
)


class Memory:
    """The trials of one kind of job: one metric, one mode and one set of knob names."""

    def __init__(self, location: Location, metric: str, mode: str, knobs: Iterable[str]) -> None:
        job = {"metric": metric, "mode": mode, "knobs": sorted(knobs), "features": FEATURES}
        name = hashlib.sha256(config_key(job).encode()).hexdigest()[:16]
        self._folder = Folder(f"{Folder(location).location.rstrip('/')}/{name}")
        if "job.json" in self._folder.names(".json"):
            self._folder.read_record("job.json", version=FORMAT_VERSION)
        # Written by every job, so that a folder that cannot be written fails before any trial.
        self._folder.write_record("job.json", job, version=FORMAT_VERSION)

    def record(self, **trial: Any) -> None:
        """Store one trial: every column of `SCHEMA` but the time."""
        self.add(pa.Table.from_pylist([{**trial, "time": time.time()}], SCHEMA))

    def read(self) -> pd.DataFrame:
        """Every trial, oldest first."""
        tables = self._read_files()
        table = pa.concat_tables([SCHEMA.empty_table(), *tables.values()]).sort_by("time")
        # A trial that Tune ran again after a restore counts as it last ended.
        repeats = table.select(["search", "trial"]).to_pandas().duplicated(keep="last")
        table = table.filter(pa.array(~repeats.to_numpy(dtype=bool)))
        if len(tables) >= PACK_AT:
            self.add(table)
            for name in tables:
                self._folder.delete(name)
        return table.to_pandas()

    def add(self, table: pa.Table) -> None:
        """Store a table of trials as one new file."""
        self._folder.write_table(f"trials-{uuid.uuid4().hex}.parquet", table)

    def _names(self) -> set[str]:
        return {name for name in self._folder.names(".parquet") if name.startswith("trials-")}

    def _read_files(self) -> dict[str, pa.Table]:
        tables: dict[str, pa.Table] = {}
        unread = self._names()
        while unread:
            name = unread.pop()
            try:
                tables[name] = self._folder.read_table(name).cast(SCHEMA)
            except (StorageError, ValueError) as error:
                unread = self._names() - tables.keys()  # Another job may have packed it.
                if name in unread:
                    raise StorageError(
                        f"Cannot read {self._folder.location}/{name}; restore it, or move it out "
                        "of the folder to go on without its trials."
                    ) from error
        return tables


def with_constants(trials: pd.DataFrame, constants: dict[str, Any], series: str) -> pd.DataFrame:
    """The trials that ran under the same constants, such as `epochs`, as a search of `series`.

    A constant that only names the data, such as a store's id, is not compared.
    """
    past = trials[["series", "constants"]].drop_duplicates()
    settings = {text: json.loads(text) for text in past["constants"].unique()}
    owners = np.array([*past["series"], series])
    rows = [*(settings[text] for text in past["constants"]), constants]
    same = np.ones(len(rows), dtype=bool)
    for key in {key for row in rows for key in row}:
        taken = np.array([json.dumps(row[key]) if key in row else "" for row in rows])
        if not _is_label(taken, owners):
            same &= taken == taken[-1]
    alike = trials["constants"].isin(past["constants"][same[:-1]])
    if not alike.all():
        logger.info("Leaving out %d past trials that ran under other constants.", (~alike).sum())
    return trials[alike]


def _is_label(values: np.ndarray, series: np.ndarray) -> bool:
    """Whether a constant has many values, none of them the usual one, and one to each series."""
    pairs = pd.DataFrame({"value": values, "series": series}).drop_duplicates()
    counts = pairs["value"].value_counts()
    one_each = len(pairs) <= 1.2 * pairs["series"].nunique()  # Two series may hold the same data.
    return one_each and len(counts) >= LABEL_VALUES and counts.max() <= len(pairs) / 2
