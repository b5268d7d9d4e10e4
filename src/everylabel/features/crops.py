"""The part of a photograph that a network sees where a box says where the animal is."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from everylabel.features.images import open_image

MARGIN = 1.3  # the square's side over the box's longer one, so that a tight box cuts off no ear or tail
_SMALLEST_SIDE = 8  # pixels


class Box(NamedTuple):
    """Where something is, in shares of the upright image, from its top left."""

    x: float
    y: float
    width: float
    height: float


Boxes = Mapping[Path, Box]  # by the path of the photograph


def crop_digests(paths: Sequence[Path], digests: Sequence[bytes], boxes: Boxes) -> list[bytes]:
    """What the cache knows each picture by: the digest of its file, joined with its box if it has one."""
    return [
        hashlib.sha256(digest + repr((MARGIN, *boxes[path])).encode()).digest() if digest and path in boxes else digest
        for path, digest in zip(paths, digests, strict=True)
    ]


def open_crop(path: Path, box: Box, at_least: int) -> Image.Image:
    """A square around the box, moved inside the photograph where it would reach past an edge."""
    share = min(1, MARGIN * max(box.width, box.height))
    image = open_image(path, at_least=math.ceil(at_least / share))
    side = max(MARGIN * box.width * image.width, MARGIN * box.height * image.height, _SMALLEST_SIDE)
    left, right = _span((box.x + box.width / 2) * image.width, side, image.width)
    top, bottom = _span((box.y + box.height / 2) * image.height, side, image.height)
    return image.crop((left, top, right, bottom))


def _span(centre: float, side: float, limit: int) -> tuple[int, int]:
    length = min(round(side), limit)
    start = min(max(round(centre - length / 2), 0), limit - length)
    return start, start + length
