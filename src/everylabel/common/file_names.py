"""Which files in a folder are images, and how people write their paths."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from everylabel.common.errors import InputError, and_more
from everylabel.common.log import log
from everylabel.common.spreadsheet import SUFFIXES

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif", ".jp2"),
    *(".ppm", ".pgm", ".heic", ".heif", ".hif"),
)
# Where systems keep thumbnails, snapshots and deleted files. Names that start with a dot are hidden anyway.
_SYSTEM_NAMES = {
    *("$recycle.bin", "recycler", "system volume information", "thumbs.db", "desktop.ini"),  # Windows
    *("__macosx", "network trash folder", "temporary items"),  # macOS
    *("@eadir", "#recycle", "#snapshot", "@sharesnap", "@tmp"),  # Synology
    *("@recycle", "@recently-snapshot", "@__thumb", "@transcode"),  # QNAP
    *("~snapshot", "lost+found"),  # NetApp, Linux
}
# What lies beside a survey's photographs, or in a model's folder among them, and needs no warning.
_OWN_SUFFIXES = (*SUFFIXES, ".npy", ".json", ".txt", ".md", ".zip", ".html", ".safetensors")
_SUFFIX = re.compile(r".*\.[a-z]\w{1,3}", re.IGNORECASE)


def is_address(name: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9]+://", name, re.IGNORECASE))


@dataclass
class _PassedOver:
    hidden: list[str] = field(default_factory=list)  # images and folders, by their paths
    other_kinds: Counter[str] = field(default_factory=Counter)  # files, by their suffixes
    unreadable: list[OSError] = field(default_factory=list)  # folders
    dead_links: list[Path] = field(default_factory=list)  # to folders, as far as their names tell


def image_files(folder: Path) -> Iterator[str]:
    """The images at any depth, relative to the folder and in a fixed order, without hidden and system files."""
    return _walk(folder, _PassedOver())


def has_images(folder: Path) -> bool:
    """Saves the search for each file of a survey that has only features, and millions of them."""
    return any(image_files(folder))


def list_images(folder: Path) -> list[str]:
    """Lists the images as `image_files` does, and reports what it passes over."""
    images = list(_walk(folder, passed := _PassedOver()))
    if passed.dead_links:
        link, more = passed.dead_links[0], and_more(len(passed.dead_links), "such link")
        raise InputError(
            f"{link} is a link to {link.readlink()}, which does not exist.{more} Its images would be missing from the "
            "results. Connect that drive, or remove the link."
        )
    for suffix in _OWN_SUFFIXES:
        del passed.other_kinds[suffix]
    if passed.hidden:
        more = and_more(len(passed.hidden), "such name")
        log.info('%s: left out "%s", which is hidden, deleted or made by the system.%s', folder, passed.hidden[0], more)
    if passed.other_kinds:
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in passed.other_kinds.most_common())
        log.warning("%s: left out files that are not images of a known kind: %s.", folder, kinds)
    for error in passed.unreadable:
        log.warning("%s cannot be read (%s), so any images in it are left out.", error.filename, error.strerror)
    return images


def _walk(folder: Path, passed: _PassedOver) -> Iterator[str]:
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=passed.unreadable.append, followlinks=True):
        here = Path(parent)
        if (real := here.resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        prefix = "" if here == folder else f"{here.relative_to(folder).as_posix()}/"
        passed.hidden += sorted(prefix + name for name in folders if _is_hidden(name))
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        for name in sorted(files):
            is_image = name.lower().endswith(IMAGE_SUFFIXES)
            if _is_hidden(name):
                passed.hidden += [prefix + name] * is_image
            elif is_image:
                yield prefix + name
            elif not _SUFFIX.fullmatch(name) and (here / name).is_symlink() and not (here / name).exists():
                passed.dead_links.append(here / name)
            else:
                passed.other_kinds[Path(name).suffix.lower() or "without a suffix"] += 1


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def slashed(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def is_file(root: Path, name: str) -> bool:
    return os.path.isfile(os.path.join(root, name))  # noqa: PTH113, PTH118 (quicker, and copes with a long address)
