"""One reader per format. A format with a hierarchy has `read_hierarchy(root)` and `read_samples(root, tree)`."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from everylabel.common.archives import WITH_LABELS, WITH_VOTES, FolderKind
from everylabel.common.files import read_json


@dataclass(frozen=True)
class Format:
    module: str
    folder: FolderKind
    may_give_features: bool = False
    is_generated: bool = False  # by the module's `generate(folder)`
    has_votes: bool = False  # and so `read_voted_images(root)`, and no hierarchy

    def reader(self) -> ModuleType:
        return import_module(f"{__name__}.{self.module}")


def open_source(note: Path) -> tuple[ModuleType, Path]:
    """The reader and the folder that the `unpack` step has noted."""
    source = read_json(note)
    return FORMATS[source["format"]].reader(), Path(source["root"])


_TINY_IMAGENET = FolderKind(("wnids.txt",), "Tiny ImageNet's wnids.txt")
_ILSVRC = FolderKind(
    ("train/n????????", "ILSVRC/Data/CLS-LOC/train"),
    "ILSVRC2012's three archives, its train/<wnid>/ folders, or Kaggle's ILSVRC/Data/CLS-LOC/",
)
_INATURALIST = FolderKind(("Aves/[0-9]*",), "iNaturalist's <group>/<species number>/ folders")
FORMATS = {
    "table": Format("table", WITH_LABELS, may_give_features=True),
    "digits": Format("digits", WITH_LABELS, may_give_features=True, is_generated=True),
    "nabirds": Format("nabirds", FolderKind(("image_class_labels.txt",), "NABirds' image_class_labels.txt")),
    "cub": Format("cub", FolderKind(("image_class_labels.txt",), "CUB-200-2011's image_class_labels.txt")),
    "tiny_imagenet": Format("tiny_imagenet", _TINY_IMAGENET),
    "tiny_imagenet_sample": Format("tiny_imagenet_sample", _TINY_IMAGENET),
    "ilsvrc": Format("ilsvrc", _ILSVRC),
    "inaturalist": Format("inaturalist", _INATURALIST),
    "votes": Format("votes", WITH_VOTES, may_give_features=True, has_votes=True),
    "digit_votes": Format("digit_votes", WITH_VOTES, may_give_features=True, is_generated=True, has_votes=True),
    "dcic": Format(
        "dcic", FolderKind(("annotations.json",), "an annotations.json beside fold1/ to fold5/"), has_votes=True
    ),
}
