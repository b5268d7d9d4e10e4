"""What every table and figure must say about the data and training behind it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from everylabel.common.files import read_versioned, write_versioned
from everylabel.studies.datasets.catalog import CatalogEntry
from everylabel.training.settings import Training

FORMAT_VERSION = 1


@dataclass(frozen=True)
class About:
    dataset: str  # its name in the study
    source: str  # its name in the catalogue, if it is all of that dataset
    title: str
    credit: str
    regime: str
    backbone: str
    size: str  # in words
    caveats: list[str]
    may_show_images: bool
    tables: list[str] | dict[str, str] = field(default_factory=list)
    """The tables that show the dataset. A study that stands apart from the paper maps each to its own title."""
    shows_published: bool = False
    trained: str = "all"
    """The part of the backbone that fine-tuning trains."""
    compare: dict[str, list[str]] = field(default_factory=dict)
    """The rivals of each method that the study wants compared."""
    shared_data: str = ""
    """Where the study has the same images under several backbones, what their common table calls them."""

    @property
    def stands_alone(self) -> bool:
        """Whether the dataset's tables are the study's own, which do not refer to the paper of Brust et al."""
        return isinstance(self.tables, dict)

    @property
    def origin(self) -> dict[str, str]:
        """The columns of a CSV file that say what produced a row."""
        return {"dataset": self.dataset, "regime": self.regime, "backbone": self.backbone}

    @property
    def caption(self) -> str:
        how = "linear heads on" if self.regime == "frozen" else f"training {self.trained} of"
        return f"Measured on {self.title} ({self.size}); regime {self.regime}, {how} {self.backbone}."

    @property
    def small_print(self) -> list[str]:
        return [self.caption, *self.caveats]

    @property
    def notes(self) -> list[str]:
        """The notes below a table of this dataset alone."""
        return [*self.caveats, f"Data: {self.credit}."] if self.credit else self.caveats

    def write(self, path: Path) -> None:
        write_versioned(path, FORMAT_VERSION, asdict(self))

    @classmethod
    def read(cls, path: Path) -> About:
        fields = read_versioned(path, FORMAT_VERSION)
        return cls(**{key: value for key, value in fields.items() if key != "edition"})  # which 0.1.0 stored


def describe(
    dataset: str, source: str, entry: CatalogEntry, training: Training, size: str, *, features_given: bool
) -> About:
    caveats = [entry.caveat] if entry.caveat else []
    if entry.seen_by_imagenet_backbones and training.weights in ("pretrained", "inat2018"):
        caveats.append(f"{entry.seen_by_imagenet_backbones}, which flatters accuracy, perhaps unequally among methods.")
    backbone = training.describe(features_given=features_given)
    if training.regime == "finetune" and training.finetune.start_from_probe:
        backbone += ", starting from a linear probe"
    about = About(
        dataset, source, entry.title, entry.credit, training.regime, backbone, size, caveats, entry.may_show_images
    )
    layer = training.finetune.first_trained_layer
    return replace(about, trained=f"only {layer} onwards") if layer else about
