"""Rebuild the rankers that ship with raytai.

    python trainers/train_pretrained.py PANELS

PANELS is a folder of Parquet panels with a catalog.csv. Losses that `--losses` already holds are
reused, so this takes minutes; the others are profiled on every GPU or core that Ray has.
"""

import argparse
from pathlib import Path

from raytai.ranking import pretraining
from raytai.ranking.gains import SHIPPED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panels", type=Path)
    parser.add_argument("--losses", type=Path, default=Path("benchmarks/losses"))
    parser.add_argument("--output", type=Path, default=SHIPPED)
    parser.add_argument("--models", nargs="+", default=[*pretraining.PROFILED, "auto"])
    options = parser.parse_args()

    corpus = pretraining.all_sources(options.panels)
    for model in options.models:
        ranker = pretraining.train(pretraining.make_examples(corpus, model, options.losses))
        ranker.save(options.output / model)
        print(f"{model}: {ranker.about['pairs']:,} pairs of {len(ranker.about['panels'])} panels")


if __name__ == "__main__":
    main()
