"""Which files in a folder are images, and how people write their paths."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from everylabel.common.messages import InputError, and_more, log
from everylabel.common.spreadsheet import SUFFIXES

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif", ".jp2"),
    *(".ppm", ".pgm", ".heic", ".heif", ".hif"),
)
# Where systems keep thumbnails, snapshots and deleted files. Names that start with a dot, or with Excel's
# ~$, are hidden anyway.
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


def image_files(folder: Path) -> Iterator[str]:
    """The images at any depth, relative to the folder and in a fixed order, without hidden and system files."""
    return (name for name in walk(folder) if name.lower().endswith(IMAGE_SUFFIXES))


def has_images(folder: Path) -> bool:
    """Saves the search for each file of a survey that has only features, and millions of them."""
    return any(image_files(folder))


def list_images(folder: Path) -> list[str]:
    """Lists the images as `image_files` does, and reports what it passes over."""

    def report_unreadable(error: OSError) -> None:
        log.warning("%s cannot be read (%s), so any images in it are left out.", error.filename, error.strerror)

    images, others, hidden = list[str](), list[Path](), list[str]()
    for name in walk(folder, hidden.append, report_unreadable):
        if name.lower().endswith(IMAGE_SUFFIXES):
            images.append(name)
        elif not name.lower().endswith(_OWN_SUFFIXES):
            others.append(folder / name)
    if links := [path for path in others if not _SUFFIX.fullmatch(path.name) and not path.exists()]:
        raise InputError(
            f"{links[0]} is a link to {links[0].readlink()}, which does not exist.{and_more(len(links), 'such link')} "
            "Its images would be missing from the results. Connect that drive, or remove the link."
        )
    if hidden := [name for name in hidden if name.lower().endswith(IMAGE_SUFFIXES) or (folder / name).is_dir()]:
        more = and_more(len(hidden), "such name")
        log.info('%s: left out "%s", which is hidden, deleted or made by the system.%s', folder, hidden[0], more)
    if suffixes := Counter(path.suffix.lower() or "without a suffix" for path in others):
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in suffixes.most_common())
        log.warning("%s: left out files that are not images of a known kind: %s.", folder, kinds)
    return images


def walk(
    folder: Path,
    on_hidden: Callable[[str], None] = lambda _: None,
    on_error: Callable[[OSError], None] | None = None,
    *,
    follow_links: bool = True,
) -> Iterator[str]:
    """The files at any depth that are not hidden, by their paths from the folder. No folder is entered twice."""
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=on_error, followlinks=follow_links):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        for name in filter(_is_hidden, sorted(folders) + sorted(files)):
            on_hidden(prefix + name)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        yield from (prefix + name for name in sorted(files) if not _is_hidden(name))


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def slashed(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def is_file(root: Path, name: str) -> bool:
    return os.path.isfile(os.path.join(root, name))  # noqa: PTH113, PTH118 (quicker, and copes with a long address)
