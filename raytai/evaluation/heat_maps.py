"""Error over a space of configs, laid out as tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from raytai.models.spaces import Space


@dataclass(frozen=True)
class HeatMap:
    """MASE over the default config's, with one knob down the rows and the others across."""

    title: str
    ratios: pd.DataFrame


def heat_maps(space: Space, errors: pd.DataFrame) -> list[HeatMap]:
    """The whole panel, then two series that disagree as much as any about the best config.

    Args:
        space: The configs.
        errors: MASE by series and config.
    """
    errors = errors[errors[0] > 0]
    if errors.empty or len(space) == 1:
        return []
    defaults = errors.notna().mul(errors[0], axis=0).sum()  # On the series that each config scored.
    maps = [HeatMap(f"All {len(errors):,} series", _layout(space, errors.sum() / defaults))]
    if len(errors) > 1:
        ratios = errors.div(errors[0], axis=0)
        values = np.nan_to_num(ratios.to_numpy(), nan=1.0)
        regrets = values[:, values.argmin(axis=1)] - values.min(axis=1, keepdims=True)
        mutual = np.minimum(regrets, regrets.T) - np.eye(len(values))
        for row in np.unravel_index(mutual.argmax(), mutual.shape):
            maps.append(HeatMap(f"Series {ratios.index[row]}", _layout(space, ratios.iloc[row])))
    return maps


def _layout(space: Space, ratios: pd.Series) -> pd.DataFrame:
    knobs = pd.DataFrame([{k: str(v) for k, v in config.items()} for config in space]).fillna("-")
    varied = knobs.nunique()[lambda counts: counts > 1].index.tolist()
    down = knobs[varied].nunique().idxmax()
    across = [knob for knob in varied if knob != down]
    across.sort(key=lambda knob: knobs[knob].nunique())
    rows = pd.Index(knobs[down].unique(), name=down)
    heads = knobs[across] if across else pd.DataFrame({"": ["MASE"] * len(knobs)})
    codes = heads.apply(lambda column: pd.factorize(column)[0])
    columns = pd.MultiIndex.from_frame(heads.loc[codes.sort_values(list(codes)).index]).unique()
    cells = np.full((len(rows), len(columns)), np.nan)
    cells[rows.get_indexer(knobs[down]), columns.get_indexer(pd.MultiIndex.from_frame(heads))] = (
        ratios.to_numpy()
    )
    return pd.DataFrame(cells, rows, columns)
