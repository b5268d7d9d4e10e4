"""Runs DINOv2-S at 224 px through each runtime that everylabel might use, on one thread.

ONNX Runtime and OpenVINO are no dependencies of everylabel. To include them: pip install onnx onnxruntime openvino
"""

import copy
import os
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from photographs import write_photographs
from timing import Row, duration, medians, print_table

from everylabel.features.backbones import Backbone, download_weights
from everylabel.features.bfloat16 import pack_linear_layers
from everylabel.features.devices import autocast, has_fast_integers, has_reduced_precision
from everylabel.features.pipeline import ImageBatches, InOrder
from everylabel.features.quantization import quantize
from everylabel.features.settings import PHOTOGRAPH_BACKBONE

# Both packages report to their makers by default, OpenVINO as soon as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

CPU = torch.device("cpu")
BATCH = 4
Candidates = Iterator[tuple[str, Callable[[], np.ndarray]]]


def in_torch(backbone: Backbone, images: torch.Tensor) -> Candidates:
    def run(network: Backbone, is_reduced: bool = False) -> np.ndarray:
        with torch.inference_mode(), autocast(CPU, is_reduced):
            return network(images).float().numpy()

    yield "torch, float32", lambda: run(backbone)
    if has_reduced_precision(CPU):
        yield "torch, bfloat16 by autocast", lambda: run(backbone, is_reduced=True)
        pack_linear_layers(packed := copy.deepcopy(backbone))
        yield "torch, bfloat16 with packed weights (everylabel)", lambda: run(packed, is_reduced=True)
    if has_fast_integers():
        quantize(in_integers := copy.deepcopy(backbone))
        yield "torch, int8 (everylabel without bfloat16)", lambda: run(in_integers)


def exported(backbone: Backbone, images: torch.Tensor, folder: Path) -> dict[str, Path]:
    """ONNX files by their precision. As in everylabel, weights have 7 bits and activations need no calibration."""
    from onnxruntime.quantization import quantize_dynamic

    files = {precision: folder / f"{precision}.onnx" for precision in ("float32", "int8")}
    torch.onnx.export(backbone, (images,), files["float32"], input_names=["images"], dynamo=False)
    quantize_dynamic(files["float32"], files["int8"], ["MatMul"], per_channel=True, reduce_range=True)
    return files


def in_onnx_runtime(files: dict[str, Path], images: np.ndarray) -> Candidates:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for precision, file in files.items():
        session = onnxruntime.InferenceSession(file, options)
        yield f"ONNX Runtime, {precision}", lambda session=session: session.run(None, {"images": images})[0]


def in_openvino(files: dict[str, Path], images: np.ndarray) -> Candidates:
    import openvino

    variants = {precision: (file, "f32") for precision, file in files.items()}
    if has_reduced_precision(CPU):
        variants["bfloat16"] = (files["float32"], "bf16")
    for precision, (file, hint) in variants.items():
        options = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": hint}
        model = openvino.Core().compile_model(file, "CPU", options)
        yield f"OpenVINO, {precision}", lambda model=model: model(images)[0]


def rows(folder: Path) -> Iterator[Row]:
    backbone = Backbone(PHOTOGRAPH_BACKBONE, download_weights(PHOTOGRAPH_BACKBONE), 224).eval()
    paths = write_photographs(folder, BATCH, (500, 375))
    _, images = next(ImageBatches(paths, InOrder(BATCH, BATCH), (224, 224)).stream(CPU))
    candidates = dict(in_torch(backbone, images))
    if find_spec("onnx") and find_spec("onnxruntime"):
        files = exported(backbone, images, folder)
        candidates.update(in_onnx_runtime(files, images.numpy()))
        if find_spec("openvino"):
            candidates.update(in_openvino(files, images.numpy()))
    features = [run() for run in candidates.values()]
    seconds = medians(*candidates.values(), repeats=5, warm_up=False)
    for name, own, own_seconds in zip(candidates, features, seconds, strict=True):
        error = np.linalg.norm(own - features[0]) / np.linalg.norm(features[0])
        time = f"{duration(own_seconds / BATCH)} an image, {own_seconds / seconds[0]:.2f} of the time"
        yield Row(name, "torch, float32", f"{time}; features differ by {error:.1%}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    with TemporaryDirectory() as scratch:
        print_table("Runtimes (DINOv2-S at 224 px, generated JPEGs, one thread)", rows(Path(scratch)))
