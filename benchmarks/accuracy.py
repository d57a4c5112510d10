"""Accuracy and cost on every panel of a catalog, with each family left out of its ranker.

    python benchmarks/accuracy.py PANELS WORK --model chronos-bolt-tiny

Results are kept in WORK as they finish, so the same command resumes. A method such as `raytai@10`
hands `forecast` ten series at a time, and `raytai@1` leaves it nothing to pool.
"""

import argparse
import functools
from pathlib import Path

import numpy as np
import pandas as pd

from raytai import Ranker
from raytai.data.catalog import read_catalog, read_panel
from raytai.evaluation.contest import Contest
from raytai.evaluation.methods import METHODS, run_method
from raytai.evaluation.summary import by_panel, summarise
from raytai.ranking.corpus import all_sources
from raytai.ranking.pretraining import make_examples, train

LOSSES = Path(__file__).parent / "losses"
GROUPED_SERIES = 30  # Scored by the methods with an @.


@functools.cache
def examples(data):
    return make_examples(all_sources(data), LOSSES)


def ranker_without(family, args):
    folder = args.work / "rankers" / family
    if not folder.exists():
        train(examples(args.data), leave_out=[family]).save(folder)
    return Ranker.load(folder).of_model(args.model)


def score(method, contest, options):
    name, _, size = method.partition("@")
    if not size:
        return run_method(name, contest)
    panel = contest.task.panel.sample(max(GROUPED_SERIES, int(size)))
    groups = np.array_split(np.arange(len(panel)), max(1, len(panel) // int(size)))
    contests = (Contest(panel.take(rows), contest.task.horizon, **options) for rows in groups)
    return pd.concat(run_method(name, part) for part in contests).assign(method=method)


def panel_scores(name, entry, args):
    files = {method: args.work / f"{args.model}.{name}.{method}.parquet" for method in args.methods}
    missing = [method for method, file in files.items() if not file.exists()]
    if missing:
        options = {"model": args.model, "progress": False}
        if any(method.startswith("raytai") for method in missing):
            options["ranker"] = ranker_without(entry["family"], args)
        panel = read_panel(args.data, name)
        long = np.median(panel.lengths) > 3000
        contest = Contest(
            panel,
            int(entry["horizon"]),
            max_series=args.max_long_series if long else args.max_series,
            max_searched=args.max_searched,
            **options,
        )
        for method in missing:
            table = score(method, contest, options).astype({"series": str})
            table.assign(panel=name).to_parquet(files[method])
    return pd.concat(map(pd.read_parquet, files.values()))


def report(scores, catalog):
    near = catalog.index[catalog["near_chronos_training_data"]]
    ratios = ["mase_ratio", "mase_low", "mase_high", "mase_worst", "worst_panel", "sql_ratio"]
    rest = ["mae_ratio", "smape_ratio", "coverage", "runs", "cpu_seconds", "cpu_ratio", "forecasts"]
    print(summarise(scores)[ratios + rest].to_string(float_format="{:.4f}".format))
    if (scores["method"] == "optuna").any():
        ours = scores[scores["method"].isin(["raytai", "raytai-1", "optuna"])]
        searched = summarise(ours, reference="optuna")[[*ratios, "cpu_ratio"]]
        print(f"\nOver Optuna, on its series\n{searched.to_string(float_format='{:.4f}'.format)}")
    panels = by_panel(scores)
    for column in ("mase_ratio", "cpu_ratio"):
        table = panels[column].unstack("method")[scores["method"].unique()]
        far = table.drop(near, errors="ignore")
        table = table.rename(lambda name: name + " *" * (name in near))
        means = {"all": np.exp(np.log(table).mean()), "without *": np.exp(np.log(far).mean())}
        print(f"\n{column}; * marks panels near Chronos's training data")
        print(pd.concat([table, pd.DataFrame(means).T]).to_string(float_format="{:.3f}".format))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of panels, with catalog.csv")
    parser.add_argument("work", type=Path, help="a folder for the results")
    parser.add_argument("--model", default="chronos-bolt-tiny")
    parser.add_argument("--methods", nargs="+", default=[*METHODS, "raytai@10", "raytai@1"])
    parser.add_argument("--panels", nargs="+")
    parser.add_argument("--max-series", type=int, help="by default the protocol's limit")
    parser.add_argument("--max-long-series", type=int, help="where series pass 3,000 points")
    parser.add_argument("--max-searched", type=int, default=100)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    catalog = read_catalog(args.data)
    names = args.panels or catalog.index
    report(pd.concat(panel_scores(name, catalog.loc[name], args) for name in names), catalog)


if __name__ == "__main__":
    main()
