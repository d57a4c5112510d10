"""An evaluation as one HTML page, with no script and nothing to fetch."""

import base64
import itertools
import math
import os
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import pandas as pd

from raytai.data.writing import check_writable
from raytai.errors import ConfigError
from raytai.evaluation import charts
from raytai.evaluation.heat_maps import heat_maps
from raytai.evaluation.methods import METHODS
from raytai.storage import Folder, Location

if TYPE_CHECKING:
    from raytai.evaluation.comparison import Evaluation

_FULL_SHADE = 1.3  # The ratio, or its inverse, that gets the strongest colour.


def check_page(path: Location) -> None:
    """Refuse, before any long work, a path that `write_page` could not write to."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"The page is HTML; end {path} in .html.")
    check_writable(path)


def write_page(evaluation: "Evaluation", path: Location) -> None:
    check_page(path)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"shade": _shade, "spans": _spans, "picture": _picture}
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    summary, errors = evaluation.summary, evaluation.errors
    html = environment.from_string(template).render(
        evaluation=evaluation,
        methods=METHODS,
        cost_chart=charts.error_against_cost(summary, evaluation.clock),
        interval_chart=charts.intervals(summary),
        heat_maps=[] if errors is None else heat_maps(evaluation.space, errors),
    )
    folder, name = os.path.split(path)
    Folder(folder or ".").write(name, html.encode(errors="replace"))


def _picture(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _shade(ratio: float) -> str:
    """Blue below 1 and orange above."""
    strength = min(abs(math.log(max(ratio, 1e-9), _FULL_SHADE)), 1.0)
    return f"rgba({'31,111,180' if ratio < 1 else '213,94,0'},{0.7 * strength:.2f})"


def _spans(columns: pd.MultiIndex, level: int) -> list[tuple[str, int]]:
    """The labels of one header row, and how many columns each covers."""
    runs = itertools.groupby(columns, key=lambda labels: labels[: level + 1])
    return [(labels[-1], len(list(run))) for labels, run in runs]
