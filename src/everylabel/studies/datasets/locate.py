"""Decides where a dataset will come from: its path, the data folder, its URL or shipped embeddings. Writes nothing."""

import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from everylabel.common.archives import Archive
from everylabel.common.code_digest import code_digest
from everylabel.common.files import fingerprint
from everylabel.common.resources import bundled
from everylabel.features.settings import NAMES_MODEL
from everylabel.studies.datasets.catalog import CatalogEntry, Embeddings, archives_of_namesake
from everylabel.studies.datasets.formats import FORMATS
from everylabel.training.settings import Training

_ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar", ".zip")
# Every job of a cluster takes the stamp again, so it cannot look at each of ImageNet's files.
MOST_STAMPED = 10_000
NAME_SCORES_FILE = "name_scores.npz"


@dataclass(frozen=True)
class Location:
    """A folder, archives, or the reason why there is neither. A generated dataset has none of them."""

    folder: Path | None = None
    archives: tuple[tuple[Path, Archive], ...] = ()
    is_download: bool = False
    missing: str = ""
    is_embeddings: bool = False  # whether the folder is the one with the dataset's shipped embeddings


class Dataset:
    def __init__(self, name: str, settings: Any, cache: Path):
        """`settings` is what the study says about the dataset: a `Source` with a `training`."""
        self.name, self.settings, self.cache = name, settings, cache
        self.training: Training = settings.training
        self.is_frozen = self.training.regime == "frozen"
        self.entry: CatalogEntry = settings.entry(name)
        self.format = FORMATS[self.entry.format]

    @cached_property
    def location(self) -> Location:
        """Where its images are, or else its shipped embeddings."""
        found, embeddings = self._find_images(), self.entry.embeddings
        if not (self.settings.from_embeddings or (found.missing and embeddings and not self.settings.path)):
            return found
        if not embeddings:
            return Location(missing="no embeddings of it come with the project. Remove `from_embeddings`.")
        if obstacle := self._obstacle_to(embeddings):
            cause = found.missing or "the study sets `from_embeddings`."
            return Location(missing=f"{cause} Its shipped embeddings {obstacle}.")
        return Location(folder=bundled("embeddings") / embeddings.folder, is_embeddings=True)

    @cached_property
    def stamp(self) -> str:
        """A digest that changes when an archive does, a file in the folder, or the code that generates the dataset."""
        location = self.location
        if location.is_download:
            return fingerprint([path.parts[-2:] for path, _ in location.archives])
        if self.format.generator:
            return code_digest(Path(__file__).with_name("formats") / "digits.py")
        paths = islice(_walk(location.folder), MOST_STAMPED) if location.folder else dict(location.archives)
        states = {str(path): path.stat() for path in paths if path.exists()}
        files = [(name, state.st_size, state.st_mtime_ns) for name, state in states.items()]
        return fingerprint(location.missing, [archive.checksum for _, archive in location.archives], files)

    @property
    def unpacked(self) -> Path:
        """The folder into which it is unpacked or generated, if it is not a folder already."""
        return self.cache / "unpacked" / f"{self.name}-{self.stamp}"

    def brings_features(self) -> bool:
        """Whether it is known in advance that no backbone need run."""
        return self.is_frozen and bool(self.format.generator or self.location.is_embeddings)

    def shows_images(self) -> bool:
        return self.entry.may_show_images and not self.location.is_embeddings

    def _find_images(self) -> Location:
        if self.format.generator:
            return Location()
        if self.settings.path:
            path = Path(self.settings.path).expanduser()
            return self._at(path) or Location(missing=f"its path, {path}, does not exist.")
        data, stem = data_folder(), self.settings.source or self.name
        present = {path.name.lower(): path for path in sorted(data.glob("*"))}
        usable = present.keys() - archives_of_namesake(stem, self.entry)
        for name in map(str.lower, [stem, *(stem + end for end in _ARCHIVE_SUFFIXES), *self.entry.other_names]):
            if name in usable and (found := self._at(present[name])):
                return found
        wanted = ", ".join(archive.name for archive in self.entry.archives) or f"an archive named {stem}"
        advice = (
            f"put {wanted} or the folder {stem}/ into {data}/ (set by EVERYLABEL_DATA), or give its `path` in the "
            f"study. {self.entry.how_to_get}"
        )
        return self._archives_in(data) or self._download() or Location(missing=advice.strip())

    def _at(self, path: Path) -> Location | None:
        if path.is_dir():
            archives = None if self.format.folder.is_root(path) else self._archives_in(path)
            return archives or Location(folder=path.resolve())
        if not path.is_file():
            return None
        # A catalogued checksum speaks only for the file of the official name: people repack their copies.
        official = next((archive for archive in self.entry.archives if archive.name == path.name), None)
        if official and len(self.entry.archives) > 1:
            return self._archives_in(path.parent)
        archive = official or Archive(path.name)
        archive = replace(archive, checksum=self.settings.checksum or archive.checksum)
        return Location(archives=((path.resolve(), archive),))

    def _archives_in(self, folder: Path) -> Location | None:
        archives = tuple(((folder / archive.name).resolve(), archive) for archive in self.entry.archives)
        return Location(archives=archives) if archives and all(path.is_file() for path, _ in archives) else None

    def _download(self) -> Location | None:
        archives = self.entry.archives or (Archive(f"{self.name}.archive", checksum=self.settings.checksum),)
        downloads = tuple((download_path(self.cache, archive), archive) for archive in archives)
        has_personal_link = len(archives) == 1 and os.environ.get(url_variable(self.name))
        is_possible = has_personal_link or all(archive.url or path.exists() for path, archive in downloads)
        return Location(archives=downloads, is_download=True) if is_possible else None

    def _obstacle_to(self, embeddings: Embeddings) -> str:
        """Why the embeddings cannot serve; empty if they are just what the study would compute from the images."""
        own, shipped = self.training, Training(backbone=embeddings.backbone, image_size=embeddings.image_size)
        if not self.is_frozen or own.weights != "pretrained" or own.for_features() != shipped.for_features():
            return f"serve only frozen heads on {shipped.describe()}"
        if not self.settings.named_parts():
            return ""
        if not embeddings.has_name_scores:
            return "have no scores of class names"
        if self.settings.named_parts() != {"train"} or self.settings.names_model not in (None, NAMES_MODEL):
            return f"have scores of class names only for the training images, and only by {NAMES_MODEL}"
        return ""


def _walk(folder: Path) -> Iterator[Path]:
    """All paths, level by level and images last, so that sheets come early however they are wrapped."""
    written = {Path(name).resolve() for name in ("results", "cache")}  # for a project inside its data
    level = [folder]
    while level:
        found = [path for own in level for path in sorted(own.glob("[!.]*")) if path not in written]
        yield from sorted(found, key=lambda path: path.suffix.lower() in (".jpg", ".jpeg", ".png"))
        level = [path for path in found if path.is_dir()]


def data_folder() -> Path:
    return Path(os.environ.get("EVERYLABEL_DATA") or "data").expanduser()


def url_variable(name: str) -> str:
    return f"EVERYLABEL_{re.sub(r'[^A-Za-z0-9]', '_', name).upper()}_URL"


def download_path(cache: Path, archive: Archive) -> Path:
    return cache / "downloads" / fingerprint(asdict(archive))[:8] / re.sub(r"[^\w.-]", "_", archive.name)
