"""Finds an export's images on the disk, and brings them into the converted folder."""

import filecmp
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import pandas as pd

from everylabel.common.file_names import IMAGE_SUFFIXES, has_images, is_address, is_file, slashed
from everylabel.common.files import copy_file, link_or_copy
from everylabel.common.messages import InputError, progress
from everylabel.common.spreadsheet import without_empty_columns
from everylabel.exchange import fetching
from everylabel.exchange.labels import Label
from everylabel.exchange.options import ConvertOptions
from everylabel.report.wording import printed
from everylabel.survey.paths import USUAL_FOLDER, clashes, files_in, is_absolute


class Photographs:
    """Finds the images of the export at `source`, for the folder `out`."""

    def __init__(self, source: Path, out: Path | None, options: ConvertOptions, *, is_archive: bool):
        self.source, self.out, self.options, self.is_archive = source, out, options, is_archive
        self.root = source if source.is_dir() else source.parent
        self.files: dict[str, str] = {}  # by key, each file's path from the root
        self.contested: list[str] = []  # files that several images claim
        self.faults = Counter[str]()  # the causes for which images could not be fetched

    def search(self, labels: list[Label]) -> list[Label]:
        """Looks for the files beside the export. Gives the labels, with one key for names that spell one file."""
        images = list({label.key: label for label in labels if not label.left_out}.values())
        self.files, self.contested = _find_on_disk(images, self.root, search=self.source.is_dir())
        first_keys = {file: key for key, file in reversed(self.files.items())}
        same = {key: first_keys[file] for key, file in self.files.items() if key != first_keys[file]}
        return [label._replace(key=same[label.key]) if label.key in same else label for label in labels]

    def bring(self, images: list[Label]) -> tuple[dict[str, str], pd.DataFrame, str]:
        """Brings the images into the folder. Gives their names there by key, images.csv, and an account."""
        here = {label.key: self.files[label.key] for label in images if label.key in self.files}
        here = self._into_folder(self.out, images, here) if self.out else here
        elsewhere = (label for label in images if label.key not in here and Path(label.image).is_absolute())
        here |= {label.key: label.image for label in elsewhere if is_file(self.root, label.image)}

        # Two cameras give their images the same names.
        names = {label.key: here.get(label.key, label.image) for label in images}
        uses = Counter(names.values())
        names = {key: name if uses[name] == 1 else f"{key.strip('/')}/{name}" for key, name in names.items()}
        lacking = {label.key: label.image for label in images if label.key not in here}
        originals = {key: name for key, name in _original_names(images).items() if lacking.get(key, name) != name}
        rows = [
            (names[label.key], label.image if is_address(label.image) else "", originals.get(label.key, ""))
            for label in images
        ]
        sheet = without_empty_columns(pd.DataFrame(rows, columns=["image", "url", "file_name"], dtype=object), 1)
        counts = {"here": len(here), "lacking": len(lacking), "addresses": sum(map(is_address, lacking.values()))}
        can_fetch = any(name.lower().startswith(fetching.SCHEMES) for name in lacking.values())
        return names, sheet, printed("photographs", finder=self, can_fetch=can_fetch, originals=originals, **counts)

    def _into_folder(self, out: Path, images: list[Label], found: dict[str, str]) -> dict[str, str]:
        """The names in `out`, by key, of the files that were found, put there by the user, or fetched."""
        has_own_folder = all(file.startswith(f"{USUAL_FOLDER}/") for file in found.values())
        here = {key: file if has_own_folder else f"{USUAL_FOLDER}/{file}" for key, file in found.items()}
        for key in progress(found, "Copying images" if self.is_archive else "Linking images"):
            link(self.root / found[key], out / here[key], copy=self.is_archive)
        if len(here) < len(images):
            taken = set(here.values())
            for key, file in _find_on_disk(images, out, search=True)[0].items():
                if key not in here and file not in taken:
                    here[key] = file
                    taken.add(file)
        urls = {label.key: label.image for label in images if label.key not in here and is_address(label.image)}
        if self.options.fetch:
            self.faults = fetching.fetch(urls.values(), out, self.options.fetch_speed)
        fetched = fetching.already_fetched(urls.values(), out)
        return here | {key: fetched[url] for key, url in urls.items() if url in fetched}


def _original_names(images: list[Label]) -> dict[str, str]:
    """The name under which the user may have each key's file. Cameras that share a name each need a folder."""
    uses = Counter(label.file_name for label in images)
    return {
        label.key: label.file_name if uses[label.file_name] == 1 else f"{label.group}/{label.file_name}".lstrip("/")
        for label in images
        if label.file_name
    }


def _find_on_disk(images: list[Label], root: Path, *, search: bool) -> tuple[dict[str, str], list[str]]:
    """Each key's file as a path from `root`, and the files that are nobody's since several images claim them.

    Only with `search` may a file lie elsewhere than its name says. Keys that spell one path share their file.
    """
    if search and not has_images(root):
        return {}, []
    found, contested = dict[str, str](), []
    is_only_a_name = {label.key: label.key == slashed(label.image) for label in images}
    fits = files_in(root) if search else partial(_beside, root)
    for wanted in ({label.key: label.image for label in images}, _original_names(images)):
        claimants, taken = defaultdict(list), set(found.values())
        for key, name in wanted.items():
            if key not in found and len(files := fits(name)) == 1 and _is_image_within(root, files[0]):
                claimants[files[0]].append(key)
        for file, keys in claimants.items():
            are_spellings = all(map(is_only_a_name.get, keys)) and not clashes(keys, [file] * len(keys))
            if (len(keys) == 1 or are_spellings) and file not in taken:
                found |= dict.fromkeys(keys, file)
            else:
                contested.append(file)
    return found, list(dict.fromkeys(contested))


def _beside(root: Path, name: str) -> list[str]:
    """The path as it is or in the usual folder or, for one from another computer, the longest end that is here."""
    parts, is_foreign = slashed(name).split("/"), is_absolute(name) and not is_file(root, name)
    ends = ("/".join(parts[start:]) for start in range(len(parts) if is_foreign else 1))
    return [path for path in (*ends, f"{USUAL_FOLDER}/{slashed(name)}") if _is_image_within(root, path)][:1]


def _is_image_within(root: Path, path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES) and stays_within(path) and is_file(root, path)


def stays_within(path: str) -> bool:
    """Whether a path from a folder leads to nothing outside that."""
    return not (is_address(path) or Path(path).anchor or ".." in Path(path).parts)


def link(source: Path, target: Path, *, copy: bool = False) -> None:
    """Links or copies a file. It replaces an earlier link, but no file."""
    source = source.resolve()
    if target.is_symlink():
        target.unlink()
    elif target.exists():
        if filecmp.cmp(source, target, shallow=False):
            return
        raise InputError(f"{target} exists and is another file. Choose a new folder for --out.")
    target.parent.mkdir(parents=True, exist_ok=True)
    (copy_file if copy else link_or_copy)(source, target)
