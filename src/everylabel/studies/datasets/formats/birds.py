"""NABirds and CUB-200-2011: space-separated files without headers. Names repeat, so classes go by their number."""

import csv
from pathlib import Path

from everylabel.common.messages import InputError
from everylabel.common.resources import bundled
from everylabel.features.image_set import ImageSet, Samples
from everylabel.hierarchy import Hierarchy


class NABirds:
    @staticmethod
    def read_hierarchy(root: Path) -> Hierarchy:
        return Hierarchy.from_edges(_pairs(root / "hierarchy.txt").items(), _pairs(root / "classes.txt"))

    @staticmethod
    def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
        files, labels = _pairs(root / "images.txt"), _pairs(root / "image_class_labels.txt")
        split = _pairs(root / "train_test_split.txt")
        if unmatched := sorted(files.keys() - (labels.keys() & split.keys())):
            raise InputError(f"{root}: image {unmatched[0]} of images.txt has no label or no split. Unpack it again.")

        def part(flag: str) -> Samples:
            ids = [image for image in files if split[image] == flag]
            return Samples(ImageSet(root / "images", [files[i] for i in ids]), tree.index(labels[i] for i in ids))

        return part("1"), part("0")


class CUB(NABirds):
    @staticmethod
    def read_hierarchy(root: Path) -> Hierarchy:
        """The dataset has none. Ours is order, family, kind of bird (the last word of a class's name), class."""
        folders = _pairs(root / "classes.txt")
        names = {number: folder.partition(".")[2].replace("_", " ") for number, folder in folders.items()}
        edges = []
        for number, name in names.items():
            order, family = order_and_family(name)
            kind = f"{name.split()[-1]} ({family})"
            edges += [(number, kind), (kind, family), (family, order), (order, "Aves")]
        return Hierarchy.from_edges(edges, names)


def order_and_family(name: str) -> tuple[str, str]:
    """The bundled file has each kind of bird, and the few birds that are in another family than their namesakes.

    A language model wrote it from general knowledge; a test compares it with the eBird taxonomy.
    """
    with bundled("cub-families.csv").open(encoding="utf-8") as rows:
        known = {row["name"]: (row["order"], row["family"]) for row in csv.DictReader(rows)}
    if found := known.get(name) or known.get(name.rpartition(" ")[2]):
        return found
    raise InputError(f'classes.txt: "{name}" is no class of CUB-200-2011. For other birds, use the format `table`.')


def _pairs(path: Path) -> dict[str, str]:
    lines = (line.strip().partition(" ") for line in path.read_text(encoding="utf-8-sig").splitlines())
    return {key: value.strip() for key, _, value in lines if key}
