"""What bfloat16 features cost in accuracy, on birds100 with ResNet-18 at 96 px.

The rounding is simulated, after every layer, so that any CPU can tell.
"""

from pathlib import Path

import numpy as np
import torch
from studies import REPOSITORY, WEAK_FEATURES, load
from timing import Row, print_table

from everylabel import HierarchicalClassifier
from everylabel.common.progress import progress
from everylabel.features.backbones import Backbone
from everylabel.features.image_set import ImageSet
from everylabel.features.pipeline import ImageBatches, InOrder

DATA = REPOSITORY / "results" / WEAK_FEATURES["name"] / "data" / "birds100"


@torch.inference_mode()
def rounded_features(images: Path) -> np.ndarray:
    training = WEAK_FEATURES["training"]
    backbone, side = (
        Backbone(training["backbone"], DATA / "weights.safetensors", training["image_size"]).eval(),
        training["image_size"],
    )
    for module in backbone.network.modules():
        if isinstance(module, torch.nn.Conv2d):
            module.weight.copy_(module.weight.bfloat16())
        module.register_forward_hook(lambda _module, _inputs, output: output.bfloat16().float())
    paths = ImageSet.read(images).paths()
    batches = ImageBatches(paths, InOrder(len(paths), 16), (side, side), interpolation="bicubic")
    return torch.cat([backbone(own) for _, own in progress(batches.stream(torch.device("cpu")), "Rounding")]).numpy()


if __name__ == "__main__":
    tree, train, train_labels, test, test_labels = load("config/birds100.yaml", **WEAK_FEATURES)
    names, rounded = (
        np.array(tree.nodes),
        [rounded_features(DATA / f"{part}_images.json") for part in ("train", "test")],
    )
    exact, reduced = (
        100
        * HierarchicalClassifier(tree, "leaves_only").fit(own[0], names[train_labels]).score(own[1], names[test_labels])
        for own in ((train, test), rounded)
    )
    result = f"top-1 {reduced:.2f} against {exact:.2f}"
    print_table(
        "Precision", [Row("Simulated bfloat16 features", "float32", result, "within 0.3", exact - reduced < 0.3)]
    )
