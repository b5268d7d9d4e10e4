"""What a study says about where a dataset is."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, field_validator

from everylabel.common.archives import Archive
from everylabel.common.messages import suggest
from everylabel.common.settings import Settings, require_known
from everylabel.studies.datasets.catalog import CATALOG, CatalogEntry, catalogued
from everylabel.studies.datasets.formats import FORMATS


class Source(Settings):
    source: str | None = None
    """The catalogued dataset that this is, if its name in the study is another."""
    format: str | None = None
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

    @field_validator("format")
    @classmethod
    def _known_format(cls, name: str | None) -> str | None:
        return name and require_known(name, FORMATS, "format")

    @field_validator("source")
    @classmethod
    def _known_source(cls, name: str | None) -> str | None:
        return name and require_known(name, CATALOG, "dataset")

    def named_parts(self) -> set[str]:
        """Which of "train" and "test" the study compares with the class names."""
        return set()

    def sections_needed(self) -> list[str]:
        """The keys of the study's other sections, whose results the runs on this dataset start from."""
        return []

    def require_findable(self, name: str) -> Self:
        if (self.source or name) not in CATALOG and not (self.format or self.path or self.url):
            raise ValueError(f'unknown dataset "{name}".{suggest(name, CATALOG)} For your own data, give its path.')
        return self

    def entry(self, name: str, default_format: str = "table") -> CatalogEntry:
        """The catalogue's entry, with what the study says laid over it."""
        entry = catalogued(self.source or name, needs_votes=FORMATS[default_format].has_votes)
        entry = entry or CatalogEntry(default_format, name)
        if self.format not in (None, entry.format):
            entry = CatalogEntry(str(self.format), name)
        if self.url or (self.checksum and len(entry.archives) == 1):
            known = entry.archives[0] if len(entry.archives) == 1 else None
            known = known or Archive(PurePosixPath(urlsplit(self.url or "").path).name or name)
            archive = replace(known, url=self.url or known.url, checksum=self.checksum or known.checksum)
            entry = replace(entry, archives=(archive,))
        return replace(
            entry,
            title=self.title or entry.title,
            credit=self.credit or entry.credit,
            may_show_images=entry.may_show_images if self.show_images is None else self.show_images,
        )
