"""Compares ways to take features from DINOv2-S, by cross-validation on training images. No test image is read.

python benchmarks/choose_features.py FOLDER IMAGE_SIZE CACHE [COUNT]

FOLDER is a dataset in the table format with a precise label per image. COUNT keeps only its first training images.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from everylabel import Hierarchy
from everylabel.features.photographs import Extractor
from everylabel.features.projection import Projection
from everylabel.features.settings import PHOTOGRAPH_BACKBONE, BackboneSettings, Recipe
from everylabel.features.weights import download_weights
from everylabel.methods import create_method
from everylabel.training.frozen import train_frozen

FOLDS = 3
ALL_BLOCKS = Recipe(framing="pad", blocks=tuple(range(1, 13)), with_mean_patch=True, in_integers=True)
JOINED_BLOCKS = [(12,), (9, 10, 11, 12), (6, 8, 10, 12), (5, 6, 7, 8, 9, 10, 11, 12)]


def candidates(paths: list[Path], image_size: int, cache: Path) -> dict[str, np.ndarray]:
    settings = BackboneSettings(backbone=PHOTOGRAPH_BACKBONE, image_size=image_size)
    weights = download_weights(PHOTOGRAPH_BACKBONE, cache / "weights")
    # Images × blocks × (class token, mean patch) × channels, from one pass.
    tokens = Extractor(settings, weights, ALL_BLOCKS).features(paths, cache).reshape(len(paths), 12, 2, -1)
    features = {"class token, squashed, float32": Extractor(settings, weights).features(paths, cache)}
    for blocks in JOINED_BLOCKS:
        chosen = tokens[:, np.array(blocks) - 1]
        features[f"class tokens of {blocks}"] = chosen[:, :, 0].reshape(len(paths), -1)
        features[f"class tokens and mean patches of {blocks}"] = chosen.reshape(len(paths), -1)
    return features


def top1(tree: Hierarchy, features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> float:
    projected = Projection.fit(features)(features)  # it sees no labels
    method, right = create_method("marginal", tree), 0
    for train, held_out in StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0).split(labels, labels, groups):
        head, _ = train_frozen(method, projected[train], labels[train])
        columns = head.logits(projected[held_out]).argmax(dim=1)
        right += (method.tree.leaf_nodes[columns] == labels[held_out]).sum()
    return 100 * right / len(labels)


def main(folder: str, image_size: str, cache: str, count: str | None = None) -> None:
    tree, sheet = Hierarchy.read(Path(folder, "hierarchy.csv")), pd.read_csv(Path(folder, "labels.csv"))
    sheet = sheet[sheet.split == "train"][: int(count) if count else None]
    labels, groups = tree.index(sheet.label), sheet.get("sequence", sheet.image).to_numpy()
    print(f"{folder}, {len(sheet)} training images at {image_size} px.")
    print("Unless a row says otherwise, they are padded, and computed in int8 as in fit.")
    for name, features in candidates(
        [Path(folder, name) for name in sheet.image], int(image_size), Path(cache)
    ).items():
        print(f"{top1(tree, features, labels, groups):.1f}  {name}", flush=True)


if __name__ == "__main__":
    sys.exit(__doc__) if len(sys.argv) < 4 else main(*sys.argv[1:])
