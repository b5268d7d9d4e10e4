"""Opens image files, and finds the broken ones before any training does."""

import hashlib
import io
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from threading import Lock
from typing import IO, Any, Literal

import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from pillow_heif import register_heif_opener

from everylabel.common.messages import InputError, and_more, progress
from everylabel.features.pixels import as_seen, to_eight_bits

Depth = Literal["decode", "hash", "measure"]  # how closely a file is inspected

MAX_JPEG_PIXELS = 500_000_000
_LARGE = 25_000_000  # pixels. Larger images are decoded one at a time, since each can take gigabytes.
_END_OF_JPEG = b"\xff\xd9"
_LOOKAHEAD = 16  # bytes, of which libjpeg reads up to 8 past those that it decodes
_NO_MEMORY = "is too large for the memory that is free"
_SHADES_OF_14_BITS = 64  # in the high byte of 16

_decoding_a_large_image = Lock()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # at half of the limit that we state
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # editors write megabytes of XMP
register_heif_opener()


class _TooLargeError(InputError):
    def __init__(self, file: object, fault: str):
        super().__init__(f"{file} {fault}. Scale it down.")
        self.fault = fault


class _Jpeg(JpegImageFile):
    """Some cameras leave out the marker that ends the file. Pillow would take that for a picture that is cut short."""

    ending = b""

    def load_read(self, read_bytes: int) -> bytes:
        if content := super().load_read(read_bytes):
            return content
        if not self.ending:
            self.ending = self._missing_end()
            return self.ending
        return b""

    def _missing_end(self) -> bytes:
        """What lets the decoder finish only if the file holds its whole picture. Given the marker, it always would."""
        if not self.info.get("progressive"):
            return bytes(_LOOKAHEAD)
        # This kind needs the marker. Its last scan is whole if bytes that follow it change nothing.
        assert self.fp
        self.fp.seek(0)
        content = self.fp.read()
        plain, padded = (JpegImageFile(io.BytesIO(content + more + _END_OF_JPEG)) for more in (b"", b"U" * _LOOKAHEAD))
        return _END_OF_JPEG if plain.tobytes() == padded.tobytes() else b""


def open_image(file: Path | IO[bytes], at_least: int | None = None) -> Image.Image:
    """Upright RGB as a viewer shows it, whatever the file's name claims.

    A JPEG is decoded no larger than `at_least` pixels need.
    """
    try:
        with _open(file) as stored:
            if at_least:
                stored.draft(None, (at_least, at_least))
            with _decoding_a_large_image if stored.width * stored.height > _LARGE else nullcontext():
                return _decoded(stored, file)
    except Image.DecompressionBombError:
        for_others = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        limits = f"{MAX_JPEG_PIXELS / 1e6:.0f} megapixels for a JPEG, or {for_others / 1e6:.0f} for other kinds"
        raise _TooLargeError(file, f"is past the limit of {limits}") from None
    except MemoryError:
        raise _TooLargeError(file, _NO_MEMORY) from None
    except (OSError, ValueError, SyntaxError) as error:
        if "out of memory" in str(error):  # as Pillow's decoders report it
            raise _TooLargeError(file, _NO_MEMORY) from None
        raise InputError(f"{file} is not a readable image ({type(error).__name__}). Replace or remove it.") from None


def _decoded(stored: ImageFile, file: Path | IO[bytes]) -> Image.Image:
    has_deep_colour = stored.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in stored.tile)
    stored.load()
    if has_deep_colour and stored.format in ("PNG", "TIFF"):
        return _deep_colour(_upright(stored), file)
    return as_seen(_upright(stored), dict(getattr(stored, "tag_v2", {})))


