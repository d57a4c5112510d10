"""`raytai evaluate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from raytai.commands.options import Horizon, reads_data

if TYPE_CHECKING:
    from raytai.data.panel import Panel


@reads_data
def evaluate(
    panel: "Panel",
    horizon: Horizon,
    model: Annotated[
        str | None, typer.Option(help="auto (the default), a name, a hub id or a folder.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="raytai, raytai-1, published-ranker, optuna, best-fixed or hindsight; repeatable. "
            "By default all. stock and seasonal-naive always run."
        ),
    ] = None,
    budget: Annotated[int | None, typer.Option(help="The most runs per series for raytai.")] = None,
    ranker: Annotated[str | None, typer.Option(help="A folder from `raytai fit`.")] = None,
    space: Annotated[str | None, typer.Option(help="'published' for the paper's space.")] = None,
    windows: Annotated[int, typer.Option(help="Windows to score at each series' end.")] = 4,
    max_series: Annotated[int | None, typer.Option(help="The most series to score.")] = None,
    max_searched: Annotated[
        int | None, typer.Option(help="The most of those for Optuna and the hindsight rows.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Draws the series and seeds Optuna.")] = 0,
    output: Annotated[str, typer.Option(help="The HTML page to write.")] = "evaluation.html",
    scores: Annotated[
        str | None, typer.Option(help="A file for every method's score on every window.")
    ] = None,
) -> None:
    """Compare raytai with the stock model, Optuna and others on the end of your series."""
    from raytai.data.writing import check_output, write_table
    from raytai.evaluation import comparison
    from raytai.evaluation.page import check_page

    check_page(output)
    if scores:
        check_output(scores)
    result = comparison.evaluate(
        panel,
        horizon,
        methods=method or None,
        model=model,
        budget=budget,
        ranker=ranker,
        space=space,
        windows=windows,
        max_series=max_series,
        max_searched=max_searched,
        seed=seed,
    )
    typer.echo(result)
    result.save(output)
    if scores:
        write_table(result.scores, scores)
    typer.echo(f"Wrote {output}", err=True)
