"""Arguments that every command shares, and reading the data that they name."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option, echo

Horizon = Annotated[int, Option(help="Steps to forecast.")]
Text = str | None
Texts = list[str] | None
_OUTPUTS = ("output", "choices", "plot", "scores")


def _reading(
    data: Annotated[str, Argument(help="A CSV, TSV, xlsx, Parquet, .tsf or JSON lines file.")],
    time: Annotated[
        Texts, Option(help="The time column; repeat it for a date and an hour.")
    ] = None,
    id: Annotated[Texts, Option(help="A column that tells series apart; repeatable.")] = None,
    target: Annotated[Texts, Option(help="The column to forecast; repeatable if wide.")] = None,
    freq: Annotated[Text, Option(help="The step, such as 15min, h, D, B, W or MS.")] = None,
    description: Annotated[Text, Option(help="What the data is, in words.")] = None,
    missing: Annotated[
        Texts, Option(help="A number or word that means missing, or none; repeatable.")
    ] = None,
    duplicates: Annotated[Text, Option(help="sum, mean or last, where rows share a time.")] = None,
    zero_gaps: Annotated[
        bool, Option("--zero-gaps", help="Count a step with no value as 0, as in a log of orders.")
    ] = False,
    dayfirst: Annotated[
        bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")
    ] = None,
    date_format: Annotated[Text, Option(help="A pattern such as %d/%m/%Y, or steps.")] = None,
    timezone: Annotated[Text, Option(help="The times' zone, such as Europe/Berlin.")] = None,
    decimal: Annotated[Text, Option(help="The decimal mark, a point or a comma.")] = None,
    separator: Annotated[Text, Option(help="The character between cells, tab or space.")] = None,
    encoding: Annotated[Text, Option(help="The file's encoding, such as cp1250.")] = None,
    sheet: Annotated[Text, Option(help="The name of a workbook's sheet.")] = None,
) -> None:
    """The command-line form of `raytai.read`'s parameters."""


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command DATA and the reading options, in place of its first parameter, a Panel."""
    shared = inspect.signature(_reading).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        from raytai.data.reading import read
        from raytai.data.writing import check_apart

        options = {name: arguments.pop(name) for name in shared}
        written = {f"--{name}": arguments.get(name) for name in _OUTPUTS}
        check_apart({"DATA": options["data"], **written})
        panel = read(options.pop("data"), **options)
        echo("\n".join([f"Read {panel!r}", *panel.notes]), err=True)
        command(panel, **arguments)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
