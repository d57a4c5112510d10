"""`raytai forecast`."""

import io
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raytai.commands.options import Horizon, reads_data
from raytai.errors import ConfigError

if TYPE_CHECKING:
    from raytai.data.panel import Panel

_PICTURES = (".png", ".svg", ".pdf", ".jpg")
_SHOWN = 10


@reads_data
def forecast(
    panel: "Panel",
    horizon: Horizon,
    model: Annotated[
        str | None, typer.Option(help="auto (the default), a name, a hub id or a folder.")
    ] = None,
    budget: Annotated[int | None, typer.Option(help="The most runs per series.")] = None,
    ranker: Annotated[str | None, typer.Option(help="A folder from `raytai fit`.")] = None,
    config: Annotated[str | None, typer.Option(help="A JSON config to run as it is.")] = None,
    output: Annotated[
        str | None, typer.Option(help="A .csv, .tsv, .xlsx or .parquet file for the forecasts.")
    ] = None,
    choices: Annotated[
        str | None, typer.Option(help="A file for what each series got, and why.")
    ] = None,
    plot: Annotated[str | None, typer.Option(help="A picture of the first six series.")] = None,
) -> None:
    """Forecast every series. Without --output, the forecasts go to standard output as CSV."""
    from raytai import forecasting
    from raytai.data.writing import check_output, check_writable, delimited, write_table
    from raytai.storage import Folder

    if output:
        check_output(output, rows=len(panel) * horizon)
    if choices:
        check_output(choices, rows=len(panel))
    if plot:
        if Path(plot).suffix.lower() not in _PICTURES:
            raise ConfigError(
                f"Cannot tell the format of {plot}; end it in {', '.join(_PICTURES)}."
            )
        check_writable(plot)
    try:
        fixed = None if config is None else json.loads(config)
    except ValueError as error:
        raise ConfigError(
            """--config must be JSON, such as '{"context_length": 512}'."""
        ) from error

    result = forecasting.forecast(
        panel, horizon, model=model, budget=budget, ranker=ranker, config=fixed
    )
    if output:
        write_table(result.forecasts, output)
    else:  # As bytes, so that it is the file's UTF-8 whatever the locale.
        typer.echo(delimited(result.forecasts), nl=False)
    if choices:
        write_table(result.configs, choices)
    if plot:
        result.plot().savefig(picture := io.BytesIO(), format=Path(plot).suffix[1:])
        folder, name = os.path.split(plot)
        Folder(folder or ".").write(name, picture.getvalue())

    summary = result.configs.drop(columns=["blend"]).head(_SHOWN).to_string(index=False)
    more = f"\n... --choices FILE writes all {len(panel):,}" * (len(panel) > _SHOWN)
    typer.echo(f"{summary}{more}\n{result!r}", err=True)
