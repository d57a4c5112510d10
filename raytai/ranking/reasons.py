"""Saying what each series got, and why."""

from typing import Any

import numpy as np
import pandas as pd

from raytai.ranking.blending import Blend
from raytai.ranking.selection import Selection


def explain(
    ids: pd.Index, model: str, blend: Blend, selection: Selection | None, failures: dict[Any, str]
) -> pd.DataFrame:
    """A row for each series: its first config's knobs, then `blend`, `runs` and `reason`."""
    configs = [{"model": model, **config} for config in blend.space]
    knobs = pd.DataFrame(configs)
    labels = [
        " ".join(str(value) if knob == "model" else f"{knob}={value}" for knob, value in c.items())
        for c in configs
    ]
    blends, reasons = [], []
    for row, (id, members) in enumerate(zip(ids, blend.members, strict=True)):
        members = members[blend.weights[row] > 0]
        shares = zip(blend.weights[row], members, strict=False)
        blends.append(" | ".join(f"{share:.0%} {labels[member]}" for share, member in shares))
        failure = failures.get(id)
        reasons.append(f"no forecast: {failure}" if failure else _reason(selection, row, members))
    frame = knobs.take(blend.members[:, 0]).reset_index(drop=True)
    return frame.assign(blend=blends, runs=(blend.weights > 0).sum(axis=1), reason=reasons)


def _reason(selection: Selection | None, row: int, members: np.ndarray) -> str:
    if selection is None:
        return "given by config="
    if not selection.basis:
        return "the default config: no ranker or backtest speaks for another"
    change = selection.scores[row, members[0]]
    if members[0] == 0 and len(members) > 1:
        return f"by {selection.basis}, the default config leads a blend"
    if members[0] == 0:
        return f"by {selection.basis}, nothing is clearly better than the default config"
    if change > 0:
        chosen = "blend" if len(members) > 1 else "config"
        return f"by {selection.basis}, the best {chosen} for its cost"
    return f"by {selection.basis}, {-change:.1%} less error than the default config expected"
