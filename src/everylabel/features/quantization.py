"""Runs the blocks of a vision transformer in ONNX Runtime, which multiplies their matrices in 8-bit integers.

Weights have a scale for each output channel. Inputs are scaled as they come, so no calibration images are needed.
"""

import os
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before the import, or ONNX Runtime reports its use to Microsoft

import onnx
import onnxruntime
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

onnxruntime.disable_telemetry_events()  # for builds that heed no such variable, as some for Windows

# Without VNNI, a processor adds two products in 16 bits. Weights of 7 bits keep that sum from overflowing.
_LARGEST_WEIGHT = 63
# timm's `Block`, for one image, so that the scales of its inputs depend on no other. The first `kept` tokens come out.
_BLOCK = """
<ir_version: 9, opset_import: ["": 20, "com.microsoft": 1]>
block (float[1, count, width] tokens) => (float[1, kept_count, width] result)
<int64[1] start = {{0}}, int64[1] kept = {{{kept}}}, int64[1] token_axis = {{1}}, int64[1] channel_axis = {{2}},
 float one = {{1}}>
{{
    normed = LayerNormalization <epsilon = {epsilon:e}> (tokens, norm1_weight, norm1_bias)
    qkv = com.microsoft.DynamicQuantizeMatMul (normed, qkv_weight, qkv_scale, "", qkv_bias)
    queries, keys, values = Split <axis = 2, num_outputs = 3> (qkv)
    kept_tokens = Slice (tokens, start, kept, token_axis)
    kept_queries = Slice (queries, start, kept, token_axis)
    attended = com.microsoft.MultiHeadAttention <num_heads = {heads}> (kept_queries, keys, values)
    of_attention = com.microsoft.DynamicQuantizeMatMul (attended, proj_weight, proj_scale, "", proj_bias)
    halfway = Add (kept_tokens, of_attention)

    normed_again = LayerNormalization <epsilon = {epsilon:e}> (halfway, norm2_weight, norm2_bias)
    hidden = com.microsoft.DynamicQuantizeMatMul (normed_again, fc1_weight, fc1_scale, "", fc1_bias)
    activated = Gelu (hidden)
    # A few tokens are far larger here than the rest, and would leave those no integers. So each is scaled by its peak.
    highest = ReduceMax (activated, channel_axis)
    peaks = Max (highest, one)
    evened = Div (activated, peaks)
    evened_products = com.microsoft.DynamicQuantizeMatMul (evened, fc2_weight, fc2_scale)
    products = Mul (evened_products, peaks)
    of_mlp = Add (products, fc2_bias)
    result = Add (halfway, of_mlp)
}}
"""
_ALL_TOKENS = 2**62


def quantize(network: nn.Module, class_token_block: int | None = None) -> None:
    """Replaces the blocks of the timm transformer in `network`, which then takes one image at a time, on the CPU.

    Of the block `class_token_block` (from 1), only the class token is computed.
    """
    (transformer,) = (part for part in network.modules() if isinstance(part, VisionTransformer))
    for number, block in enumerate(transformer.blocks, start=1):
        transformer.blocks[number - 1] = IntegerBlock(block, 1 if number == class_token_block else _ALL_TOKENS)


class IntegerBlock(nn.Module):
    def __init__(self, block: Any, kept: int):
        super().__init__()
        model = onnx.parser.parse_model(_BLOCK.format(kept=kept, epsilon=block.norm1.eps, heads=block.attn.num_heads))
        tensors = {
            **_norm("norm1", block.norm1),
            **_linear("qkv", block.attn.qkv),
            **_linear("proj", block.attn.proj, block.ls1),
            **_norm("norm2", block.norm2),
            **_linear("fc1", block.mlp.fc1),
            **_linear("fc2", block.mlp.fc2, block.ls2),
        }
        for name, tensor in tensors.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(tensor.detach().numpy(), name))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # each core gets images of its own
        options.enable_cpu_mem_arena = False  # or each block would hold on to its own working memory
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.from_numpy(self.session.run(None, {"tokens": tokens.numpy()})[0])


def _norm(name: str, layer: nn.Module) -> dict[str, Tensor]:
    return {f"{name}_{part}": tensor for part, tensor in layer.named_parameters()}


def _linear(name: str, layer: nn.Linear, layer_scale: nn.Module | None = None) -> dict[str, Tensor]:
    """A layer's weights as integers, with their scales. Those take up the factors of a `LayerScale` that follows."""
    factors = getattr(layer_scale, "gamma", 1)
    scales = layer.weight.abs().amax(dim=1).clamp_min(1e-12) / _LARGEST_WEIGHT
    integers = (layer.weight.T / scales).round().to(torch.int8)
    return {f"{name}_weight": integers, f"{name}_scale": scales * factors, f"{name}_bias": layer.bias * factors}
