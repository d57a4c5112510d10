"""Compare raytai with Optuna, the stock model and others, and write the result as a page.

python searchers/compare_search.py sales.csv --horizon 14
ray submit cluster.yaml searchers/compare_search.py -- /data/sales.csv --horizon 14 --ray
"""

import argparse

import raytai
from raytai.evaluation.page import check_page
from raytai.models.auto import AUTO, AUTO_MODELS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", help="a file of series; the bundled sample if left out")
    parser.add_argument("--horizon", type=int, default=24)
    parser.add_argument("--model", default="chronos-bolt-tiny")
    parser.add_argument("--method", action="append", help="may be repeated; all if left out")
    parser.add_argument("--max-series", type=int, help="the most series to score")
    parser.add_argument("--max-searched", type=int, help="the most of those to search on")
    parser.add_argument("--ray", action="store_true", help="use every GPU or core that Ray has")
    parser.add_argument("--output", default="evaluation.html", help="a file or URI")
    args = parser.parse_args()

    check_page(args.output)
    panel = raytai.read(args.data) if args.data else raytai.sample()
    models = list(AUTO_MODELS) if args.model == AUTO else args.model
    with raytai.ModelPool(models, actors=None if args.ray else 0) as pool:
        result = raytai.evaluate(
            panel,
            args.horizon,
            methods=args.method,
            model=args.model,
            pool=pool,
            max_series=args.max_series,
            max_searched=args.max_searched,
        )
    print(result)
    result.save(args.output)
    print(f"Wrote {args.output}")


if __name__ == "__main__":
    try:
        main()
    except raytai.RaytaiError as error:
        raise SystemExit(f"raytai: {error}") from None
