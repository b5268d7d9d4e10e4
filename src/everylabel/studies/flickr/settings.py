"""What a study says about the depth study, and where that puts its text."""

import os
from datetime import date
from glob import glob
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from everylabel.common.archives import Archive
from everylabel.common.files import fingerprint
from everylabel.common.resources import bundled
from everylabel.common.settings import OneOrMany, Settings
from everylabel.common.text import reading_as
from everylabel.studies.datasets.locate import data_folder, download_path

FieldName = Literal["title", "description", "tags"]
FIELDS: tuple[FieldName, ...] = get_args(FieldName)
KEY_VARIABLE = "FLICKR_API_KEY"
RESULT_FILES = ("source.json", "counts.csv", "histograms.csv", "groups.csv", "malformed.csv", "fits.csv")

YFCC100M = Archive(
    "yfcc100m_dataset.sql",
    "https://multimedia-commons.s3-us-west-2.amazonaws.com/tools/etc/yfcc100m_dataset.sql",
    "md5:b8e3fa7f40ee2f309d63b8de8d755495",
    65_600_000_000,
)
# Copies of the same records, so only the first that exists is read.
_YFCC100M_NAMES = [f"yfcc100m_dataset{end}" for end in (".sql", "", ".bz2", ".gz", "-[0-9].bz2", "-[0-9]")]
_YFCC100M_SIZE = f"{YFCC100M.size / 1e9:.1f} GB"


