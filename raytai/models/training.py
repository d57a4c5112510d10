"""The training loop of every network here: AdamW with a warm-up and a cosine decay."""

import json
import logging
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

import safetensors.torch
import torch
from torch import Tensor, nn

from raytai.data.metrics import QUANTILES
from raytai.errors import ModelError, StorageError
from raytai.progress import progress_bar
from raytai.storage import Folder

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_REPORTS = 20  # Times in a run that the loss is reported and a checkpoint is written.
_EAGER_STEPS = 3  # Before a CUDA graph is captured, the optimiser and libraries must have run.


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults are those of Quan et al., filled in where they are silent."""

    steps: int
    batch_size: int = 256
    learning_rate: float = 1e-3
    warmup: float = 0.05
    weight_decay: float = 1e-4
    seed: int = 0

    def rate(self, step: int) -> float:
        """The learning rate of a step, counted from 0."""
        rising = math.ceil(self.warmup * self.steps)
        if step < rising:
            return self.learning_rate * (step + 1) / rising
        done = (step - rising) / (self.steps - rising)
        return self.learning_rate * (1 + math.cos(math.pi * done)) / 2


@dataclass(frozen=True)
class Checkpoint:
    """A file that holds a run's weights, optimiser and step.

    Attributes:
        folder: Where it is kept.
        made_from: Names the network and data, so that no other run resumes from it.
        name: The file's name.
    """

    folder: Folder
    made_from: str
    name: str = "training.checkpoint"

    def save(
        self, network: nn.Module, optimizer: torch.optim.Optimizer, recipe: Recipe, step: int
    ) -> None:
        tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in state.items()}
        tensors["step"], tensors["run"] = torch.tensor(step), self._identity(recipe)
        copies = {name: value.cpu().contiguous().clone() for name, value in tensors.items()}
        self.folder.write(self.name, safetensors.torch.save(copies))

    def restore(self, network: nn.Module, optimizer: torch.optim.Optimizer, recipe: Recipe) -> int:
        """Load the file if there is one, and return the steps already taken."""
        if self.name not in self.folder.names():
            return 0
        try:
            tensors = safetensors.torch.load(self.folder.read(self.name))
        except safetensors.SafetensorError:
            tensors = {}
        if "run" not in tensors or not torch.equal(tensors.pop("run"), self._identity(recipe)):
            raise StorageError(
                f"{self.folder.location}/{self.name} is damaged, or is from a run with another "
                "model, data or recipe. Repeat its options, use another folder, or delete it."
            )
        step = int(tensors.pop("step"))
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            owner, _, name = key.partition("/")
            groups.setdefault(owner, {})[name] = value
        network.load_state_dict(groups.pop("network"))
        state = {int(index): values for index, values in groups.items()}
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
        return step

    def _identity(self, recipe: Recipe) -> Tensor:
        run = {"format_version": FORMAT_VERSION, "made_from": self.made_from, **asdict(recipe)}
        return torch.tensor(list(json.dumps(run).encode()), dtype=torch.uint8)


def seeded[Built: nn.Module](build: Callable[[], Built], seed: int) -> Built:
    """Build a network with seeded weights, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()


def masked_mean(losses: Tensor, future: Tensor) -> Tensor:
    """The mean of `losses` where `future` is observed. Compute them from `future.nan_to_num()`."""
    observed = ~future.isnan()
    return (losses * observed).sum() / observed.sum().clamp(min=1)


def pinball(forecasts: Tensor, future: Tensor) -> Tensor:
    """Each step's quantile loss: (..., 9) and (...) to (...). A missing value counts as 0."""
    count = len(QUANTILES)
    levels = torch.arange(1, count + 1, device=future.device) / (count + 1)
    misses = future.nan_to_num()[..., None] - forecasts
    return 2 * (misses * (levels - (misses < 0).float())).mean(-1)


def train(
    network: nn.Module,
    objective: Callable[[int], Tensor],
    recipe: Recipe,
    *,
    checkpoint: Checkpoint | None = None,
    report: Callable[[int, float], None] | None = None,
    progress: str | None = None,
    cuda_graph: bool = False,
) -> None:
    """Train a network in place, on the device that it is on, and leave it in evaluation mode.

    Each step has its own seed, so on a CPU a resumed run ends with the very weights of an
    unbroken one. The caller's random state is left as it was.

    Args:
        network: What is trained.
        objective: Takes the batch size, draws a batch and returns its loss.
        recipe: Steps, rates and seed.
        checkpoint: Written twenty times in a run, and resumed from if it exists.
        report: Called as often, with the steps taken and the mean loss since the last call.
        progress: The label of a progress bar; None shows none.
        cuda_graph: On a GPU, replay each step as one graph, which spares small networks their
            kernel launches. The objective must then have fixed shapes and never read the device.
    """
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    device = weights[0].device
    on_gpu = device.type == "cuda"
    rate = torch.tensor(0.0, device=device)
    optimizer = torch.optim.AdamW(
        weights, weight_decay=recipe.weight_decay, betas=(0.9, 0.98), fused=True, capturable=on_gpu
    )
    first = checkpoint.restore(network, optimizer, recipe) if checkpoint else 0
    optimizer.param_groups[0]["lr"] = rate
    losses = torch.zeros(2, device=device)  # The sum and count of finite losses since a report.

    def take_step() -> None:
        optimizer.zero_grad()
        loss = objective(recipe.batch_size)
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        for weight in weights:  # One overflowing batch must not ruin a long run.
            if weight.grad is not None:
                weight.grad.nan_to_num_(0.0, 0.0, 0.0)
        optimizer.step()
        losses.add_(torch.stack([loss.detach().nan_to_num(0.0, 0.0, 0.0), loss.isfinite()]))

    advance_weights = _Graphed(take_step) if cuda_graph and on_gpu else take_step
    generator = torch.cuda.default_generators[device.index] if on_gpu else torch.default_generator
    network.train()
    with (
        torch.random.fork_rng(devices=[device] if on_gpu else []),
        torch.inference_mode(False),
        torch.enable_grad(),
        progress_bar(progress or "", recipe.steps, show=progress is not None) as advance,
    ):
        advance(first)
        for step in range(first + 1, recipe.steps + 1):
            generator.manual_seed((recipe.seed * 10_000_019 + step) % 2**32)
            rate.fill_(recipe.rate(step - 1))
            advance_weights()
            advance(1)
            if step % math.ceil(recipe.steps / _REPORTS) == 0 or step == recipe.steps:
                loss = _mean_and_reset(losses, step)
                logger.info("Step %d of %d: loss %.4f", step, recipe.steps, loss)
                if checkpoint:
                    checkpoint.save(network, optimizer, recipe, step)
                if report:
                    report(step, loss)
    optimizer.zero_grad()
    network.eval()


def _mean_and_reset(losses: Tensor, step: int) -> float:
    total, count = losses.tolist()
    losses.zero_()
    if not count:
        raise ModelError(f"Training diverged by step {step}; use a lower learning rate.")
    return total / count


class _Graphed:
    """Runs a step as it is a few times, then captures it as a CUDA graph and replays that."""

    def __init__(self, step: Callable[[], None]) -> None:
        self.step, self.calls = step, 0
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self) -> None:
        self.calls += 1
        if self.calls <= _EAGER_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step()
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.calls == _EAGER_STEPS + 1:
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.step()
        self.graph.replay()
