"""Brings an export's images into the converted folder: links to those on the disk, and downloads of the others."""

import filecmp
import io
import os
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
from PIL import Image
from urllib3.util import Retry

from everylabel.common.errors import InputError
from everylabel.common.files import atomic, copy_file, fingerprint
from everylabel.common.progress import progress
from everylabel.datasets.exports.export import Label
from everylabel.datasets.file_names import IMAGE_SUFFIXES, find_files

IMAGES, FETCHED = "images", "images/fetched"
_THREADS, _BATCH = 4, 32
_TIMEOUT = 30  # seconds of silence
_LARGEST = 2**27  # bytes
_UNREACHABLE = "the server could not be reached"


def find_on_disk(images: list[Label], root: Path, *, search: bool) -> dict[str, str]:
    """By key, the file's path from `root`. Only with `search` may it lie elsewhere than its name says.

    A file that the names of several images lead to is that of none.
    """
    found: dict[str, str] = {}
    for field in ("image", "file_name"):
        wanted = {label.key: name for label in images if label.key not in found and (name := getattr(label, field))}
        names = [name.replace("\\", "/") for name in wanted.values()]
        guesses = find_files(root, names, None) if search else [f"{IMAGES}/{name}" for name in names]
        files = [
            next((p for p in paths if _is_image_within(root, p)), "") for paths in zip(names, guesses, strict=True)
        ]
        claims = Counter([*files, *found.values()])
        found |= {key: file for key, file in zip(wanted, files, strict=True) if file and claims[file] == 1}
    return found


def _is_image_within(root: Path, path: str) -> bool:
    is_inside = not path.startswith("/") and ".." not in path.split("/")
    is_image = is_inside and path.lower().endswith(IMAGE_SUFFIXES)
    return is_image and os.path.isfile(root / path)  # noqa: PTH113 (an address may be too long for `is_file`)


def bring(files: dict[str, str], root: Path, out: Path, *, copy: bool) -> dict[str, str]:
    """By key, the name in `out` of a link to each file, or of a copy."""
    has_own_folder = all(file.startswith(f"{IMAGES}/") for file in files.values())
    names = {key: file if has_own_folder else f"{IMAGES}/{file}" for key, file in files.items()}
    for key in progress(files, "Copying images" if copy else "Linking images"):
        source, target = (root / files[key]).absolute(), out / names[key]
        if target.is_symlink():
            target.unlink()
        elif target.exists():
            if filecmp.cmp(source, target, shallow=False):
                continue
            raise InputError(f"{target} exists and is another image. Choose a new folder for --out.")
        if copy:
            copy_file(source, target)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(source)
    return names


def already_fetched(urls: Iterable[str], out: Path) -> dict[str, str]:
    """By address, the name in `out`."""
    files = {path.stem: f"{FETCHED}/{path.name}" for path in (out / FETCHED).glob("[!.]*")}
    return {url: files[stem] for url in urls if files and (stem := fingerprint(url)) in files}


def fetch(urls: list[str], out: Path) -> Counter[str]:
    """Downloads those that are not there yet, each whole or not at all, and counts the failures by their cause."""
    for leftover in (out / FETCHED).glob(".partial-*"):
        leftover.unlink()
    have = already_fetched(urls, out)
    wanted, faults = [url for url in urls if url not in have], Counter[str]()
    retries = Retry(connect=1, read=1, status=3, backoff_factor=0.5, status_forcelist=[429, 500, 502, 503, 504])
    bar = progress(None, "Fetching images", total=len(urls), initial=len(have))
    with requests.Session() as session, ThreadPoolExecutor(_THREADS) as pool, bar:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retries.new(raise_on_status=False)))
        for start in range(0, len(wanted), _BATCH):
            outcomes = list(pool.map(lambda url: _download(session, url, out), wanted[start : start + _BATCH]))
            faults.update(filter(None, outcomes))
            bar.update(len(outcomes))
            if set(outcomes) == {_UNREACHABLE}:  # without a network, the rest would only take long to fail
                faults[_UNREACHABLE] += len(wanted) - start - len(outcomes)
                break
    return faults


def _download(session: requests.Session, url: str, out: Path) -> str:
    """What went wrong, if anything. That never holds the address, which may be a personal link."""
    if not url.lower().startswith(("http://", "https://")):
        return f"addresses with {url.partition(':')[0]}:// need their storage's own program"
    content = io.BytesIO()
    try:
        with session.get(url, stream=True, timeout=_TIMEOUT) as reply:
            if not reply.ok:
                return f"the server answered {reply.status_code}"
            for chunk in reply.iter_content(2**16):
                if content.write(chunk) and content.tell() > _LARGEST:
                    return f"the file is larger than {_LARGEST >> 20} MB"
    except requests.RequestException as error:
        return _UNREACHABLE if isinstance(error, requests.ConnectionError) else "the download failed"
    try:
        with Image.open(content) as image:
            suffix = {"JPEG": "jpg", "MPO": "jpg"}.get(str(image.format), str(image.format).lower())
    except (OSError, Image.DecompressionBombError):
        return "the address gives no image, but perhaps a page to log in"
    with atomic(out / FETCHED / f"{fingerprint(url)}.{suffix}") as partial:
        partial.write_bytes(content.getvalue())
    return ""
