"""NABirds: space-separated files without headers. Names repeat, so classes go by id."""

from pathlib import Path

from everylabel.common.messages import InputError
from everylabel.features.image_set import ImageSet, Samples
from everylabel.hierarchy import Hierarchy


def read_hierarchy(root: Path) -> Hierarchy:
    return Hierarchy.from_edges(read_pairs(root / "hierarchy.txt").items(), read_pairs(root / "classes.txt"))


def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
    files, labels, split = (
        read_pairs(root / f"{stem}.txt") for stem in ("images", "image_class_labels", "train_test_split")
    )
    if unmatched := sorted(files.keys() - (labels.keys() & split.keys())):
        raise InputError(f"{root}: the image {unmatched[0]} of images.txt has no label or no split. Unpack it again.")

    def part(flag: str) -> Samples:
        ids = [image for image in files if split[image] == flag]
        return Samples(ImageSet(root / "images", [files[image] for image in ids]), tree.index(labels[i] for i in ids))

    return part("1"), part("0")


def read_pairs(path: Path) -> dict[str, str]:
    lines = (line.strip().partition(" ") for line in path.read_text(encoding="utf-8-sig").splitlines())
    return {key: value.strip() for key, _, value in lines if key}
