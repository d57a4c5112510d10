"""The one way in for users' data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raytai.data.panel import Panel
from raytai.errors import DataError


def read(
    source: Any,
    *,
    time: Any = None,
    id: Any = None,
    target: Any = None,
    freq: Any = None,
    description: str | None = None,
) -> Panel:
    """Read a Panel, arrays, a Series, or a gapless long frame, CSV or Parquet file."""
    if isinstance(source, Panel):
        return source if description is None else replace(source, description=description)
    if isinstance(source, pd.Series) and isinstance(source.index, pd.DatetimeIndex):
        name = 0 if source.name is None else source.name
        source = pd.DataFrame({"unique_id": name, "ds": source.index, "y": source.to_numpy()})
    if isinstance(source, pd.Series | np.ndarray | list | tuple):
        rows = [source] if np.ndim(np.asarray(source, dtype=object)[0]) == 0 else list(source)
        return replace(Panel.from_arrays(rows, freq=freq), description=description)
    if not isinstance(source, pd.DataFrame):
        source = (pd.read_parquet if Path(source).suffix == ".parquet" else pd.read_csv)(source)
    time, id, target = time or "ds", id or "unique_id", target or "y"
    for name in (time, id, target):
        if name not in source:
            raise DataError(f"There is no column {name!r}.")
    frame = source.assign(**{time: pd.to_datetime(source[time])})
    groups = frame.groupby(id, sort=False, observed=True)
    starts = groups[time].first()
    freq = freq or pd.infer_freq(frame[time].iloc[:10])
    panel = Panel.from_arrays([y for _, y in groups[target]], freq=freq, ids=list(starts.index))
    names = {"id_name": id, "time_name": time, "description": description}
    return replace(panel, origins=pd.Index(starts), real_stamps=True, **names)
