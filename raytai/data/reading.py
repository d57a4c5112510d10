"""The one way in for users' data."""

from dataclasses import replace
from typing import Any

import pandas as pd

from raytai.data.panel import Panel


def read(source: Any, *, freq: Any = None, description: str | None = None) -> Panel:
    """Read a sorted, gapless long frame or Parquet file of `unique_id`, `ds` and `y`."""
    if isinstance(source, Panel):
        return source if description is None else replace(source, description=description)
    frame = source if isinstance(source, pd.DataFrame) else pd.read_parquet(source)
    groups = frame.groupby("unique_id", sort=False, observed=True)
    starts = groups["ds"].first()
    freq = freq or pd.infer_freq(frame["ds"].iloc[:10])
    panel = Panel.from_arrays([y for _, y in groups["y"]], freq=freq, ids=list(starts.index))
    return replace(panel, origins=pd.Index(starts), real_stamps=True, description=description)
