"""A linear head on fixed features, trained to convergence under any method's loss."""

from collections import deque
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

# The bias is the weight of a constant input. At 1 that input would outweigh all features, which share a length of 1,
# and a few precise labels would decide for a leaf wherever the image lies.
BIAS_INPUT = 0.1
MAX_FULL_BATCH_CELLS = 2**26  # rows × outputs; beyond it, minibatches get there sooner
_CHUNK_CELLS = 2**18  # logits at a time, so that they stay in the processor's cache
_MIN_CHUNK_ROWS = 256
_MOST_EXACT = 64  # distinct weights of samples, each of which costs a call of the loss
_STEPS_PER_DOUBLING = 8
_EPOCHS, _MIN_STEPS, _BATCH = 3, 600, 512
_ENOUGH_STEPS = 1000  # beyond the first epoch
TOLERANCE = 3e-3  # L-BFGS stops once a window of iterations gains less than this share of the objective
MAX_ITERATIONS = 300
_MEMORY = 8
_WINDOW = 3
_MAX_BACKTRACKS = 20


@dataclass(frozen=True)
class Head:
    weight: Features  # dimensions × outputs
    bias: Features

    def logits(self, features: Features) -> Tensor:
        return torch.addmm(torch.from_numpy(self.bias), torch.from_numpy(features), torch.from_numpy(self.weight))


def fit_head(
    method: Method,
    features: Features,
    targets: NDArray[Any],
    *,
    penalty: float,
    sample_weights: NDArray[np.float64] | None = None,
    parameters: Sequence[Tensor] = (),
) -> Head:
    """Minimises the summed loss plus penalty / 2 times the squared weights, starting from zero.

    `features` come from a `Projection`: penalties assume its scale, and the speed its uncorrelated columns.

    A method that revises `targets` does so in place. `parameters` are the loss's own, and are trained too, without a
    penalty. Either takes SGD, since L-BFGS needs an objective that holds still.
    """
    weights = torch.zeros(features.shape[1] + 1, method.num_outputs)
    if len(features):
        problem = _Problem(method, features, targets, penalty, sample_weights)
        if len(features) * method.num_outputs > MAX_FULL_BATCH_CELLS or method.revises_targets or parameters:
            weights = problem.scale * problem.solve_in_batches(parameters)
        else:
            weights = problem.scale * minimise(problem.evaluate, torch.zeros_like(weights), TOLERANCE)
    return Head(weights[:-1].numpy(), BIAS_INPUT * weights[-1].numpy())


def fit_probe(method: Method, features: Tensor, targets: NDArray[Any]) -> tuple[Tensor, Tensor]:
    """The weight and bias of an output layer to start from (Kumar et al. 2022), under the method's loss and penalty.

    `fit_head` expects uncorrelated columns and rows of about unit length. Unlike a `Projection`, the map that
    makes them here is affine, so it folds into the layer. A method that revises `targets` does so in place.
    """
    mean = features.mean(dim=0)
    centred = features - mean
    basis = torch.linalg.eigh(centred.T @ centred).eigenvectors / centred.norm(dim=1).mean().clamp(min=1e-12)
    head = fit_head(method, (centred @ basis).numpy(), targets, penalty=method.penalty)
    weight = (basis @ torch.from_numpy(head.weight)).T
    return weight, torch.from_numpy(head.bias) - weight @ mean


