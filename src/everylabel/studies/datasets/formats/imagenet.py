"""ImageNet and its relatives, which keep their training images in a folder per class."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from everylabel.common.messages import InputError, progress
from everylabel.common.spreadsheet import read_sheet
from everylabel.features.image_set import ImageSet, Samples
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.wordnet import hypernym_closure

_KAGGLE = "ILSVRC/Data/CLS-LOC"


class ILSVRC:
    """ILSVRC2012: the unpacked official archives, a copy with a folder per class, or Kaggle's layout."""

    @staticmethod
    def read_hierarchy(root: Path) -> Hierarchy:
        return hypernym_closure(_class_folders(_ilsvrc_images(root), "train/n????????"))

    @staticmethod
    def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
        images = _ilsvrc_images(root)
        train = _read_folders(images, _class_folders(images, "train/n????????"), tree)
        if sorted_already := _class_folders(images, "val/n????????"):
            test = _read_folders(images, sorted_already, tree)
            # By file name, so that every layout gives the same order.
            return train, test.select(np.argsort([Path(name).name for name in test.images.names]))
        labels, names = _validation_labels(root), _image_names(images / "val")
        if not names or not all(Path(name).stem in labels for name in names):
            raise InputError(f"{images}/val must hold the validation images, named as ILSVRC2012_val_00000001.JPEG.")
        test_images = ImageSet(images, [f"val/{name}" for name in names])
        return train, Samples(test_images, tree.index(labels[Path(name).stem] for name in names))


class TinyImageNet:
    """Its test/ has no labels, so val/ is the test set."""

    @staticmethod
    def read_hierarchy(root: Path) -> Hierarchy:
        return hypernym_closure(_wnids(root))

    @staticmethod
    def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
        train = _read_folders(root, {wnid: f"train/{wnid}/images" for wnid in _wnids(root)}, tree)
        lines = (root / "val" / "val_annotations.txt").read_text(encoding="utf-8-sig").splitlines()
        labels = {cells[0]: cells[1] for cells in map(str.split, lines) if len(cells) > 1}
        names = sorted(labels, key=_numeric_order)
        images = ImageSet(root, [f"val/images/{name}" for name in names])
        return train, Samples(images, tree.index(labels[name] for name in names))


class TinyImageNetSample(TinyImageNet):
    """The lowest-numbered 60 training and 20 validation images of each class, cut from any fuller copy."""

    @staticmethod
    def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
        train, test = TinyImageNet.read_samples(root, tree)
        return train.first_of_each_class(60), test.first_of_each_class(20)


class INaturalist:
    """iNaturalist 2018, as <group>/<species number>/. It serves pre-training only, so it has no test images."""

    @staticmethod
    def read_hierarchy(root: Path) -> Hierarchy:
        folders = _class_folders(root, "*/[0-9]*")
        return Hierarchy.from_edges((species, Path(folder).parent.name) for species, folder in folders.items())

    @staticmethod
    def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
        train = _read_folders(root, _class_folders(root, "*/[0-9]*"), tree)
        return train, train.select(np.zeros(0, np.int64))


def _class_folders(root: Path, pattern: str) -> dict[str, str]:
    """The matching folders, relative to `root`, by the class that they are named after."""
    return {path.name: path.relative_to(root).as_posix() for path in sorted(root.glob(pattern)) if path.is_dir()}


def _read_folders(root: Path, folders: Mapping[str, str], tree: Hierarchy) -> Samples:
    names, labels = [], []
    for node, folder in progress(folders.items(), "Listing images"):
        if not (found := _image_names(root / folder)):
            raise InputError(f"{root / folder} holds no images. Is this copy of the dataset complete?")
        names += [f"{folder}/{name}" for name in found]
        labels += [node] * len(found)
    return Samples(ImageSet(root, names), tree.index(labels))


def _image_names(folder: Path) -> list[str]:
    names = (path.name for path in folder.glob("[!.]*") if path.suffix.lower() in (".jpeg", ".jpg", ".png"))
    return sorted(names, key=_numeric_order)


def _numeric_order(name: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"\d+", name)], name


def _wnids(root: Path) -> list[str]:
    return sorted((root / "wnids.txt").read_text(encoding="utf-8-sig").split())


def _ilsvrc_images(root: Path) -> Path:
    return root / _KAGGLE if (root / _KAGGLE).is_dir() else root


def _validation_labels(root: Path) -> dict[str, str]:
    """The WordNet id of each of ILSVRC's validation images, by its name without the suffix."""
    kaggle_root = Path(str(root).removesuffix(_KAGGLE))  # a study's path may lead straight to the images
    if (solution := kaggle_root / "LOC_val_solution.csv").exists():
        sheet = read_sheet(solution, ["imageid", "predictionstring"])
        return {image: boxes.split()[0] for image, boxes in zip(sheet.imageid, sheet.predictionstring, strict=True)}
    devkit = root / "ILSVRC2012_devkit_t12" / "data"
    if not devkit.is_dir():
        raise InputError(
            f"{root} has no labels for its validation images. It needs val/<wnid>/ folders, the unpacked "
            "ILSVRC2012_devkit_t12/, or Kaggle's LOC_val_solution.csv."
        )
    from scipy.io import loadmat

    # The ground truth holds meta.mat's ids, which are not positions in the sorted list of classes.
    wnids = {int(synset[0]): str(synset[1]) for synset in loadmat(devkit / "meta.mat", squeeze_me=True)["synsets"]}
    truth = (devkit / "ILSVRC2012_validation_ground_truth.txt").read_text().split()
    return {f"ILSVRC2012_val_{number:08d}": wnids[int(id_)] for number, id_ in enumerate(truth, start=1)}
