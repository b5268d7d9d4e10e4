"""Brings any pixel format to the 8-bit RGB that a person sees in a viewer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

_SENSOR_BITS = (8, 10, 12, 14, 16, 32)
_FEWEST_SHADES = 16  # of 256. A picture that spans fewer looks blank.
_FILL_VALUE = 1e30  # rasters mark pixels without data by the largest floats
_GDAL_NODATA = 42113  # the TIFF tag in which GIS programs name any other such value
_WHITE_IS_ZERO, _UNSIGNED = 0, (1,)  # values of the TIFF tags PhotometricInterpretation and SampleFormat


def as_seen(image: Image.Image, tiff_tags: dict[int, Any]) -> Image.Image:
    """`tiff_tags` are empty for other kinds of file."""
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's conversion would clip these at 255
        return _deep_grey(image, tiff_tags).convert("RGB")
    if image.has_transparency_data:
        return _on_white(image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _on_white(image: Image.Image) -> Image.Image:
    if image.getchannel("A").getbbox() is None:  # some programs leave an unused fourth channel at zero
        return image.convert("RGB")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _deep_grey(image: Image.Image, tiff_tags: dict[int, Any]) -> Image.Image:
    values = np.asarray(image)
    is_unsigned_tiff = bool(tiff_tags) and tiff_tags.get(ExifTags.Base.SampleFormat, _UNSIGNED) == _UNSIGNED
    if image.mode == "I" and is_unsigned_tiff:  # Pillow has only signed integers of 32 bits
        values = values.view(np.uint32)
    shades = to_eight_bits(values, no_data=float(tiff_tags.get(_GDAL_NODATA, "nan")))
    is_negative = tiff_tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
    return Image.fromarray(255 - shades if is_negative else shades)


def to_eight_bits(values: NDArray[Any], no_data: float = np.nan) -> NDArray[np.uint8]:
    """Pixels without data become black."""
    values = values.astype(np.float32)
    has_data = (values > -_FILL_VALUE) & (values < _FILL_VALUE) & (values != no_data)
    if not has_data.any():
        raise ValueError("no pixel has a value")
    darkest = float(values.min(where=has_data, initial=np.inf))
    brightest = float(values.max(where=has_data, initial=-np.inf))
    black, white = _displayed_range(darkest, brightest)
    values[~has_data] = black
    values -= black
    values *= 255 / (white - black)
    values += 1e-3  # keeps 99.99999 from becoming 99
    return values.clip(0, 255, out=values).astype(np.uint8)


def _displayed_range(darkest: float, brightest: float) -> tuple[float, float]:
    """The values that are shown as black and as white.

    A file seldom says how many of its bits the sensor filled, so white is the first usual full scale that holds the
    brightest pixel: 1, 255, 1023, 4095 and so on. Measurements that fit no such scale, such as temperatures, are
    stretched from their lowest to their highest value, as scientific viewers do.
    """
    full_scales = (1, *(2**bits - 1 for bits in _SENSOR_BITS))
    white = next((scale for scale in full_scales if brightest <= scale), brightest)
    is_visible = darkest >= 0 and 256 * (brightest - darkest) / white >= _FEWEST_SHADES
    return (0, white) if is_visible or darkest == brightest else (darkest, brightest)
