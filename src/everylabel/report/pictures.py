"""A user's photographs, as a browser can show them."""

import io
from pathlib import Path

from PIL import ImageDraw

from everylabel.features.crops import Box
from everylabel.features.images import open_image

_BOX_COLOUR = "#ffd400"  # shows on foliage, and on the grey frames of the night


def jpeg(file: Path, longest_side: int, box: Box | None = None) -> bytes:
    """A photograph, upright and without metadata, which may tell where a rare species lives. `box` is drawn on it."""
    image, buffer = open_image(file, at_least=longest_side), io.BytesIO()
    image.thumbnail((longest_side, longest_side))
    if box:
        # The line stands off from the box, so that it hides no part of a small animal.
        gap, line = (max(1, round(share * max(image.size))) for share in (0.008, 0.003))
        left, top = box.x * image.width, box.y * image.height
        right, bottom = left + box.width * image.width, top + box.height * image.height
        ImageDraw.Draw(image).rectangle((left - gap, top - gap, right + gap, bottom + gap), None, _BOX_COLOUR, line)
    image.info.clear()
    image.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()
