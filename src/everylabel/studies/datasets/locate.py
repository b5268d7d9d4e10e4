"""Decides where a dataset will come from: its path, the data folder, its URL or shipped embeddings. Writes nothing."""

import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from everylabel.common.archives import Archive
from everylabel.common.code_digest import code_digest
from everylabel.common.files import fingerprint
from everylabel.common.resources import bundled
from everylabel.features.settings import NAMES_MODEL
from everylabel.studies.datasets import formats
from everylabel.studies.datasets.catalog import CatalogEntry, Embeddings, archives_of_namesake
from everylabel.studies.datasets.formats import FORMATS
from everylabel.studies.datasets.source import Source
from everylabel.training.settings import Training

_ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar", ".zip")
# Every job of a cluster takes the stamp again, so it cannot look at each of ImageNet's files.
MOST_STAMPED = 10_000
NAME_SCORES_FILE = "name_scores.npz"


@dataclass(frozen=True)
class Location:
    """A folder, archives, the reason why there is neither, or the module that generates the dataset."""

    folder: Path | None = None
    archives: tuple[tuple[Path, Archive], ...] = ()
    is_download: bool = False
    missing: str = ""
    generator: Path | None = None
    is_embeddings: bool = False  # whether the folder is the one with the dataset's shipped embeddings

    def stamp(self) -> str:
        """Changes when an archive does, a file in the folder, or the code that generates the dataset."""
        if self.is_download:
            return fingerprint([path.parts[-2:] for path, _ in self.archives])
        if self.generator:
            return code_digest(self.generator)
        paths = islice(_walk(self.folder), MOST_STAMPED) if self.folder else [path for path, _ in self.archives]
        states = [(str(path), path.stat()) for path in paths if path.exists()]
        checksums = [archive.checksum for _, archive in self.archives]
        return fingerprint(
            self.missing, checksums, [(name, state.st_size, state.st_mtime_ns) for name, state in states]
        )

    def unpacked_in(self, cache: Path, name: str) -> Path:
        return cache / "unpacked" / f"{name}-{self.stamp()}"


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


def locate(name: str, source: Source, entry: CatalogEntry, cache: Path) -> Location:
    if FORMATS[entry.format].is_generated:
        return Location(generator=Path(formats.__file__).with_name(f"{FORMATS[entry.format].module}.py"))
    if source.path:
        path = Path(source.path).expanduser()
        return _at(path, source, entry) or Location(missing=f"its path, {path}, does not exist.")
    data = data_folder()
    stem = source.source or name
    names = [stem, *(stem + suffix for suffix in _ARCHIVE_SUFFIXES), *entry.other_names]
    names = [candidate for candidate in names if candidate.lower() not in archives_of_namesake(stem, entry)]
    present = {path.name.lower(): path for path in sorted(data.iterdir())} if data.is_dir() else {}
    for path in (present[candidate.lower()] for candidate in names if candidate.lower() in present):
        if found := _at(path, source, entry):
            return found
    if found := _archives_in(data, entry):
        return found
    archives = entry.archives or (Archive(f"{name}.archive", checksum=source.checksum),)
    downloads = tuple((download_path(cache, archive), archive) for archive in archives)
    has_personal_link = len(archives) == 1 and os.environ.get(url_variable(name))
    if has_personal_link or all(archive.url or path.exists() for path, archive in downloads):
        return Location(archives=downloads, is_download=True)
    wanted = ", ".join(archive.name for archive in entry.archives) or f"an archive named {stem}"
    return Location(
        missing=f"put {wanted} or the folder {stem}/ into {data}/ (set by EVERYLABEL_DATA), or give its `path` in the "
        f"study. {entry.how_to_get}".strip()
    )


def download_path(cache: Path, archive: Archive) -> Path:
    return cache / "downloads" / fingerprint(asdict(archive))[:8] / re.sub(r"[^\w.-]", "_", archive.name)


def _at(path: Path, source: Source, entry: CatalogEntry) -> Location | None:
    if path.is_dir():
        is_unpacked = FORMATS[entry.format].folder.is_root(path)
        return (not is_unpacked and _archives_in(path, entry)) or Location(folder=path.resolve())
    if not path.is_file():
        return None
    # A catalogued checksum speaks only for the file of the official name: people repack their copies.
    official = [archive for archive in entry.archives if archive.name == path.name]
    if official and len(entry.archives) > 1:
        return _archives_in(path.parent, entry)
    archive = official[0] if official else Archive(path.name)
    return Location(archives=((path.resolve(), replace(archive, checksum=source.checksum or archive.checksum)),))


def _archives_in(folder: Path, entry: CatalogEntry) -> Location | None:
    if entry.archives and all((folder / archive.name).is_file() for archive in entry.archives):
        return Location(archives=tuple(((folder / archive.name).resolve(), archive) for archive in entry.archives))
    return None


def or_embeddings(found: Location, dataset: Any, entry: CatalogEntry) -> Location:
    """The images that were `found`, or else the shipped embeddings. `dataset` is a `Source` with a `training`."""
    is_wanted = dataset.from_embeddings or (found.missing and not dataset.path and entry.embeddings)
    if not is_wanted:
        return found
    if not entry.embeddings:
        return Location(missing="no embeddings of it come with the project. Remove `from_embeddings`.")
    if obstacle := _why_they_cannot_serve(entry.embeddings, dataset):
        cause = found.missing or "the study sets `from_embeddings`."
        return Location(missing=f"{cause} Its shipped embeddings {obstacle}.")
    return Location(folder=bundled("embeddings") / entry.embeddings.folder, is_embeddings=True)


def _why_they_cannot_serve(embeddings: Embeddings, dataset: Any) -> str:
    """The obstacle, which is empty if the embeddings are just what the study would compute from the images."""
    training, shipped = dataset.training, Training(backbone=embeddings.backbone, image_size=embeddings.image_size)
    if (training.regime, training.weights, training.for_features()) != ("frozen", "pretrained", shipped.for_features()):
        return f"serve only frozen heads on {shipped.describe()}"
    if not dataset.named_parts():
        return ""
    if not embeddings.has_name_scores:
        return "have no scores of class names"
    if dataset.named_parts() != {"train"} or dataset.names_model not in (None, NAMES_MODEL):
        return f"have scores of class names only for the training images, and only by {NAMES_MODEL}"
    return ""
