"""Tiny ImageNet. Its test/ has no labels, so val/ is the test set."""

from pathlib import Path

from everylabel.features.image_set import ImageSet, Samples
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.wordnet import hypernym_closure
from everylabel.studies.datasets.formats.class_folders import numeric_order, read_class_folders


def read_hierarchy(root: Path) -> Hierarchy:
    return hypernym_closure(_wnids(root))


def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
    train = read_class_folders(root, {wnid: f"train/{wnid}/images" for wnid in _wnids(root)}, tree)
    lines = (root / "val" / "val_annotations.txt").read_text(encoding="utf-8-sig").splitlines()
    labels = {cells[0]: cells[1] for line in lines if len(cells := line.split()) > 1}
    names = sorted(labels, key=numeric_order)
    images = ImageSet(root, [f"val/images/{name}" for name in names])
    return train, Samples(images, tree.index(labels[name] for name in names))


def _wnids(root: Path) -> list[str]:
    return sorted((root / "wnids.txt").read_text(encoding="utf-8-sig").split())
