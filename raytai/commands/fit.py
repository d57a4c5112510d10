"""`raytai fit`."""

from typing import TYPE_CHECKING, Annotated

import typer

from raytai.commands.options import Horizon, reads_data

if TYPE_CHECKING:
    from raytai.data.panel import Panel


@reads_data
def fit(
    panel: "Panel",
    horizon: Horizon,
    output: Annotated[str, typer.Option(help="The ranker's folder or URI.")] = "ranker",
    model: Annotated[str, typer.Option(help="A name, hub id or folder.")] = "chronos-bolt-tiny",
    space: Annotated[str | None, typer.Option(help="'published' for the paper's space.")] = None,
    windows: Annotated[int, typer.Option(help="Windows to profile in each series.")] = 2,
    max_series: Annotated[int, typer.Option(help="The most series to profile.")] = 100,
    metric: Annotated[str, typer.Option(help="mase, sql, mae or smape.")] = "mase",
) -> None:
    """Profile your series and fit a ranker on them. After an interruption, run it again."""
    import hashlib

    from raytai.ranking.fitting import fit_ranker

    job = repr((panel.fingerprint, horizon, model, space, windows, max_series))
    ranker = fit_ranker(
        panel,
        horizon,
        model,
        space=space,
        windows=windows,
        max_series=max_series,
        metric=metric,
        folder=f"{output}/profile-{hashlib.sha256(job.encode()).hexdigest()[:12]}",
    )
    ranker.save(output)
    about = ranker.about
    typer.echo(
        f"Learned {len(ranker.space)} configs of {about['model']} from {about['model_runs']:,} "
        f"runs on {about['series']} series. Use it with --ranker {output}"
    )
