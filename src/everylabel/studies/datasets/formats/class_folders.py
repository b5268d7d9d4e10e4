"""Images that lie in a folder per class, as ImageNet and its relatives keep them."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from everylabel.common.messages import InputError, progress
from everylabel.features.image_set import ImageSet, Samples
from everylabel.hierarchy import Hierarchy


def image_names(folder: Path) -> list[str]:
    """The folder's images, in the order of the numbers in their names."""
    with os.scandir(folder) as entries:
        names = [e.name for e in entries if e.name.lower().endswith((".jpeg", ".jpg", ".png")) and e.name[0] != "."]
    return sorted(names, key=numeric_order)


def numeric_order(name: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"\d+", name)], name


def read_class_folders(root: Path, folders: Mapping[str, str], tree: Hierarchy) -> Samples:
    """The images of all classes, with their labels. `folders` gives each class its folder under `root`."""
    names, labels = [], []
    for node, folder in progress(folders.items(), "Listing images"):
        found = image_names(root / folder) if (root / folder).is_dir() else []
        if not found:
            raise InputError(f"{root / folder} holds no images. Is this copy of the dataset complete?")
        names += [f"{folder}/{name}" for name in found]
        labels += [node] * len(found)
    return Samples(ImageSet(root, names), tree.index(labels))
