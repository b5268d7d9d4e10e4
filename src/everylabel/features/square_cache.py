"""Keeps each resized image on the local disk, so that only the first epoch decodes it."""

import os
import shutil
import tempfile
from collections.abc import Callable

import torch
from torch import Tensor

from everylabel.common.messages import InputError


class SquareCache:
    """The file has no name, so it goes with the job however that ends. Forked workers share it."""

    def __init__(self, count: int, side: int):
        self.side, self.record = side, 1 + 3 * side**2  # a byte that says "written", then the pixels
        if (needed := count * self.record) > shutil.disk_usage(folder := tempfile.gettempdir()).free:
            raise InputError(f"cache_images needs {needed / 1e9:.0f} GB in {folder}. Set TMPDIR, or turn it off.")
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (open for as long as the cache lives)

    def get(self, row: int, make: Callable[[], Tensor]) -> Tensor:
        """The image as (side, side, 3). `make` is called only if it is not on the disk yet."""
        descriptor, start = self.file.fileno(), row * self.record
        if os.pread(descriptor, 1, start) == b"\1":
            square = torch.empty(self.side, self.side, 3, dtype=torch.uint8)
            os.preadv(descriptor, [square.numpy().data], start + 1)
            return square
        square = make().contiguous()
        if os.pwrite(descriptor, square.numpy().data, start + 1) == self.record - 1:
            os.pwrite(descriptor, b"\1", start)
        return square
