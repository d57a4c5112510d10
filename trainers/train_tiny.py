"""Train tiny models from nothing, one Tune trial each, on this machine or a cluster.

python trainers/train_tiny.py PANELS --output weights
python trainers/train_tiny.py PANELS --models tiny --steps 26000 --batch-size 64
ray submit cluster.yaml trainers/train_tiny.py -- /data/panels --output s3://bucket/weights

PANELS is a folder with `catalog.csv`, whose five test families are left out, or one file of series.
Half of the windows are drawn from generated series.

Only this process reads PANELS. Run the same command again to resume; a trial that lands on another
node finds its checkpoints only if the output is shared.
"""

import argparse
import tempfile
from pathlib import Path

import ray
from ray import tune
from ray.util.queue import Queue

import raytai
from raytai.execution.runtime import ensure_ray
from raytai.models.registry import TINY_MODELS
from raytai.models.tiny import corpus
from raytai.models.tiny.fitting import pretrain
from raytai.models.training import Recipe
from raytai.storage import Folder

FILES = ("model.safetensors", "config.json")


def trial(config: dict, panels: dict, recipe: Recipe, output: str, finished: Queue) -> None:
    name = config["model"]
    mix = corpus.training_mix(panels.values(), windows=recipe.steps * recipe.batch_size)

    def report(stage: str, step: int, loss: float) -> None:
        tune.report({"stage": stage, "step": step, "loss": loss})

    pretrain(name, mix, f"{output}/{name}", recipe, sources=list(panels), report=report)
    # A local folder is on this trial's node, which may not be the driver's.
    finished.put((name, {file: Folder(f"{output}/{name}").read(file) for file in FILES}))


def save(files: dict[str, bytes], location: str) -> str:
    """Write a model here, or beside here if another model is in the way."""
    folder = Folder(location)
    if any(folder.read(file) != files[file] for file in files.keys() & folder.names()):
        return save(files, f"{location}-new")
    for file, content in files.items():
        folder.write(file, content)
    return location


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("panels", type=Path)
    parser.add_argument("--models", nargs="+", choices=TINY_MODELS, default=TINY_MODELS[:6])
    parser.add_argument("--steps", type=int, default=13_000)
    parser.add_argument("--batch-size", type=int, default=48)
    parser.add_argument("--learning-rate", type=float, default=0.004)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", default="weights", help="a folder or URI")
    options = parser.parse_args()

    if options.panels.is_dir():
        panels = corpus.training_panels(options.panels)
    else:
        panels = {options.panels.name: raytai.read(options.panels)}
    recipe = Recipe(options.steps, options.batch_size, options.learning_rate, seed=options.seed)
    output = options.output if "://" in options.output else Folder(options.output).path

    ensure_ray()
    finished = Queue(actor_options={"num_cpus": 0})
    trainable = tune.with_parameters(
        trial, panels=panels, recipe=recipe, output=output, finished=finished
    )
    try:
        with tempfile.TemporaryDirectory() as logs:
            raytai.tune.run(
                trainable,
                config={"model": tune.grid_search(list(dict.fromkeys(options.models)))},
                resources_per_trial={"cpu": 1, "gpu": 0.5 * ("GPU" in ray.cluster_resources())},
                storage_path=logs,
                verbose=1,
            )
    finally:  # A failed trial must not cost the models that were finished.
        for name, files in finished.get_nowait_batch(finished.size()):
            print(f"Saved {save(files, f'{output}/{name}')}")


if __name__ == "__main__":
    main()
