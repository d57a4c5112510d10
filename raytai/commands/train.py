"""`raytai train`: train or fine-tune a tiny forecaster."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from raytai.commands.options import Horizon, reads_data

if TYPE_CHECKING:
    from raytai.data.panel import Panel


@reads_data
def train(
    panel: "Panel",
    horizon: Horizon,
    output: Annotated[Path, Option(help="The folder to save the model in.")] = Path("model"),
    model: Annotated[
        str, Option(help="tiny, ssm, ts-ssm, la-ssm, tm, ts-tm, la-tm, or a folder of one.")
    ] = "tiny",
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Keep only the model's architecture.")
    ] = False,
    steps: Annotated[int, Option(help="Optimiser steps.")] = 600,
    batch_size: Annotated[int, Option(help="Windows in a step.")] = 32,
    learning_rate: Annotated[
        float | None, Option(help="By default 0.0003, or 0.002 from scratch.")
    ] = None,
    seed: Annotated[int, Option(help="Decides the windows, and weights from scratch.")] = 0,
    device: Annotated[str | None, Option(help="cpu or cuda; by default a GPU if any.")] = None,
) -> None:
    """Train or fine-tune a tiny forecaster on your data. After an interruption, run it again."""
    from raytai.models.tiny.fitting import train_tiny

    held_out = train_tiny(
        panel,
        horizon,
        output,
        model=model,
        from_scratch=from_scratch,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
        device=device,
    )["held_out"]
    echo(f"On {held_out['windows']} held-out windows:")
    for label, scores in [(model, held_out["before"]), ("trained", held_out["after"])]:
        echo(
            f"  {label}: MASE {scores['mase']:.3f}, quantile loss {scores['sql']:.3f}, "
            f"{scores['coverage']:.0%} inside the 80% interval"
        )
    if not held_out["kept"]:
        echo(f"Training did not help, so the saved weights are those of {model}.")
    # A bare folder name could also be a model's name.
    echo(f"Use it with --model {shlex.quote(str(output.expanduser().resolve()))}")
