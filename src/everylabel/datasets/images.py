"""Opens image files, and finds the broken ones before any training does."""

import hashlib
import io
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from everylabel.common.errors import InputError, and_more
from everylabel.common.progress import progress

MAX_DECODED_IN_CHECK = 100_000
_BROKEN = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def open_image(file: Path | IO[bytes], at_least: int | None = None) -> Image.Image:
    """Upright RGB, whatever the file's name claims. A JPEG is decoded no larger than `at_least` pixels need."""
    try:
        with Image.open(file) as image:
            if at_least:
                image.draft(None, (at_least, at_least))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
    except _BROKEN as error:
        raise InputError(f"{file} is not a readable image ({type(error).__name__}). Replace or remove it.") from None
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):  # converting would clip at 255
        return Image.fromarray((np.asarray(image) // 257).astype(np.uint8)).convert("RGB")
    return image if image.mode == "RGB" else image.convert("RGB")


def inspect_images(
    paths: Sequence[Path], inspect: Callable[[Path], tuple[bytes, str]] | None = None
) -> tuple[list[bytes], list[str]]:
    """For each file, the digest of its contents and what is wrong with it. One of the two is empty."""
    outcomes: list[tuple[bytes, str]] = []
    with ThreadPoolExecutor(4) as pool, progress(None, "Checking images", total=len(paths)) as bar:
        for start in range(0, len(paths), 256):
            outcomes += pool.map(inspect or _inspect, paths[start : start + 256])
            bar.update(len(outcomes) - start)
    return [digest for digest, _ in outcomes], [fault for _, fault in outcomes]


def _inspect(path: Path) -> tuple[bytes, str]:
    try:
        if not path.is_file():
            return b"", "is missing"
        content = path.read_bytes()
        open_image(io.BytesIO(content), at_least=1)
    except OSError as error:
        return b"", f"cannot be read ({error.strerror})"
    except Exception:  # decoders fail on damaged files in many ways
        return b"", "is corrupt, or not an image of a known kind"
    return hashlib.sha256(content).digest(), ""


def describe_faults(faults: Sequence[str], names: Sequence[str], places: Sequence[str] | None, most: int = 1) -> str:
    """A line for each of the first few broken images. Empty if there is none."""
    broken = [row for row, fault in enumerate(faults) if fault]
    lines = [f'{places[row] + ": " if places else ""}the image "{names[row]}" {faults[row]}.' for row in broken[:most]]
    return "\n".join(lines) + and_more(len(broken) - most + 1, "such image")


def check_images(root: Path, names: Sequence[str], places: Sequence[str] | None = None) -> str:
    """A digest of the images. Up to a limit each is decoded and hashed; past it, only found and measured."""
    paths = [root / name for name in names]
    digests, faults = inspect_images(paths, _inspect if len(paths) <= MAX_DECODED_IN_CHECK else _measure)
    if broken := describe_faults(faults, names, places):
        raise InputError(f"{broken} Replace it, or remove it from the list.")
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _measure(path: Path) -> tuple[bytes, str]:
    size = path.stat().st_size if path.is_file() else 0
    return (f"{path.name} {size}\n".encode(), "") if size else (b"", "is missing or empty")
