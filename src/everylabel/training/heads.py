"""A linear head on fixed features, trained to convergence under any loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from everylabel.common.messages import progress
from everylabel.features.projection import Features
from everylabel.methods.base import Method
from everylabel.training.lbfgs import minimise

Loss = Callable[[Tensor, Tensor], Tensor]
NextTargets = Callable[[Tensor, Tensor], Tensor]

# The bias is the weight of a constant input. At 1 that input would outweigh all features, which share a length of 1,
# and a few precise labels would decide for a leaf wherever the image lies.
BIAS_INPUT = 0.1
TOLERANCE = 3e-3  # L-BFGS stops once three iterations gain less than this share of the objective
MAX_FULL_BATCH_CELLS = 2**26  # rows × outputs; beyond it, minibatches get there sooner
_CHUNK_CELLS = 2**18  # logits at a time, so that they stay in the processor's cache
_MIN_CHUNK_ROWS = 256
_EPOCHS, _MIN_STEPS, _BATCH = 3, 600, 512
_ENOUGH_STEPS = 1000  # beyond the first epoch


@dataclass(frozen=True)
class Head:
    weight: Features  # dimensions × outputs
    bias: Features

    def logits(self, features: Features) -> Tensor:
        return torch.addmm(torch.from_numpy(self.bias), torch.from_numpy(features), torch.from_numpy(self.weight))


def fit_head(
    loss: Loss,
    features: Features,
    targets: NDArray[Any],
    num_outputs: int,
    *,
    penalty: float,
    next_targets: NextTargets | None = None,
    parameters: Sequence[Tensor] = (),
) -> Head:
    """Minimise the summed loss plus penalty / 2 times the squared weights, starting from zero.

    `loss` gives the mean over a batch. `features` come from a `Projection`: penalties assume its scale, and the
    speed its uncorrelated columns.

    `next_targets` revises a batch's rows of `targets`, in place, after each step. `parameters` are the loss's own, and
    are trained too, without a penalty. Either takes SGD, since L-BFGS needs an objective that holds still.
    """
    weights = torch.zeros(features.shape[1] + 1, num_outputs)
    if len(features):
        problem = _Problem(loss, features, targets, num_outputs, penalty)
        is_small = len(features) * num_outputs <= MAX_FULL_BATCH_CELLS
        if is_small and not (next_targets or parameters):
            weights = problem.scale * _solve_in_full(problem)
        else:
            weights = problem.scale * _solve_in_batches(problem, next_targets, parameters)
    return Head(weights[:-1].numpy(), BIAS_INPUT * weights[-1].numpy())


class _Problem:
    """The objective per sample, in coordinates in which its curvature is about even."""

    def __init__(self, loss: Loss, features: Features, targets: NDArray[Any], num_outputs: int, penalty: float):
        self.loss, self.decay = loss, penalty / len(features)
        self.inputs = torch.from_numpy(np.pad(features, ((0, 0), (0, 1)), constant_values=BIAS_INPUT))
        self.targets = torch.as_tensor(targets)
        chunk = max(_MIN_CHUNK_ROWS, _CHUNK_CELLS // num_outputs)
        self.chunks = [slice(start, start + chunk) for start in range(0, len(features), chunk)]

        # Squared gradients at the start tell how much each output is trained: a root much, a rare leaf little.
        usage = torch.zeros(num_outputs)
        for rows in self.chunks:
            usage += self._loss_and_slope(torch.zeros(len(self.inputs[rows]), num_outputs), rows)[1].square().sum(dim=0)
        energy = torch.linalg.vector_norm(self.inputs, dim=0).square() / len(features)
        self.scale = (0.1 * torch.outer(energy, usage / len(features)) + self.decay).rsqrt()

    def _loss_and_slope(self, logits: Tensor, rows: slice | Tensor) -> tuple[float, Tensor]:
        with torch.enable_grad():
            total = self.loss(logits.requires_grad_(), self.targets[rows]) * len(logits)
            total.backward()  # which also adds to the gradients of the loss's own parameters
        return total.item(), cast(Tensor, logits.grad)

    def evaluate(self, position: Tensor, batches: list[slice] | list[Tensor]) -> tuple[float, Tensor]:
        """The objective and its gradient, as estimated on these rows."""
        weights = position * self.scale
        total, count, gradient = 0.0, 0, torch.zeros_like(weights)
        for rows in batches:
            inputs = self.inputs[rows]
            value, slope = self._loss_and_slope(inputs @ weights, rows)
            gradient.addmm_(inputs.T, slope)
            total, count = total + value, count + len(inputs)
        objective = total / count + self.decay / 2 * weights.square().sum().item()
        return objective, gradient.div_(count).add_(weights, alpha=self.decay).mul_(self.scale)


def _solve_in_full(problem: _Problem) -> Tensor:
    return minimise(
        lambda position: problem.evaluate(position, problem.chunks), torch.zeros_like(problem.scale), TOLERANCE
    )


def _solve_in_batches(problem: _Problem, next_targets: NextTargets | None, parameters: Sequence[Tensor]) -> Tensor:
    count = len(problem.inputs)
    generator = torch.Generator().manual_seed(0)
    epochs = max(_EPOCHS, ceil(_MIN_STEPS * _BATCH / count))
    batches = [rows for _ in range(epochs) for rows in torch.randperm(count, generator=generator).split(_BATCH)]
    batches = batches[: max(_ENOUGH_STEPS, len(batches) // epochs)]
    position = torch.zeros_like(problem.scale)
    optimiser = torch.optim.SGD([position, *parameters], lr=0.02, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, len(batches))
    for rows in progress(batches, "Training the head", leave=False):
        optimiser.zero_grad()
        position.grad = problem.evaluate(position, [rows])[1]
        for gradient in (own.grad for own in parameters if own.grad is not None):
            gradient /= len(rows)  # from the batch's sum to its mean
        if next_targets:
            with torch.no_grad():
                logits = problem.inputs[rows] @ (position * problem.scale)
                problem.targets[rows] = next_targets(logits, problem.targets[rows])
        optimiser.step()
        schedule.step()
    return position


def fit_probe(method: Method, features: Tensor, targets: NDArray[Any]) -> tuple[Tensor, Tensor]:
    """The weight and bias of an output layer to start from (Kumar et al. 2022), under the method's loss and penalty.

    `fit_head` expects uncorrelated columns and rows of about unit length. Unlike a `Projection`, the map that
    makes them here is affine, so it folds into the layer. A method that revises `targets` does so in place.
    """
    mean = features.mean(dim=0)
    centred = features - mean
    basis = torch.linalg.eigh(centred.T @ centred).eigenvectors / centred.norm(dim=1).mean().clamp(min=1e-12)
    head = fit_head(
        method.loss,
        (centred @ basis).numpy(),
        targets,
        method.num_outputs,
        penalty=method.penalty,
        next_targets=method.next_targets if method.revises_targets else None,
    )
    weight = (basis @ torch.from_numpy(head.weight)).T
    return weight, torch.from_numpy(head.bias) - weight @ mean
