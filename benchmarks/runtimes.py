"""The time and the accuracy of DINOv2-S at 224 px in each runtime, on one thread and on training images alone.

    EVERYLABEL_DATA=... python benchmarks/runtimes.py [--time-only]

With OpenVINO installed, it is timed too. The accuracy takes about 20 minutes.
"""

import sys
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.model_selection import StratifiedGroupKFold
from timing import medians

from everylabel import Hierarchy
from everylabel.common.archives import as_folder
from everylabel.features.backbones import Backbone
from everylabel.features.crops import Box
from everylabel.features.devices import autocast, has_reduced_precision
from everylabel.features.pipeline import ImageBatches, InOrder
from everylabel.features.projection import Projection
from everylabel.features.quantization import onnxruntime, quantize
from everylabel.features.settings import PHOTOGRAPH_BACKBONE, PHOTOGRAPH_RECIPE
from everylabel.features.weights import download_weights
from everylabel.methods import create_method
from everylabel.studies.datasets.locate import data_folder
from everylabel.training.frozen import train_frozen

sys.modules["openvino_telemetry"] = None  # or OpenVINO reports to its maker as soon as it is imported

CPU = torch.device("cpu")
SAMPLES = {  # of the training images
    "birds100": lambda sheet: sheet.groupby("label").sample(8, random_state=0),
    "plankton": lambda sheet: sheet.sample(1000, random_state=0),
    "camera-trap": lambda sheet: sheet,
    "missouri": lambda sheet: sheet,
}
FOLDS, DRAWS, CALIBRATION_IMAGES = 3, 6, 8  # the last per dataset
Runtime = Callable[[np.ndarray], np.ndarray]  # from uint8 images to features


class Sample(NamedTuple):
    tree: Hierarchy
    sheet: pd.DataFrame
    images: np.ndarray


def read_sample(name: str) -> Sample:
    """As `fit` frames them: padded, and cut to the largest box where there is one."""
    with as_folder(data_folder() / f"{name}.tar.gz") as folder:
        root, boxes = folder / name, {}
        sheet = SAMPLES[name](pd.read_csv(root / "labels.csv").query("split == 'train'"))
        if (root / "boxes.csv").exists():
            listed = pd.read_csv(root / "boxes.csv").eval("area = width * height").sort_values("area")
            boxes = {root / row.image: Box(row.x, row.y, row.width, row.height) for row in listed.itertuples()}
        paths, options = [root / image for image in sheet.image], {"interpolation": "bicubic", "framing": "pad"}
        _, images = ImageBatches(paths, InOrder(len(paths), len(paths)), (224, 224), boxes=boxes, **options)[0]
        return Sample(Hierarchy.read(root / "hierarchy.csv"), sheet, images.numpy())


def backbone() -> Backbone:
    return Backbone(PHOTOGRAPH_BACKBONE, download_weights(PHOTOGRAPH_BACKBONE), 224, PHOTOGRAPH_RECIPE).eval()


def in_batches(run: Runtime, size: int = 1) -> Runtime:
    return lambda images: np.concatenate([run(images[start : start + size]) for start in range(0, len(images), size)])


def in_torch(network: Backbone, *, is_reduced: bool = False) -> Runtime:
    def run(images: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), autocast(CPU, is_reduced):
            return network(torch.from_numpy(images)).float().numpy()

    return run


