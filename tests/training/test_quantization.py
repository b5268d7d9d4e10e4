import pytest
import torch
from torch import nn

from everylabel.features.devices import has_fast_integers
from everylabel.features.quantization import IntegerLinear

pytestmark = pytest.mark.skipif(not has_fast_integers(), reason="needs an x86 processor with AVX2")


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def relative_errors(layer, inputs):
    exact = layer(inputs)
    return (IntegerLinear(layer)(inputs) - exact).norm(dim=-1) / exact.norm(dim=-1)


@pytest.mark.parametrize("has_bias", [True, False])
def test_faint_and_strong_tokens_are_equally_exact(has_bias):
    inputs = torch.randn(2, 5, 96) * torch.logspace(-4, 4, 5)[:, None]
    assert relative_errors(nn.Linear(96, 64, bias=has_bias), inputs).max() < 0.03


def test_the_largest_inputs_and_weights_do_not_overflow():
    layer = nn.Linear(64, 8, bias=False)
    all_equal_once_rotated = IntegerLinear(layer).rotation.sum(dim=1).repeat(2)
    layer.weight.copy_(all_equal_once_rotated)
    assert relative_errors(layer, torch.stack([all_equal_once_rotated, -all_equal_once_rotated])).max() < 1e-4


def test_an_image_does_not_depend_on_its_batch():
    layer, images = IntegerLinear(nn.Linear(64, 32)), torch.randn(3, 7, 64)
    images[1] *= 100
    images[2] = 0
    together = layer(images)
    assert torch.allclose(together[:1], layer(images[:1]), atol=1e-6)
    assert torch.allclose(together[2], layer.bias)
