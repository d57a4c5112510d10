"""`make demo`: raytai on the bundled sample, hourly departures from New York's airports."""

import time

import raytai

HORIZON = 24
MODEL = "chronos-bolt-tiny"
PROFILED = 12
RAYTAI = ["raytai", "raytai-1"]  # The default budget, and one run a series.


def out_of_the_box(panel: raytai.Panel) -> None:
    print("\n1. raytai.forecast(panel, 24): no training, no Ray\n")
    result = raytai.forecast(panel.take(range(3)), HORIZON)
    print(result.forecasts.head(3).to_string(index=False, float_format="%.1f"), end="\n\n")
    for series in result.configs.itertuples():
        print(f"{series.unique_id}: {series.blend}\n  {series.reason}")

    print("\n2. The same call on days that it has not seen, beside the stock model\n")
    print(raytai.evaluate(panel, HORIZON, model=MODEL, methods=RAYTAI, windows=2), end="\n\n")
    print(raytai.evaluate(panel, HORIZON, methods=RAYTAI, windows=1, max_series=12))


def with_tune(panel: raytai.Panel) -> None:
    print(f"\n3. Profile {PROFILED} series, fit a ranker, and let Ray Tune pick for the rest\n")
    known = panel.sample(PROFILED)
    task = raytai.Task(panel.take((~panel.ids.isin(known.ids)).nonzero()[0]), HORIZON)
    start = time.perf_counter()
    ranker = raytai.fit_ranker(known.take(back=HORIZON), HORIZON, MODEL)  # Not the scored day.
    print(f"Fitted on {ranker.about['model_runs']:,} runs in {time.perf_counter() - start:.0f} s.")

    with raytai.ModelPool(MODEL, actors=1) as pool:
        start = time.perf_counter()
        searcher = raytai.AmortizedSearcher(task, ranker=ranker)
        best = raytai.best_configs(raytai.tune.run(pool.trainable(task), searcher=searcher))
        seconds = time.perf_counter() - start
    print(
        best.drop(columns=["model", "loss"]).head().to_string(index=False, float_format="%.3f"),
        end="\n\n",
    )

    stock = raytai.evaluate(task.panel, HORIZON, model=MODEL, methods=[], windows=1).scores
    stock = stock[stock["method"] == "stock"]
    for name, table, spent in (
        ("Tune, one pick a series", best, seconds),
        (f"stock {MODEL}", stock, stock["wall_seconds"].sum()),
    ):
        print(
            f"{name:24} MASE {table['mase'].mean():.3f}  SQL {table['sql'].mean():.3f}  "
            f"{table['runs'].sum():.0f} runs  {spent:.1f} s"
        )
    print("Tune's time includes starting its workers.")


if __name__ == "__main__":
    sample = raytai.sample()
    print(f"{sample.description} {sample}")
    out_of_the_box(sample)
    with_tune(sample)
