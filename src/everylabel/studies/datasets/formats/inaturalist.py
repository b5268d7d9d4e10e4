"""iNaturalist 2018, as <group>/<species number>/. It serves pre-training only, so it has no test images."""

from pathlib import Path

import numpy as np

from everylabel.features.image_set import Samples
from everylabel.hierarchy import Hierarchy
from everylabel.studies.datasets.formats.class_folders import read_class_folders


def read_hierarchy(root: Path) -> Hierarchy:
    return Hierarchy.from_edges((species, Path(folder).parent.name) for species, folder in _species(root).items())


def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
    train = read_class_folders(root, _species(root), tree)
    return train, train.select(np.zeros(0, np.int64))


def _species(root: Path) -> dict[str, str]:
    return {path.name: f"{path.parent.name}/{path.name}" for path in sorted(root.glob("*/[0-9]*")) if path.is_dir()}
