"""The lowest-numbered 60 training and 20 validation images of each Tiny ImageNet class, cut from any fuller copy."""

from pathlib import Path

from everylabel.features.image_set import Samples
from everylabel.hierarchy import Hierarchy
from everylabel.studies.datasets.formats import tiny_imagenet

read_hierarchy = tiny_imagenet.read_hierarchy


def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
    train, test = tiny_imagenet.read_samples(root, tree)
    return train.first_of_each_class(60), test.first_of_each_class(20)
