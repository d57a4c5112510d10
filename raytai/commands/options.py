"""Arguments that every command shares, and reading the data that they name."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Horizon = Annotated[int, typer.Option(help="Steps to forecast.")]


def _reading(
    data: Annotated[Path, typer.Argument(help="A file of series.")],
    freq: Annotated[str | None, typer.Option(help="The step, such as h, D or MS.")] = None,
    description: Annotated[str | None, typer.Option(help="What the data is, in words.")] = None,
) -> None:
    """The command-line form of `raytai.read`'s parameters."""


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command DATA and the reading options, in place of its first parameter, a Panel."""
    shared = inspect.signature(_reading).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        from raytai.data.reading import read

        options = {name: arguments.pop(name) for name in shared}
        panel = read(options.pop("data"), **options)
        typer.echo("\n".join([f"Read {panel!r}", *panel.notes]), err=True)
        command(panel, **arguments)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
