"""The `raytai` command."""

import sys

import typer

from raytai.commands.evaluate import evaluate
from raytai.commands.fit import fit
from raytai.commands.forecast import forecast
from raytai.commands.train import train
from raytai.errors import RaytaiError

app = typer.Typer(
    help="Forecast many series, each with the settings that suit it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (forecast, fit, evaluate, train):
    app.command()(command)


def main() -> None:
    try:
        app()
    except RaytaiError as error:
        sys.exit(f"raytai: {' '.join(str(error).splitlines())}")
