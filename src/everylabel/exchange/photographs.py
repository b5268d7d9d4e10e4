"""Finds an export's images on the disk, and brings them into the converted folder."""

import filecmp
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from everylabel.common.errors import InputError
from everylabel.common.file_names import (
    IMAGE_SUFFIXES,
    image_files,
    is_address,
    is_file,
    slashed,
)
from everylabel.common.files import copy_file, link_or_copy
from everylabel.common.progress import progress
from everylabel.exchange import fetching
from everylabel.exchange.account import account_of_images
from everylabel.exchange.labels import Label
from everylabel.survey.paths import clashes, files_in, is_absolute

IMAGES = "images"


@dataclass
class OnDisk:
    files: dict[str, str] = field(default_factory=dict)  # by key, the file's path from the folder that was searched
    same: dict[str, str] = field(default_factory=dict)  # keys that are other spellings of an earlier one
    contested: list[str] = field(default_factory=list)  # files that several images' names lead to


def original_names(images: list[Label]) -> dict[str, str]:
    """By key, the name under which the user may have the file. Cameras that share a name each need a folder."""
    uses = Counter(label.file_name for label in images)
    return {
        label.key: label.file_name if uses[label.file_name] == 1 else f"{label.group}/{label.file_name}".lstrip("/")
        for label in images
        if label.file_name
    }


def find_on_disk(images: list[Label], root: Path, *, search: bool) -> OnDisk:
    """Only with `search` may a file lie elsewhere than its name says. One that several images claim is none's."""
    found = OnDisk()
    if search and next(image_files(root), None) is None:
        return found
    is_only_a_name = {label.key: label.key == slashed(label.image) for label in images}
    for wanted in ({label.key: label.image for label in images}, original_names(images)):
        names = {key: slashed(name) for key, name in wanted.items() if key not in found.files and key not in found.same}
        fitting = map(files_in(root), names.values()) if search else ([_beside(root, name)] for name in names.values())
        guesses = [files[0] if len(files) == 1 else "" for files in fitting]
        claimants, taken = defaultdict(list), set(found.files.values())
        for (key, name), guess in zip(names.items(), guesses, strict=True):
            if file := next((path for path in (name, guess) if _is_image_within(root, path)), ""):
                claimants[file].append(key)
        for file, (first, *others) in claimants.items():
            keys = [first, *others]
            is_one_image = not others or (all(map(is_only_a_name.get, keys)) and not clashes(keys, [file] * len(keys)))
            if is_one_image and file not in taken:
                found.files[first] = file
                found.same |= dict.fromkeys(others, first)
            else:
                found.contested.append(file)
    found.contested = list(dict.fromkeys(found.contested))
    return found


def _beside(root: Path, name: str) -> str:
    """In the usual folder or, for a path from another computer, under the longest end of it that is here."""
    if not is_absolute(name) or is_file(root, name):
        return f"{IMAGES}/{name}"
    parts = name.split("/")
    ends = ("/".join(parts[start:]) for start in range(1, len(parts)))
    return next((end for end in ends if _is_image_within(root, end)), "")


def _is_image_within(root: Path, path: str) -> bool:
    if not path.lower().endswith(IMAGE_SUFFIXES) or is_address(path):
        return False
    return is_file(root, path) and not Path(path).anchor and ".." not in path.split("/")


def bring(files: dict[str, str], root: Path, out: Path, *, copy: bool) -> dict[str, str]:
    """By key, the name in `out` of a link to each file, or of a copy."""
    has_own_folder = all(file.startswith(f"{IMAGES}/") for file in files.values())
    names = {key: file if has_own_folder else f"{IMAGES}/{file}" for key, file in files.items()}
    for key in progress(files, "Copying images" if copy else "Linking images"):
        link(root / files[key], out / names[key], copy=copy)
    return names


def link(source: Path, target: Path, *, copy: bool = False) -> None:
    """Replaces an earlier link, but no file."""
    source = source.resolve()
    if target.is_symlink():
        target.unlink()
    elif target.exists():
        if filecmp.cmp(source, target, shallow=False):
            return
        raise InputError(f"{target} exists and is another file. Choose a new folder for --out.")
    target.parent.mkdir(parents=True, exist_ok=True)
    (copy_file if copy else link_or_copy)(source, target)


@dataclass(frozen=True)
class NamedImages:
    names: dict[str, str]  # by key, what labels.csv calls each
    original_names: dict[str, str]  # by key, under which those that are not here may be put into images/
    account: list[str]


class ImageFinder:
    def __init__(self, source: Path, out: Path | None, *, is_archive: bool, fetch_speed: float | None):
        """Without a `fetch_speed`, nothing is fetched."""
        self.source, self.out, self.is_archive, self.fetch_speed = source, out, is_archive, fetch_speed
        self.root = source if source.is_dir() else source.parent
        self.found = OnDisk()

    def search(self, labels: list[Label]) -> list[Label]:
        """Looks for the files beside the export. Gives the labels, with one key for names that spell one file."""
        images = list({label.key: label for label in labels if not label.left_out}.values())
        self.found = find_on_disk(images, self.root, search=self.source.is_dir())
        same = self.found.same
        return [label._replace(key=same[label.key]) if label.key in same else label for label in labels]

    def bring(self, images: list[Label]) -> NamedImages:
        """Links or copies the files that `search` has found, and fetches others if it may."""
        here = {label.key: self.found.files[label.key] for label in images if label.key in self.found.files}
        faults = Counter[str]()
        if self.out:
            here = bring(here, self.root, self.out, copy=self.is_archive)
            here |= self._put_there_by_the_user(self.out, images, here)
            urls = {label.key: label.image for label in images if label.key not in here and is_address(label.image)}
            if self.fetch_speed:
                faults = fetching.fetch(list(dict.fromkeys(urls.values())), self.out, self.fetch_speed)
            fetched = fetching.already_fetched(urls.values(), self.out)
            here |= {key: fetched[url] for key, url in urls.items() if url in fetched}
        elsewhere = {
            label.key: label.image for label in images if label.key not in here and not is_address(label.image)
        }
        here |= {key: path for key, path in elsewhere.items() if Path(path).is_absolute() and is_file(self.root, path)}

        # Two cameras give their images the same names.
        names = {label.key: here.get(label.key, label.image) for label in images}
        uses = Counter(names.values())
        names = {key: name if uses[name] == 1 else f"{key.strip('/')}/{name}" for key, name in names.items()}
        lacking = {label.key: label.image for label in images if label.key not in here}
        originals = original_names(images)
        originals = {key: name for key, name in originals.items() if lacking.get(key, name) != name}
        account = account_of_images(len(here), [*lacking.values()], faults, self.found.contested, [*originals.values()])
        return NamedImages(names, originals, account)

    @staticmethod
    def _put_there_by_the_user(out: Path, images: list[Label], here: dict[str, str]) -> dict[str, str]:
        if len(here) == len(images):
            return {}
        files, taken = find_on_disk(images, out, search=True).files, set(here.values())
        return {key: file for key, file in files.items() if key not in here and file not in taken}