class Empirical(Settings):
    field: FieldName
    """The field whose measured depths the labels get."""
    variant: Literal["paper", "cleaned"] = "cleaned"
    """The reading of the text."""
    mapping: Literal["scaled", "same"] = "scaled"
    """`scaled` stretches WordNet's depths over the hierarchy's; `same` keeps them, for one cut from WordNet."""
    root_depth: NonNegativeInt = 3
    """With `scaled`: the WordNet depth that becomes the root."""
    leaf_depth: PositiveInt = 10
    """With `scaled`: the WordNet depth that becomes the hierarchy's greatest."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.root_depth >= self.leaf_depth:
            raise ValueError(f"root_depth, {self.root_depth}, must be less than leaf_depth, {self.leaf_depth}.")
        return self


class Api(Settings):
    records: Annotated[int, Field(ge=1, le=100_000_000)] = 1_500_000
    """How many photos to collect."""
    first_day: date = date(2019, 1, 1)
    """The first day on which they may have been taken."""
    last_day: date = date(2019, 12, 31)
    """The last such day."""
    requests_per_hour: PositiveInt = 3600
    """The most requests in any hour, retries included."""
    url: str = "https://api.flickr.com/services/rest/"
    """The address of the API. The key goes in the variable FLICKR_API_KEY."""

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        if not url.startswith(("http://", "https://")) or "?" in url:
            raise ValueError(f"give an http(s) address without a query. The key goes in the variable {KEY_VARIABLE}.")
        return url

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.first_day > self.last_day:
            raise ValueError(f"first_day, {self.first_day}, lies after last_day, {self.last_day}. Swap them.")
        return self

    def crawl_file(self, cache: Path) -> Path:
        """Studies that ask for the same photos share a crawl."""
        name = fingerprint(self.url, self.records, str(self.first_day), str(self.last_day))[:8]
        return cache / "flickr" / name / "crawl.jsonl.gz"


class TextFile(Settings):
    path: Annotated[str, Field(min_length=1)]
    """A file, or a pattern with *. A relative name is looked up here, then in EVERYLABEL_DATA."""
    format: Literal["json", "csv", "yfcc100m"] | None = None
    """By default, yfcc100m if that is the source, and otherwise what the name's ending says."""
    encoding: str | None = None
    """Such as cp1252. By default, UTF-8 or what a byte-order mark says."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        with reading_as(encoding):
            return encoding

    def matches(self) -> list[Path]:
        given = Path(self.path).expanduser()
        for path in (given, data_folder() / given):
            found = [path] if path.exists() else map(Path, sorted(glob(str(path))))  # noqa: PTH207
            if files := [file for file in found if file.is_file()]:
                return files
        return []


_OR_NAME = BeforeValidator(lambda entry: {"path": entry} if isinstance(entry, str) else entry)


class FlickrSettings(Settings):
    source: Literal["api", "yfcc100m", "files", "invented"]
    """Where the text comes from. No source stands in for another."""
    files: Annotated[list[Annotated[TextFile, _OR_NAME]], OneOrMany] = []
    """With `files` or `yfcc100m`: what to read, each as a name or as a `path` and a `format`."""
    download: bool = False
    """With `yfcc100m`: whether to download its 65.6 GB if there is no copy."""
    api: Api = Api()
    """With `api`: what to collect."""
    keep_one_in: PositiveInt = 1
    """Analyse only every n-th record."""
    title: str | None = None
    """What tables and figures call the text."""
    credit: str | None = None
    """Who collected it, and its terms."""
    resamples: Annotated[int, Field(ge=100, le=10_000)] = 1000
    """The size of the bootstrap."""
    seed: NonNegativeInt = 0
    """The bootstrap's seed."""

    @model_validator(mode="after")
    def _keys_suit_the_source(self) -> Self:
        if self.source == "files" and not self.files:
            raise ValueError("the source `files` needs the key `files`: a list of JSON lines or CSV files.")
        if self.files and self.source in ("api", "invented"):
            raise ValueError(f"the source `{self.source}` reads no `files`. Remove them, or set `source: files`.")
        if self.download and (self.source != "yfcc100m" or self.files):
            raise ValueError("`download` goes with `source: yfcc100m`, and without `files`.")
        return self

    def inputs(self, cache: Path) -> list[TextFile]:
        """Each file to read, once. A crawl or a download may be yet to make."""
        if self.source == "api":
            return [TextFile(path=str(self.api.crawl_file(cache)))]
        if self.source == "invented":
            return [TextFile(path=str(bundled("invented-captions.csv")))]
        default: Literal["yfcc100m"] | None = "yfcc100m" if self.source == "yfcc100m" else None
        found = {
            path.resolve(): TextFile(path=str(path), format=entry.format or default, encoding=entry.encoding)
            for entry in self._wanted(cache)
            for path in entry.matches() or [Path(entry.path)]
        }
        return list(found.values())

    def _wanted(self, cache: Path) -> list[TextFile]:
        if self.files:
            return self.files
        copies = (TextFile(path=str(data_folder() / name)) for name in _YFCC100M_NAMES)
        return [next((copy for copy in copies if copy.matches()), TextFile(path=str(download_path(cache, YFCC100M))))]

    def needs_download(self, cache: Path) -> bool:
        return self.download and not self._wanted(cache)[0].matches()

    def missing(self, cache: Path) -> str:
        """Why the study cannot run; empty if it can."""
        absent = [entry.path for entry in self.inputs(cache) if not Path(entry.path).is_file()]
        can_crawl = self.source == "api" and os.environ.get(KEY_VARIABLE, "").strip()
        if not absent or self.download or can_crawl:
            return ""
        if self.source == "api":
            return (
                f"The Flickr study needs an API key in the variable {KEY_VARIABLE}; a new key needs a Flickr Pro "
                "account. Without one, set `flickr: {source: yfcc100m}` in the study: that reads a copy of "
                f"YFCC100M, or with `download: true` fetches its {_YFCC100M_SIZE}."
            )
        if self.source == "yfcc100m" and not self.files:
            return (
                f"YFCC100M was not found: put {YFCC100M.name} into {data_folder()}/ (set by EVERYLABEL_DATA), name "
                f"your copy under `flickr.files`, or allow a download of {_YFCC100M_SIZE} with `download: true`."
            )
        return (
            f"The Flickr text was not found: no file {', '.join(absent)}, here or in {data_folder()}/ (set by "
            "EVERYLABEL_DATA). Check `flickr.files` in the study."
        )

    def origin(self) -> tuple[str, str, str]:
        """The text's title and credit, and whether it is the `paper`'s kind of data, a `proxy` or `invented`."""
        if self.source == "invented":
            return "Invented captions", "written by a language model for the demo", "invented"
        if self.source == "api":
            is_flickr = self.api.url == Api().url
            is_2019 = (self.api.first_day, self.api.last_day) == (Api().first_day, Api().last_day)
            title = "A crawl of the Flickr API" if is_flickr else "A crawl of a server other than Flickr's"
            return self.title or title, self.credit or "", "paper" if is_flickr and is_2019 else "proxy"
        if self.source == "yfcc100m":
            return self.title or "YFCC100M", self.credit or "Thomee et al.", "proxy"
        return self.title or "Text from the study's files", self.credit or "", "proxy"
