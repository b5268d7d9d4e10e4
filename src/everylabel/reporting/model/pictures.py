"""A user's photographs, as a browser can show them."""

import io
from pathlib import Path

from everylabel.datasets.images import open_image


def jpeg(file: Path, longest_side: int) -> bytes:
    """Upright and without metadata, which may tell where a rare species lives."""
    image, buffer = open_image(file, at_least=longest_side), io.BytesIO()
    image.thumbnail((longest_side, longest_side))
    image.info.clear()
    image.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()