def exported(calibration: np.ndarray, folder: Path) -> tuple[Path, Path]:
    """ONNX files in float32 and in calibrated int8. As in everylabel, weights have 7 bits."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        batches = ({"images": image[None]} for image in calibration)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.batches, None)

    exact, calibrated = folder / "float32.onnx", folder / "int8.onnx"
    torch.onnx.export(backbone(), (torch.from_numpy(calibration[:1]),), exact, input_names=["images"], dynamo=False)
    options = {"per_channel": True, "reduce_range": True, "activation_type": quantization.QuantType.QUInt8}
    only_inputs = {"MatMulConstBOnly": True, "OpTypesToExcludeOutputQuantization": ["MatMul"]}
    quantization.quantize_static(
        exact, calibrated, Reader(), op_types_to_quantize=["MatMul"], extra_options=only_inputs, **options
    )
    return exact, calibrated


def in_onnx_runtime(file: Path) -> Runtime:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # That fusion would keep the integer products from being found.
    session = onnxruntime.InferenceSession(file, options, disabled_optimizers=["MatMulAddFusion"])
    return in_batches(lambda images: session.run(None, {"images": images})[0])


def in_openvino(file: Path, floats: str) -> Runtime:
    import openvino

    model = openvino.Core().compile_model(file, "CPU", {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": floats})
    return in_batches(lambda images: model(images)[0])


def runtimes(calibration: np.ndarray, folder: Path) -> dict[str, Runtime]:
    exact, calibrated = exported(calibration, folder)
    quantize(in_integers := backbone(), max(PHOTOGRAPH_RECIPE.blocks))
    found = {"torch, float32": in_batches(in_torch(backbone()), 4)}
    if has_bfloat16 := has_reduced_precision(CPU):
        found["torch, bfloat16"] = in_batches(in_torch(backbone(), is_reduced=True), 4)
    found["ONNX Runtime, int8 (everylabel)"] = in_batches(in_torch(in_integers))
    found["ONNX Runtime, calibrated int8"] = in_onnx_runtime(calibrated)
    if find_spec("openvino"):
        floats = "bf16" if has_bfloat16 else "f32"
        found[f"OpenVINO, {floats}"] = in_openvino(exact, floats)
        found[f"OpenVINO, calibrated int8 and {floats}"] = in_openvino(calibrated, floats)
    return found


def shares_right(sample: Sample, trained_on: np.ndarray, *tested_on: np.ndarray) -> np.ndarray:
    """For each of `tested_on` and each image, in what percentage of the draws of folds a `marginal` head is right."""
    labels, method = sample.tree.index(sample.sheet.label), create_method("marginal", sample.tree)
    project, right = Projection.fit(trained_on), np.zeros((len(tested_on), len(labels)))
    bursts = sample.sheet.get("sequence", sample.sheet.image)
    for seed in range(DRAWS):
        for train, held in StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels, bursts):
            head, _ = train_frozen(method, project(trained_on[train]), labels[train])
            for own, features in zip(right, tested_on, strict=True):
                own[held] += sample.tree.leaf_nodes[head.logits(project(features[held])).argmax(dim=1)] == labels[held]
    return 100 * right / DRAWS


def accuracy(sample: Sample, candidates: dict[str, Runtime]) -> pd.DataFrame:
    features = {name: run(sample.images) for name, run in candidates.items() if "OpenVINO" not in name}
    exact = features["torch, float32"]
    by_exact_head, rows = shares_right(sample, exact, *features.values()), {}
    for (name, own), mixed in zip(features.items(), by_exact_head, strict=True):
        right, given_exact = shares_right(sample, own, own, exact)
        change = right - by_exact_head[0]
        rows[name] = {
            "features differ, %": 100 * np.mean(np.linalg.norm(own - exact, axis=1) / np.linalg.norm(exact, axis=1)),
            "top-1": right.mean(),
            "change": change.mean(),
            "its standard error": change.std() / np.sqrt(len(change)),
            "by a head of float32": mixed.mean(),
            "its head on float32": given_exact.mean(),
        }
    return pd.DataFrame(rows).T


def main() -> None:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # of the export's tracing, and of classes with fewer images than folds
    samples = {name: read_sample(name) for name in SAMPLES}
    spread = [sample.images[:: len(sample.images) // CALIBRATION_IMAGES] for sample in samples.values()]
    with TemporaryDirectory() as scratch:
        candidates = runtimes(np.concatenate(spread), Path(scratch))
    timed = np.concatenate([images[:1] for images in spread])
    seconds = np.array(medians(*(lambda run=run: run(timed) for run in candidates.values()), repeats=5)) / len(timed)
    speeds = pd.DataFrame({"ms an image": 1000 * seconds, "times as fast": seconds[0] / seconds}, list(candidates))
    print(speeds.round(1).to_string(), flush=True)
    for name, sample in {} if "--time-only" in sys.argv else samples.items():
        print(
            f"\n{name}, {len(sample.images):,} images\n{accuracy(sample, candidates).round(2).to_string()}", flush=True
        )


if __name__ == "__main__":
    main()
