"""Profile a panel on every GPU or core of a cluster, and fit a ranker.

python trainers/train_ranker.py sales.csv --horizon 14 --output ranker
ray submit cluster.yaml trainers/train_ranker.py -- /data/sales.csv --horizon 14

After an interruption, the same command resumes.
"""

import argparse

import raytai


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", help="a file of series; by default the bundled sample")
    parser.add_argument("--horizon", type=int, default=24)
    parser.add_argument("--model", default="chronos-bolt-tiny")
    parser.add_argument("--space", choices=["published"])
    parser.add_argument("--max-series", type=int, default=100)
    parser.add_argument("--output", default="ranker", help="a folder or URI")
    options = parser.parse_args()

    panel = raytai.read(options.data) if options.data else raytai.sample()
    raytai.Task(panel, options.horizon)  # Refuses a bad horizon before Ray starts.
    with raytai.ModelPool(options.model) as pool:
        ranker = raytai.fit_ranker(
            panel,
            options.horizon,
            space=options.space,
            max_series=options.max_series,
            folder=f"{options.output}/profile",
            pool=pool,
        )
    ranker.save(options.output)
    print(f"Saved {ranker} to {options.output}")


if __name__ == "__main__":
    try:
        main()
    except raytai.RaytaiError as error:
        raise SystemExit(f"raytai: {error}") from None
