"""Rebuild the ranker that ships with raytai.

    python trainers/train_pretrained.py PANELS

PANELS is a folder of Parquet panels with a catalog.csv. Losses that `--losses` already holds are
reused, so this takes minutes; the others are profiled on every GPU or core that Ray has.
"""

import argparse
from pathlib import Path

from raytai.ranking.corpus import all_sources
from raytai.ranking.gains import SHIPPED
from raytai.ranking.pretraining import make_examples, train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panels", type=Path)
    parser.add_argument("--losses", type=Path, default=Path("benchmarks/losses"))
    parser.add_argument("--output", type=Path, default=SHIPPED)
    options = parser.parse_args()

    ranker = train(make_examples(all_sources(options.panels), options.losses))
    ranker.save(options.output)
    for model, pairs in ranker.about["pairs"].items():
        print(f"{model}: {pairs:,} pairs of {len(ranker.about['panels'])} panels")


if __name__ == "__main__":
    main()
