"""Pick each series' config and score it, in one Tune experiment.

python searchers/tune_panel.py sales.csv --horizon 14 --baseline seasonal-naive
ray submit cluster.yaml searchers/tune_panel.py -- --horizon 24
"""

import argparse

import raytai
from raytai.data.writing import check_apart, check_output, write_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", help="a file of series; the bundled sample if left out")
    parser.add_argument("--horizon", type=int, default=24)
    parser.add_argument("--model", default="chronos-bolt-tiny")
    parser.add_argument("--baseline", action="append", default=[], help="may be repeated")
    parser.add_argument("--ranker", help='a folder, or "fit"; the pretrained one if left out')
    parser.add_argument("--trials", type=int, default=1, help="trials for each series")
    parser.add_argument("--series", type=int, help="tune only a seeded sample of this size")
    parser.add_argument("--output", help="a CSV or Parquet file for the table")
    args = parser.parse_args()

    check_apart({"the data": args.data, "--output": args.output})
    panel = raytai.read(args.data) if args.data else raytai.sample()
    task = raytai.Task(panel.sample(args.series or len(panel)), args.horizon)
    if args.output:
        check_output(args.output)
    with raytai.ModelPool([args.model, *args.baseline]) as pool:
        searcher = raytai.AmortizedSearcher(
            task,
            model=args.model,
            baselines=args.baseline,
            ranker=args.ranker,
            trials_per_series=args.trials,
            seed=0,
        )
        results = raytai.tune.run(pool.trainable(task), searcher=searcher)
    table = raytai.best_configs(results)
    if args.output:
        write_table(table, args.output)
    print(table.to_string(index=False, max_rows=60))


if __name__ == "__main__":
    main()
