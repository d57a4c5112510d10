"""`raytai train`: train or fine-tune a tiny forecaster."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raytai.commands.options import Horizon, reads_data

if TYPE_CHECKING:
    from raytai.data.panel import Panel


@reads_data
def train(
    panel: "Panel",
    horizon: Horizon,
    output: Annotated[Path, typer.Option(help="The folder to save the model in.")],
) -> None:
    """Train or fine-tune a tiny forecaster on your data."""
