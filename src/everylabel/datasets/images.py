"""Opens image files, and finds the broken ones before any training does."""

import hashlib
import io
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile

from everylabel.common.errors import InputError, and_more
from everylabel.common.progress import progress
from everylabel.datasets.file_names import is_address

MAX_DECODED_IN_CHECK = 100_000
MAX_JPEG_PIXELS = 500_000_000
_UPRIGHT = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class _TooLargeError(InputError):
    pass


def open_image(file: Path | IO[bytes], at_least: int | None = None) -> Image.Image:
    """Upright RGB, whatever the file's name claims. A JPEG is decoded no larger than `at_least` pixels need."""
    try:
        with _open(file) as stored:
            if at_least:
                stored.draft(None, (at_least, at_least))
            stored.load()
            image = _upright(stored)
    except Image.DecompressionBombError:
        raise _TooLargeError(f"{file} {_too_large()}. Scale it down.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{file} is not a readable image ({type(error).__name__}). Replace or remove it.") from None
    if image.mode.startswith("I;16") or (image.mode, stored.format) == ("I", "PPM"):  # converting would clip at 255
        return Image.fromarray((np.asarray(image) // 257).astype(np.uint8)).convert("RGB")
    return image if image.mode == "RGB" else image.convert("RGB")


def _open(file: Path | IO[bytes]) -> Image.Image:
    """Phones take photographs past Pillow's limit, which a JPEG need not keep: it decodes at an eighth of its size."""
    try:
        jpeg = JpegImageFile(file)
    except SyntaxError:
        return Image.open(file)
    if jpeg.width * jpeg.height > MAX_JPEG_PIXELS:
        jpeg.close()
        raise Image.DecompressionBombError
    return jpeg


def _upright(image: Image.Image) -> Image.Image:
    """`ImageOps.exif_transpose` also rewrites the other tags, and fails on any that a camera got wrong."""
    with suppress(Exception):  # EXIF can be damaged in many ways, none of which harms the pixels
        if (turn := _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
            return image.transpose(turn)
    return image


def _too_large() -> str:
    limits = MAX_JPEG_PIXELS, 2 * (Image.MAX_IMAGE_PIXELS or 0)
    return f"is past the limit of {limits[0] / 1e6:.0f} megapixels for a JPEG, or {limits[1] / 1e6:.0f} for other kinds"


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
    except _TooLargeError:
        return b"", _too_large()
    except OSError as error:
        return b"", f"cannot be read ({error.strerror})"
    except Exception:  # decoders fail on damaged files in many ways
        return b"", "is corrupt, or not an image of a known kind"
    return hashlib.sha256(content).digest(), ""


def describe_faults(faults: Sequence[str], names: Sequence[str], places: Sequence[str] | None, most: int = 1) -> str:
    """A line for each of the first few broken images. Empty if there is none."""
    broken = [row for row, fault in enumerate(faults) if fault]
    lines = [f'{places[row] + ": " if places else ""}the image "{names[row]}" {faults[row]}.' for row in broken[:most]]
    advice = ""
    if addresses := sum(is_address(names[row]) for row in broken):
        advice = (
            f"\nImages that are only web addresses: {addresses:,}. `everylabel convert --fetch` downloads those on "
            "http(s); for others, put the files into images/, or add a features.npy."
        )
    return "\n".join(lines) + and_more(len(broken) - most + 1, "such image") + advice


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
