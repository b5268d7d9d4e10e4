"""Finds the files that people mean by the names they type."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote, urlsplit

import pandas as pd

from everylabel.common.errors import InputError, and_more
from everylabel.common.log import log
from everylabel.common.spreadsheet import BLANKS, column_key, name_key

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
_USUAL_FOLDER = "images"


def is_address(name: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9]+://", name, re.IGNORECASE))


@dataclass
class _PassedOver:
    hidden: list[str] = field(default_factory=list)  # images and folders, by their paths
    other_kinds: Counter[str] = field(default_factory=Counter)  # files, by their suffixes
    unreadable: list[OSError] = field(default_factory=list)  # folders


def image_files(folder: Path) -> Iterator[str]:
    """The images at any depth, relative to the folder and in a fixed order, without hidden and system files."""
    return _walk(folder, _PassedOver())


def list_images(folder: Path, expected_suffixes: Iterable[str] = ()) -> list[str]:
    """As `image_files`, and tells the user what was passed over, except files of the `expected_suffixes`."""
    images = list(_walk(folder, passed := _PassedOver()))
    for suffix in expected_suffixes:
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
            else:
                passed.other_kinds[Path(name).suffix.lower() or "without a suffix"] += 1


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def slashed(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def with_relative_paths(sheet: pd.DataFrame, column: str) -> pd.DataFrame:
    """Puts the folder that Timelapse gives in the column RelativePath before each file name in `column`."""
    folders = next((sheet[name] for name in sheet if column_key(name) == "relativepath"), None)
    if folders is None or not column:
        return sheet

    def whole(folder: str, name: str) -> str:
        is_whole = folder.lower() in BLANKS or not name or "/" in slashed(name)
        return name if is_whole else f"{slashed(folder).rstrip('/')}/{name}"

    return sheet.assign(**{column: list(map(whole, folders, sheet[column]))})


class PathIndex:
    """Finds paths by a name that differs in letter case, lacks its suffix or its leading folders, is escaped as in a
    web address, or is a path on another computer."""

    def __init__(self, paths: Iterable[str]):
        self._by_last_part = defaultdict(list)
        for path in paths:
            last = path.rpartition("/")[2]
            for key in {name_key(last), name_key(last.rpartition(".")[0])}:
                self._by_last_part[key].append(path)

    def fits(self, name: str) -> list[str]:
        for spelling in _spellings(slashed(name)):
            last = name_key(spelling.rpartition("/")[2])
            if last and (paths := _best_fits(spelling, self._by_last_part.get(last, []))):
                return paths
        return []


def _spellings(name: str) -> Iterator[str]:
    yield name
    if is_address(name) or "%" in name or "+" in name:
        path = urlsplit(name).path if is_address(name) and "[" not in name else name
        yield from (unquote(path), unquote(path.replace("+", " ")))


def likeliest_files(root: Path, names: Sequence[str], places: Sequence[str] | None = None) -> list[str]:
    """For each name, its file's path from `root`. A name that fits no file stays, for the check of images to report.

    One that fits several files is refused with its place, or without `places` stays.
    """
    names = list(map(slashed, names))
    if next(image_files(root), None) is None:  # only features, of which there may be millions
        return names

    @cache
    def listing(folder: str) -> set[str]:
        try:
            return {entry.name for entry in os.scandir(root / folder) if not entry.is_dir()}
        except (OSError, ValueError):
            return set()

    index = cache(lambda: PathIndex(image_files(root)))

    def find(name: str, place: str) -> str:
        for candidate in (name, f"{_USUAL_FOLDER}/{name}"):
            folder, slash, last = candidate.rpartition("/")
            if last in listing(folder + slash):
                return candidate
        files = index().fits(name)
        if len(files) > 1 and place:
            raise InputError(f'{place}: "{name}" could be {files[0]} or {files[1]}. Give the whole path of the file.')
        return files[0] if len(files) == 1 else name

    return [find(name, place) for name, place in zip(names, places or [""] * len(names), strict=True)]


def find_files(root: Path, names: Sequence[str], places: Sequence[str] | None) -> list[str]:
    """Like `likeliest_files`, but north/1.jpg and south/1.jpg never become one image because only one 1.jpg is left.

    Such names are refused with their place. Without `places`, or where features stand in for the files, they stay.
    """
    places = None if (root / "features.npy").exists() else places
    files = likeliest_files(root, names, places)
    pairs = clashes(names, files)
    if not places:
        contested = {files[first] for first, _ in pairs}
        return [slashed(name) if file in contested else file for name, file in zip(names, files, strict=True)]
    # Two people may have had the same images on two computers.
    certain = [pair for pair in pairs if not all(_is_absolute(names[row]) for row in pair)]
    for first, second in (certain or pairs)[:1]:
        fault = f'{places[second]}: "{names[second]}" and "{names[first]}" both lead to the one file {files[first]}.'
        fault += and_more(len(certain or pairs), "such row")
        if certain:
            raise InputError(
                f"{fault} If they are two images, put each into the folder that its name gives: copying cameras' cards "
                "into one folder overwrites files of the same name. If they are one, name it alike in both rows."
            )
        log.warning("warning: %s They count as one image. If they are two, put each into its own folder.", fault)
    return files


def find_by_original_names(root: Path, files: Sequence[str], original_names: Sequence[str]) -> list[str]:
    """`files`, with each that does not exist replaced by the file of its original name, if that is its alone."""
    if next(image_files(root), None) is None:
        return list(files)
    rows = [row for row, name in enumerate(original_names) if name and not is_file(root, files[row])]
    guesses = dict(zip(rows, likeliest_files(root, [original_names[row] for row in rows]), strict=True))
    claims = Counter(guesses.get(row, file) for row, file in enumerate(files))
    found = {row: file for row, file in guesses.items() if claims[file] == 1 and is_file(root, file)}
    return [found.get(row, file) for row, file in enumerate(files)]


def is_file(root: Path, name: str) -> bool:
    return os.path.isfile(os.path.join(root, name))  # noqa: PTH113, PTH118 (quicker, and copes with a long address)


def clashes(names: Sequence[str], files: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of rows that have the same file, though their names put it into different folders."""
    fullest, pairs = dict[str, int](), []
    for row, file in enumerate(files):
        earlier = fullest.setdefault(file, row)
        if names[earlier] == names[row]:
            continue
        one, another = (_folders_upwards(unquote(slashed(names[at]))) for at in (earlier, row))
        if any(folder != other for folder, other in zip(one, another, strict=False)):
            pairs.append((earlier, row))
        elif len(another) > len(one):
            fullest[file] = row
    return pairs


