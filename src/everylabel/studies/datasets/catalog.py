"""What is known of a dataset: its entry in workflow/resources/datasets.toml, and what a study adds to that."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, TypeAdapter

from everylabel.common.archives import Archive
from everylabel.common.messages import require_known
from everylabel.common.resources import bundled
from everylabel.common.settings import Settings
from everylabel.studies.datasets.formats import FORMATS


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


class Source(Settings):
    source: Annotated[str, AfterValidator(lambda name: require_known(name, CATALOG, "dataset"))] | None = None
    """The catalogued dataset that this is, if its name in the study is another."""
    format: Annotated[str, AfterValidator(lambda name: require_known(name, FORMATS, "format"))] | None = None
    """The layout of data of your own."""
    path: str | None = None
    """A folder or an archive. It is only read."""
    url: Annotated[str, StringConstraints(pattern=r"^https?://")] | None = None
    """A public address of the archive. A personal link goes in the variable EVERYLABEL_<NAME>_URL instead."""
    checksum: Annotated[str, Field(pattern=r"^(md5:[0-9a-fA-F]{32}|sha256:[0-9a-fA-F]{64})$")] | None = None
    """The archive's checksum, as md5:... or sha256:..."""
    title: str | None = None
    """What tables and figures call the dataset."""
    credit: str | None = None
    """Who made it, and its terms."""
    show_images: bool | None = None
    """Whether the report may carry example images. Off for your own data unless you turn it on."""
    from_embeddings: bool = False
    """Start from the dataset's shipped embeddings even where its images are at hand."""

    def named_parts(self) -> set[str]:
        """Which of "train" and "test" the study compares with the class names."""
        return set()

    def entry(self, name: str, default_format: str = "table") -> CatalogEntry:
        """The catalogue's entry, with what the study says laid over it."""
        entry = catalogued(self.source or name, needs_votes=FORMATS[default_format].has_votes)
        if not entry or self.format not in (None, entry.format):
            entry = CatalogEntry(self.format or default_format, name)
        known = entry.archives[0] if len(entry.archives) == 1 else None
        if self.url or (self.checksum and known):
            known = known or Archive(PurePosixPath(urlsplit(self.url or "").path).name or name)
            archive = replace(known, url=self.url or known.url, checksum=self.checksum or known.checksum)
            entry = replace(entry, archives=(archive,))
        return replace(
            entry,
            title=self.title or entry.title,
            credit=self.credit or entry.credit,
            may_show_images=entry.may_show_images if self.show_images is None else self.show_images,
        )