def read_exif(file: Path) -> dict[int, object]:
    """The tags of the image and of its exposure. Empty where they cannot be read."""
    with suppress(Exception), _open(file) as stored:  # EXIF can be damaged in many ways
        exif = stored.getexif()
        return {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    return {}


def _open(file: Path | IO[bytes]) -> ImageFile:
    """Phones take photographs past Pillow's limit, which a JPEG need not keep: it decodes at an eighth of its size."""
    try:
        jpeg = _Jpeg(file)
    except SyntaxError:
        return Image.open(file)
    if jpeg.width * jpeg.height > MAX_JPEG_PIXELS:
        jpeg.close()
        raise Image.DecompressionBombError
    return jpeg


def _deep_colour(high_bytes: Image.Image, file: Path | IO[bytes]) -> Image.Image:
    """Of 16-bit colour Pillow keeps only the high bytes, which are nearly black if the sensor had 12 bits.

    Decoding such a file again, as if its byte order were the other one, gives the low bytes.
    """
    high = np.asarray(high_bytes)[..., :3]
    if np.ptp(high) >= _SHADES_OF_14_BITS:
        return as_seen(high_bytes, {})
    with _open(file) as stored:
        stored.tile = [tile._replace(args=_other_byte_order(tile.args)) for tile in stored.tile]
        stored.load()
        low = np.asarray(_upright(stored))[..., :3]
    return Image.fromarray(to_eight_bits(256 * high.astype(np.uint16) + low))


def _other_byte_order(decoder_arguments: Any) -> Any:
    """Pillow names a layout such as RGB;16B, which ends in B for big-endian, L for little-endian or N for native."""
    if isinstance(decoder_arguments, tuple):
        return _other_byte_order(decoder_arguments[0]), *decoder_arguments[1:]
    layout = decoder_arguments.replace(";16N", ";16L" if sys.byteorder == "little" else ";16B")
    return layout[:-1] + ("B" if layout.endswith("L") else "L")


def _upright(image: Image.Image) -> Image.Image:
    try:
        ImageOps.exif_transpose(image, in_place=True)
    except MemoryError:
        raise
    except Exception:  # Pillow turns the pixels first, and then fails to rewrite any tag that a camera got wrong
        pass
    return image


def inspect_images(paths: Sequence[Path], depth: Depth = "decode") -> tuple[list[bytes], list[str]]:
    """For each file, the digest of its contents and what is wrong with it. One of the two is empty.

    "hash" is for a caller that will decode the files anyway. With "measure", a name and a size stand in for the digest.
    """
    outcomes: list[tuple[bytes, str]] = []
    with ThreadPoolExecutor(4) as pool, progress(None, "Checking images", total=len(paths)) as bar:
        for start in range(0, len(paths), 256):
            outcomes += pool.map(partial(_inspect, depth=depth), paths[start : start + 256])
            bar.update(len(outcomes) - start)
    return [digest for digest, _ in outcomes], [fault for _, fault in outcomes]


def _inspect(path: Path, depth: Depth) -> tuple[bytes, str]:
    try:
        if not path.is_file():
            return b"", "is missing"
        if depth == "measure":
            size = path.stat().st_size
            return (f"{path.name} {size}\n".encode(), "") if size else (b"", "is empty")
        content = path.read_bytes()
        if depth == "decode":
            open_image(io.BytesIO(content), at_least=1)
    except _TooLargeError as error:
        return b"", error.fault
    except MemoryError:
        return b"", _NO_MEMORY
    except OSError as error:
        return b"", f"cannot be read ({error.strerror})"
    except Exception:  # decoders fail on damaged files in many ways
        return b"", "is corrupt, or not an image of a known kind"
    return hashlib.sha256(content).digest(), ""


def describe_faults(faults: Sequence[str], names: Sequence[str], places: Sequence[str] | None, most: int = 1) -> str:
    """A line for each of the first few broken images. Empty if there is none."""
    broken = [row for row, fault in enumerate(faults) if fault]
    lines = [
        f'{places[row] + ": " if places and places[row] else ""}the image "{names[row]}" {faults[row]}.'
        for row in broken[:most]
    ]
    advice = ""
    if addresses := sum("://" in names[row] for row in broken):
        advice = (
            f"\nImages that are only web addresses: {addresses:,}. `everylabel convert --fetch` downloads those on "
            "http(s); for others, put the files into images/, or add a features.npy."
        )
    return "\n".join(lines) + and_more(len(broken) - most + 1, "such image") + advice
