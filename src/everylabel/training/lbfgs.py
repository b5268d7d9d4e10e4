"""L-BFGS.

Written out, as benchmarks/libraries.py bears out: creating torch.optim's loads torch's compiler, which costs each job
nearly a second import of torch, and SciPy's takes half as long again for a head.
"""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

from everylabel.common.messages import progress

MAX_ITERATIONS = 300
_MEMORY = 8
_WINDOW = 3  # iterations over which the gain is judged
_MAX_BACKTRACKS = 20


def minimise(objective: Callable[[Tensor], tuple[float, Tensor]], start: Tensor, tolerance: float) -> Tensor:
    """The minimum of a value with its gradient. It stops once a few iterations gain under this share of the value."""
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
