"""The datasets that a study can name without saying more, as workflow/resources/datasets.toml lists them."""

import tomllib
from dataclasses import dataclass

from pydantic import ConfigDict, TypeAdapter

from everylabel.common.archives import Archive
from everylabel.common.resources import bundled


@dataclass(frozen=True)
class Embeddings:
    """A dataset's features as they come with the project, in the table format under workflow/resources/embeddings/."""

    folder: str
    backbone: str
    image_size: int
    has_name_scores: bool = False  # of the training images, by the default model for names


@dataclass(frozen=True)
class CatalogEntry:
    __pydantic_config__ = ConfigDict(extra="forbid")

    format: str
    title: str
    credit: str = ""
    archives: tuple[Archive, ...] = ()  # all are needed
    other_names: tuple[str, ...] = ()  # folders and single archives that hold the same data
    how_to_get: str = ""
    train_images: int = 0  # for estimates before the data is there
    test_images: int = 0
    caveat: str = ""  # shown beside every figure measured on it
    seen_by_imagenet_backbones: str = ""
    may_show_images: bool = False  # whether its terms let a report carry examples
    embeddings: Embeddings | None = None

    @property
    def has_precise_labels(self) -> bool:
        """Whether that is known in advance. Of all layouts with a hierarchy, only a table can hold coarse labels."""
        return self.format != "table"


CATALOG = TypeAdapter(dict[str, CatalogEntry]).validate_python(
    tomllib.loads(bundled("datasets.toml").read_text(encoding="utf-8"))
)
# Two unrelated datasets are known as "plankton". DCIC's has votes and no hierarchy, and PlanktonSet the reverse.
_NAMESAKES_WITH_A_HIERARCHY = {"plankton": "planktonset"}


def catalogued(name: str, *, needs_votes: bool) -> CatalogEntry | None:
    """The dataset that a name means in the budget benchmark, which needs votes, or else in the rest of a study."""
    return CATALOG.get(name if needs_votes else _NAMESAKES_WITH_A_HIERARCHY.get(name, name))


def archives_of_namesake(name: str, entry: CatalogEntry) -> set[str]:
    """The file names, in lower case, of the other dataset that goes by this name."""
    if name not in _NAMESAKES_WITH_A_HIERARCHY:
        return set()
    both = CATALOG[name], CATALOG[_NAMESAKES_WITH_A_HIERARCHY[name]]
    return {archive.name.lower() for other in both if other.format != entry.format for archive in other.archives}