def _is_absolute(name: str) -> bool:
    return bool(PureWindowsPath(name).anchor) and not is_address(name)  # it knows both kinds of path


def _best_fits(name: str, files: list[str]) -> list[str]:
    """The files whose folders agree with the name's for longest. Those that contradict it are other files."""
    if not files:
        return []
    wanted = _folders_upwards(name)
    agreeing = defaultdict(list)
    for file in files:
        pairs = list(zip(wanted, _folders_upwards(file), strict=False))
        if all(typed == real for typed, real in pairs):
            agreeing[len(pairs)].append(file)
    return agreeing[max(agreeing, default=0)]


def _folders_upwards(path: str) -> list[str]:
    folders = [name_key(part) for part in path.split("/")[:-1] if part not in ("", ".")]
    return [folder for folder in reversed(folders) if folder != _USUAL_FOLDER]


def match_images(paths: Iterable[str], known_as: Mapping[str, set[str]]) -> dict[str, str]:
    """The survey's image for each of a model's paths that fits one. `known_as` has the images for each of their paths.

    An image that contradicting paths lead to gets none of them, unless one is exactly its own.
    """
    index, exact, likely = PathIndex(known_as), dict[str, str](), dict[str, str]()
    for path in paths:
        is_exact = path in known_as
        images = known_as[path] if is_exact else {image for fit in index.fits(path) for image in known_as[fit]}
        if len(images) == 1:
            (exact if is_exact else likely)[path] = next(iter(images))
    claimed = list(likely.values())
    taken = {claimed[first] for first, _ in clashes(list(likely), claimed)} | set(exact.values())
    return exact | {path: image for path, image in likely.items() if image not in taken}


def paths_of(images: Iterable[tuple[str, ...]]) -> dict[str, set[str]]:
    """For `match_images`, from each image's name followed by its other paths."""
    known_as = defaultdict(set)
    for paths in images:
        for path in filter(None, paths):
            known_as[slashed(path)].add(paths[0])
    return dict(known_as)
