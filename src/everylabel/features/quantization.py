"""Runs a network's linear layers in 8-bit integers, which an x86 processor multiplies about twice as fast as floats.

It needs no calibration images, and an image's result does not depend on the others in its batch.
"""

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

# Without VNNI, a processor adds two products in 16 bits. Weights of 7 bits keep that sum from overflowing.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT = 127
_ZERO_POINT = 128  # the unsigned byte that stands for an input of zero
_ROTATED_CHANNELS = 32  # larger groups were slower and no more exact


def quantize(network: nn.Module) -> None:
    """Replaces the linear layers in place. The network can then only be evaluated, and only on the CPU."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear and layer.in_features % _ROTATED_CHANNELS == 0:
                setattr(parent, name, IntegerLinear(layer))


class IntegerLinear(nn.Module):
    """A linear layer with one scale for each output channel of its weights, and one for each token of its input.

    A few channels of a transformer are far larger than the rest, and would leave those only a few integers. Rotating
    the inputs and the weights alike spreads such channels out and keeps the product (QuaRot, Ashkboos et al. 2024).
    """

    def __init__(self, layer: nn.Linear):
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias  # some networks read these instead of calling the layer
        signs = np.random.default_rng(0).choice([-1, 1], (_ROTATED_CHANNELS, 1))
        self.rotation = torch.from_numpy(signs * hadamard(_ROTATED_CHANNELS) / _ROTATED_CHANNELS**0.5).float()
        rotated = self._rotate(layer.weight.detach())
        steps = _step_sizes(rotated, _LARGEST_WEIGHT)
        self.packed_weights = torch.ops.onednn.qlinear_prepack((rotated / steps).round().to(torch.int8), None)
        self.weight_steps = steps.flatten()
        self.weight_zero_points = torch.zeros(layer.out_features, dtype=torch.int64)

    def _rotate(self, rows: Tensor) -> Tensor:
        return (rows.reshape(-1, _ROTATED_CHANNELS) @ self.rotation).view(rows.shape)

    def forward(self, inputs: Tensor) -> Tensor:
        tokens = self._rotate(inputs.reshape(-1, inputs.shape[-1]))
        steps = _step_sizes(tokens, _LARGEST_INPUT)
        shifted = tokens.mul_(1 / steps).add_(_ZERO_POINT + 0.5)  # the half makes the conversion round
        integers = shifted.to(torch.int16).to(torch.uint8)  # three times as fast as in one step
        products = self._multiply(integers)
        outputs = products.mul_(steps) if self.bias is None else torch.addcmul(self.bias, products, steps, out=products)
        return outputs.view(*inputs.shape[:-1], -1)

    def _multiply(self, integers: Tensor) -> Tensor:
        inputs = (integers, 1.0, _ZERO_POINT)
        weights = (self.packed_weights, self.weight_steps, self.weight_zero_points)
        bias, float_output = None, (1.0, 0, torch.float32)
        no_activation: tuple[str, list[float], str] = ("none", [], "")
        return torch.ops.onednn.qlinear_pointwise(*inputs, *weights, bias, *float_output, *no_activation)


def _step_sizes(rows: Tensor, largest_integer: int) -> Tensor:
    """For each row, the value of one integer step at which the row's largest entry just fits."""
    largest = torch.maximum(rows.amax(dim=1, keepdim=True), -rows.amin(dim=1, keepdim=True))
    return largest.clamp_min(1e-12) / largest_integer
