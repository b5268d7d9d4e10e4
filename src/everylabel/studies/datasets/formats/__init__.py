"""The layouts in which a dataset can lie, each with its reader.

A reader is a module or a class with `read_hierarchy(root)` and `read_samples(root, tree)`, which gives the training
and the test set. That of a layout with votes has `read_voted_images(root)` instead.
"""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from everylabel.common.archives import WITH_LABELS, WITH_VOTES, FolderKind
from everylabel.common.files import read_json


@dataclass(frozen=True)
class Format:
    reader_name: str  # as module or module.Class, so that only the step that reads imports it
    folder: FolderKind
    may_give_features: bool = False
    has_votes: bool = False
    generator: str = ""  # the function of digits.py that writes the dataset

    def reader(self) -> Any:
        return resolve_name(f"{__name__}.{self.reader_name}")

    def generate(self, folder: Path) -> None:
        resolve_name(f"{__name__}.digits.{self.generator}")(folder)


def open_source(note: Path) -> tuple[Any, Path]:
    """The reader and the folder that the `unpack` step has noted."""
    source = read_json(note)
    return FORMATS[source["format"]].reader(), Path(source["root"])


_TINY_IMAGENET = FolderKind(("wnids.txt",), "Tiny ImageNet's wnids.txt")
_ILSVRC = FolderKind(
    ("train/n????????", "ILSVRC/Data/CLS-LOC/train"),
    "ILSVRC2012's three archives, its train/<wnid>/ folders, or Kaggle's ILSVRC/Data/CLS-LOC/",
)
_INATURALIST = FolderKind(("Aves/[0-9]*",), "iNaturalist's <group>/<species number>/ folders")
_DCIC = FolderKind(("annotations.json",), "an annotations.json beside fold1/ to fold5/")
FORMATS = {
    "table": Format("table", WITH_LABELS, may_give_features=True),
    "digits": Format("table", WITH_LABELS, may_give_features=True, generator="write_table"),
    "nabirds": Format("birds.NABirds", FolderKind(("image_class_labels.txt",), "NABirds' image_class_labels.txt")),
    "cub": Format("birds.CUB", FolderKind(("image_class_labels.txt",), "CUB-200-2011's image_class_labels.txt")),
    "tiny_imagenet": Format("imagenet.TinyImageNet", _TINY_IMAGENET),
    "tiny_imagenet_sample": Format("imagenet.TinyImageNetSample", _TINY_IMAGENET),
    "ilsvrc": Format("imagenet.ILSVRC", _ILSVRC),
    "inaturalist": Format("imagenet.INaturalist", _INATURALIST),
    "votes": Format("votes", WITH_VOTES, may_give_features=True, has_votes=True),
    "digit_votes": Format("votes", WITH_VOTES, may_give_features=True, has_votes=True, generator="write_votes"),
    "dcic": Format("votes.DCIC", _DCIC, has_votes=True),
}