class _Problem:
    """The objective per sample, in coordinates in which its curvature is about even."""

    def __init__(
        self, method: Method, features: Features, targets: NDArray[Any], penalty: float, weights: NDArray[Any] | None
    ):
        self.method, self.decay = method, penalty / len(features)
        self.inputs = torch.from_numpy(np.pad(features, ((0, 0), (0, 1)), constant_values=BIAS_INPUT))
        self.targets = torch.as_tensor(targets)
        self.sample_weights = None if weights is None or (weights == 1).all() else _few_distinct(weights)
        outputs = method.num_outputs
        chunk = max(_MIN_CHUNK_ROWS, _CHUNK_CELLS // outputs)
        self.chunks = [slice(start, start + chunk) for start in range(0, len(features), chunk)]

        # Squared gradients at the start tell how much each output is trained: a root much, a rare leaf little.
        usage = torch.zeros(outputs)
        for rows in self.chunks:
            usage += self._loss_and_slope(torch.zeros(len(self.inputs[rows]), outputs), rows)[1].square().sum(dim=0)
        energy = torch.linalg.vector_norm(self.inputs, dim=0).square() / len(features)
        self.scale = (0.1 * torch.outer(energy, usage / len(features)) + self.decay).rsqrt()

    def _summed_loss(self, logits: Tensor, rows: slice | Tensor) -> Tensor:
        """A method gives only the mean over a batch, so it is called once for each distinct weight."""
        loss, targets = self.method.loss, self.targets[rows]
        if self.sample_weights is None:
            return loss(logits, targets) * len(logits)
        weights, order = self.sample_weights[rows].sort(stable=True)
        distinct, counts = (own.tolist() for own in weights.unique_consecutive(return_counts=True))
        groups = zip(distinct, logits[order].split(counts), targets[order].split(counts), strict=True)
        return torch.stack([weight * len(x) * loss(x, y) for weight, x, y in groups]).sum()

    def _loss_and_slope(self, logits: Tensor, rows: slice | Tensor) -> tuple[float, Tensor]:
        with torch.enable_grad():
            total = self._summed_loss(logits.requires_grad_(), rows)
            total.backward()  # which also adds to the gradients of the loss's own parameters
        return total.item(), cast(Tensor, logits.grad)

    def evaluate(self, position: Tensor, batches: Sequence[Tensor] = ()) -> tuple[float, Tensor]:
        """The objective and its gradient, on all rows or as estimated on these."""
        weights = position * self.scale
        total, count, gradient = 0.0, 0, torch.zeros_like(weights)
        for rows in batches or self.chunks:
            inputs = self.inputs[rows]
            value, slope = self._loss_and_slope(inputs @ weights, rows)
            gradient.addmm_(inputs.T, slope)
            total, count = total + value, count + len(inputs)
        objective = total / count + self.decay / 2 * weights.square().sum().item()
        return objective, gradient.div_(count).add_(weights, alpha=self.decay).mul_(self.scale)

    def solve_in_batches(self, parameters: Sequence[Tensor]) -> Tensor:
        count = len(self.inputs)
        generator = torch.Generator().manual_seed(0)
        epochs = max(_EPOCHS, ceil(_MIN_STEPS * _BATCH / count))
        batches = [rows for _ in range(epochs) for rows in torch.randperm(count, generator=generator).split(_BATCH)]
        batches = batches[: max(_ENOUGH_STEPS, len(batches) // epochs)]
        position = torch.zeros_like(self.scale)
        optimiser = torch.optim.SGD([position, *parameters], lr=0.02, momentum=0.9)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, len(batches))
        for rows in progress(batches, "Training the head", leave=False):
            optimiser.zero_grad()
            position.grad = self.evaluate(position, [rows])[1]
            for gradient in (own.grad for own in parameters if own.grad is not None):
                gradient /= len(rows)  # from the batch's sum to its mean
            if self.method.revises_targets:
                with torch.no_grad():
                    logits = self.inputs[rows] @ (position * self.scale)
                    self.targets[rows] = self.method.next_targets(logits, self.targets[rows])
            optimiser.step()
            schedule.step()
        return position


def _few_distinct(weights: NDArray[np.float64]) -> Tensor:
    """The weights of the samples. Of many distinct ones, those within 9% share their mean."""
    is_exact = len(np.unique(weights)) <= _MOST_EXACT
    keys = weights if is_exact else np.round(np.log2(weights) * _STEPS_PER_DOUBLING)
    groups = np.unique(keys, return_inverse=True)[1]
    return torch.from_numpy(np.bincount(groups, weights) / np.bincount(groups))[groups]


def minimise(objective: Callable[[Tensor], tuple[float, Tensor]], start: Tensor, tolerance: float) -> Tensor:
    """L-BFGS, on an objective that gives its value and its gradient.

    Written out, as benchmarks/libraries.py bears out: creating torch.optim's loads torch's compiler, which costs each
    job nearly a second import of torch, and SciPy's takes half as long again for a head.
    """
    position = start
    value, gradient = objective(position)
    values = [value]
    memory: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=_MEMORY)
    for _ in progress(range(MAX_ITERATIONS), "Training the head", total=float("inf"), leave=False):
        direction = _newton_direction(gradient, memory)
        slope, length = _dot(gradient, direction), 1.0
        for _ in range(_MAX_BACKTRACKS):
            moved = torch.add(position, direction, alpha=length)
            new_value, new_gradient = objective(moved)
            if new_value < value + 1e-4 * length * slope:
                break
            length *= 0.3
        else:
            break  # no descent is left within rounding
        step, change = moved - position, new_gradient - gradient
        if (curvature := _dot(step, change)) > 0:  # losses over a label's leaves are not convex
            memory.append((step, change, curvature))
        position, value, gradient = moved, new_value, new_gradient
        values.append(value)
        if len(values) > _WINDOW and values[-1 - _WINDOW] - value <= tolerance * abs(value):
            break
    return position


def _newton_direction(gradient: Tensor, memory: deque[tuple[Tensor, Tensor, float]]) -> Tensor:
    """The two-loop recursion."""
    direction = -gradient
    if not memory:
        return direction / max(1.0, _dot(gradient, gradient) ** 0.5)
    weights = []
    for step, change, curvature in reversed(memory):
        weights.append(_dot(step, direction) / curvature)
        direction.sub_(change, alpha=weights[-1])
    _, change, curvature = memory[-1]
    direction *= curvature / _dot(change, change)
    for (step, change, curvature), weight in zip(memory, reversed(weights), strict=True):
        direction.add_(step, alpha=weight - _dot(change, direction) / curvature)
    return direction


def _dot(first: Tensor, second: Tensor) -> float:
    return torch.dot(first.view(-1), second.view(-1)).item()
