"""The one way from a path that someone typed to the file, or the listed image, that they mean."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote, urlsplit

from everylabel.common.file_names import has_images, image_files, is_address, is_file, slashed
from everylabel.common.messages import InputError, and_more, log
from everylabel.common.spreadsheet import BLANKS, name_key

USUAL_FOLDER = "images"  # people leave it out of their paths

Fits = Callable[[str], list[str]]  # all that a typed path may mean


class PathIndex:
    """Finds paths by a name that differs in letter case, lacks its suffix or its leading folders, is escaped as in a
    web address, or is a path on another computer."""

    def __init__(self, paths: Iterable[str]):
        self._paths = dict.fromkeys(paths)

    def fits(self, name: str) -> list[str]:
        if (name := slashed(name)) in self._paths:
            return [name]
        for spelling in _spellings(name):
            last = name_key(spelling.rpartition("/")[2])
            if last and (paths := _best_fits(spelling, self._by_last_part.get(last, []))):
                return paths
        return []

    @cached_property
    def _by_last_part(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self._paths:
            last = path.rpartition("/")[2]
            for key in {name_key(last), name_key(last.rpartition(".")[0])}:
                paths[key].append(path)
        return paths


def files_in(root: Path) -> Fits:
    """Finds files by their paths from `root`. The whole folder is searched only for a name that is not exact."""

    @cache
    def listing(folder: str) -> set[str]:
        try:
            return {entry.name for entry in os.scandir(root / folder) if not entry.is_dir()}
        except (OSError, ValueError):
            return set()

    index = cache(lambda: PathIndex(image_files(root)))

    def fits(name: str) -> list[str]:
        for candidate in (slashed(name), f"{USUAL_FOLDER}/{slashed(name)}"):
            folder, slash, last = candidate.rpartition("/")
            if last in listing(folder + slash):
                return [candidate]
        return index().fits(name)

    return fits


def match_paths(names: Sequence[str], fits: Fits, places: Sequence[str] | None = None) -> list[str | None]:
    """For each name, the one path that it means. None if there is no such path.

    A name may fit several paths, and north/1.jpg and south/1.jpg may both lead to the only 1.jpg that is left. Such
    names are refused with their place in the user's table. Without `places`, they mean nothing.
    """
    fitting = list(map(cache(fits), names))
    for place, name, paths in zip(places or (), names, fitting, strict=False):
        if len(paths) > 1:
            raise InputError(f'{place}: "{name}" could be {paths[0]} or {paths[1]}. Give the whole path of the file.')
    matches = [paths[0] if len(paths) == 1 else None for paths in fitting]
    pairs = clashes(names, [match or name for match, name in zip(matches, names, strict=True)])
    if places and pairs:
        _report_clashes(pairs, names, matches, places)
        return matches
    contested = {matches[first] for first, _ in pairs}
    return [
        None if match in contested and match != slashed(name) else match
        for match, name in zip(matches, names, strict=True)
    ]


def find_files(root: Path, names: Sequence[str], places: Sequence[str] | None = None) -> list[str]:
    """For each name, its file's path from `root`. A name that fits no file stays, for the check of images to report."""
    matches = match_paths(names, files_in(root), places) if has_images(root) else [None] * len(names)
    return [match or slashed(name) for match, name in zip(matches, names, strict=True)]


def find_by_original_names(root: Path, files: Sequence[str], original_names: Sequence[str]) -> list[str]:
    """`files`, with each that does not exist replaced by the file of its original name, if that is its alone."""
    if not has_images(root):
        return list(files)
    rows = [row for row, name in enumerate(original_names) if name and not is_file(root, files[row])]
    guesses = dict(zip(rows, find_files(root, [original_names[row] for row in rows]), strict=True))
    claims = Counter(guesses.get(row, file) for row, file in enumerate(files))
    found = {row: file for row, file in guesses.items() if claims[file] == 1 and is_file(root, file)}
    return [found.get(row, file) for row, file in enumerate(files)]


def match_images(paths: Iterable[str], images: Iterable[Sequence[str]]) -> dict[str, str]:
    """The image's name for each of a model's paths that fits one. Each image is its name, and then its other paths.

    A model may have seen more images than the survey has. So an image that it names exactly gets no other path.
    """
    known_as = defaultdict(set)
    for image in images:
        for path in filter(None, image):
            known_as[slashed(path)].add(image[0])
    index, paths = PathIndex(known_as), dict.fromkeys(paths)

    def names(path: str) -> list[str]:
        return list({name for fit in index.fits(path) for name in known_as[fit]})

    exact = {path: own[0] for path in paths if slashed(path) in known_as and len(own := names(path)) == 1}
    others, taken = [path for path in paths if slashed(path) not in known_as], set(exact.values())
    likely = zip(others, match_paths(others, names), strict=True)
    return exact | {path: name for path, name in likely if name and name not in taken}


def within(folder: str, name: str) -> str:
    """A file's path, from a table that has a column for its folder. Either cell may hold the whole path already."""
    folder = slashed(folder).rstrip("/")
    if folder.lower() in BLANKS or not name or f"/{folder}/" in f"/{slashed(name)}" or name[0] in "/\\" or ":" in name:
        return name
    return folder if f"/{folder}".endswith(f"/{name}") else f"{folder}/{name}"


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


def is_absolute(name: str) -> bool:
    return bool(PureWindowsPath(name).anchor) and not is_address(name)  # it knows both kinds of path


def _report_clashes(
    pairs: list[tuple[int, int]], names: Sequence[str], files: Sequence[str | None], places: Sequence[str]
) -> None:
    """Two absolute paths bring only a warning, since two people may have had the same images on two computers."""
    certain = [pair for pair in pairs if not all(is_absolute(names[row]) for row in pair)]
    first, second = (certain or pairs)[0]
    fault = f'{places[second]}: "{names[second]}" and "{names[first]}" both lead to the one file {files[first]}.'
    fault += and_more(len(certain or pairs), "such row")
    if certain:
        raise InputError(
            f"{fault} If they are two images, put each into the folder that its name gives: copying cameras' cards "
            "into one folder overwrites files of the same name. If they are one, name it alike in both rows."
        )
    log.warning("warning: %s They count as one image. If they are two, put each into its own folder.", fault)


def _spellings(name: str) -> Iterator[str]:
    yield name
    if is_address(name) or "%" in name or "+" in name:
        path = urlsplit(name).path if is_address(name) and "[" not in name else name
        yield from (unquote(path), unquote(path.replace("+", " ")))


def _best_fits(name: str, files: list[str]) -> list[str]:
    """The files whose folders agree with the name's for longest. Those that contradict it are other files."""
    wanted = _folders_upwards(name)
    agreeing = defaultdict(list)
    for file in files:
        pairs = list(zip(wanted, _folders_upwards(file), strict=False))
        if all(typed == real for typed, real in pairs):
            agreeing[len(pairs)].append(file)
    return agreeing[max(agreeing, default=0)]


def _folders_upwards(path: str) -> list[str]:
    folders = [name_key(part) for part in path.split("/")[:-1] if part not in ("", ".")]
    return [folder for folder in reversed(folders) if folder != USUAL_FOLDER]
