"""ILSVRC2012: the unpacked official archives, a copy with a folder per class, or Kaggle's layout."""

from pathlib import Path

import numpy as np

from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import read_sheet
from everylabel.features.image_set import ImageSet, Samples
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.wordnet import hypernym_closure
from everylabel.studies.datasets.formats.class_folders import image_names, read_class_folders

_KAGGLE = "ILSVRC/Data/CLS-LOC"


def read_hierarchy(root: Path) -> Hierarchy:
    return hypernym_closure(_class_folders(_images(root), "train"))


def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
    images = _images(root)
    train = read_class_folders(images, _class_folders(images, "train"), tree)
    if sorted_already := _class_folders(images, "val"):
        test = read_class_folders(images, sorted_already, tree)
        # By file name, so that every layout gives the same order.
        return train, test.select(np.argsort([Path(name).name for name in test.images.names]))
    labels = _validation_labels(root, images)
    names = image_names(images / "val") if (images / "val").is_dir() else []
    if not names or not all(Path(name).stem in labels for name in names):
        raise InputError(f"{images / 'val'} must hold the validation images, named as ILSVRC2012_val_00000001.JPEG.")
    test_images = ImageSet(images, [f"val/{name}" for name in names])
    return train, Samples(test_images, tree.index(labels[Path(name).stem] for name in names))


def _images(root: Path) -> Path:
    return root / _KAGGLE if (root / _KAGGLE).is_dir() else root


def _class_folders(images: Path, part: str) -> dict[str, str]:
    return {path.name: f"{part}/{path.name}" for path in sorted(images.glob(f"{part}/n????????")) if path.is_dir()}


def _validation_labels(root: Path, images: Path) -> dict[str, str]:
    """Each image's WordNet id, by its name without the suffix."""
    kaggle_root = Path(str(images).removesuffix(_KAGGLE))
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
