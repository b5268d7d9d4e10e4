"""From image files to batches of uint8 squares on a device. A batch depends only on its number and the seed."""

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from everylabel.common.messages import InputError
from everylabel.features.crops import Boxes, open_crop
from everylabel.features.images import open_image
from everylabel.features.settings import Framing


class View(NamedTuple):
    """Which part of which image."""

    row: int
    top: int
    left: int
    is_flipped: bool


@dataclass(frozen=True)
class InOrder:
    """Every image once, cropped in the centre."""

    count: int
    batch_size: int

    def __len__(self) -> int:
        return -(-self.count // self.batch_size)

    def views(self, step: int, slack: int) -> list[View]:
        rows = range(step * self.batch_size, min(self.count, (step + 1) * self.batch_size))
        return [View(row, slack // 2, slack // 2, False) for row in rows]


@dataclass(frozen=True)
class Shuffled:
    """One shuffled pass after another, cut into full batches, with random crops and flips."""

    count: int
    batch_size: int
    steps: int
    seed: int

    def __len__(self) -> int:
        return self.steps

    def views(self, step: int, slack: int) -> list[View]:
        places = (divmod(step * self.batch_size + offset, self.count) for offset in range(self.batch_size))
        rows = [int(_permutation(self.count, self.seed, lap)[place]) for lap, place in places]
        draws = np.random.default_rng([self.seed, 1, step]).integers([slack + 1, slack + 1, 2], size=(len(rows), 3))
        return [View(row, top, left, bool(flip)) for row, (top, left, flip) in zip(rows, draws.tolist(), strict=True)]


@lru_cache(maxsize=2)
def _permutation(count: int, seed: int, lap: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, 0, lap]).permutation(count)


class ImageBatches(Dataset[Any]):
    def __init__(
        self,
        paths: Sequence[Path],
        order: InOrder | Shuffled,
        sizes: tuple[int, int],
        *,
        interpolation: str = "bilinear",
        cache: bool = False,
        framing: Framing = "squash",
        skip_unreadable: bool = False,
        boxes: Boxes | None = None,
    ):
        """`sizes` are the sides of the resized square and of the crop."""
        self.paths = np.array([os.fsencode(path) for path in paths])  # workers would each copy a list, bit by bit
        self.order, self.interpolation, self.framing = order, interpolation, framing
        self.skip_unreadable, self.boxes = skip_unreadable, boxes or {}
        self.image_size, self.crop_size = sizes
        self.cache = SquareCache(len(paths), self.image_size) if cache else None

    def stream(
        self, device: torch.device, workers: int = 0, start: int = 0
    ) -> Generator[tuple[Tensor, Tensor], None, None]:
        """Each batch's rows, and its images as (batch, height, width, 3). Close it to stop the workers early."""
        steps = range(start, len(self.order))
        if workers and not _can_fork():
            batches = in_threads(self.__getitem__, steps, workers)
        else:
            batches = iter(self._loader(steps, workers, device))
        for rows, images in map(unpacked, batches):
            if len(rows):
                yield rows, images.to(device, non_blocking=True)

    def _loader(self, steps: range, workers: int, device: torch.device) -> DataLoader[Any]:
        return DataLoader(
            self,
            batch_size=None,
            sampler=steps,
            num_workers=workers,
            pin_memory=device.type == "cuda",
            worker_init_fn=_leave_signals_to_the_parent,
            multiprocessing_context="fork" if workers else None,
            generator=torch.Generator(),  # or it would draw from the global one, which dropout uses
        )

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor] | str:
        """A fault comes back as its message, since an exception would bring a worker's traceback."""
        views = self.order.views(step, self.image_size - self.crop_size)
        crops = torch.empty(len(views), self.crop_size, self.crop_size, 3, dtype=torch.uint8)
        readable: list[int] = []
        for view in views:  # one at a time, while it is in the processor's cache
            try:
                crops[len(readable)] = self._crop(self._square(view.row), view)
                readable.append(view.row)
            except MemoryError:
                return f"{os.fsdecode(self.paths[view.row])} is too large for the memory that is free. Scale it down."
            except (InputError, OSError) as error:
                if not self.skip_unreadable:
                    return str(error)
        return torch.tensor(readable), crops[: len(readable)]

    def _square(self, row: int) -> Tensor:
        def make() -> Tensor:
            path, size = Path(os.fsdecode(self.paths[row])), self.image_size
            image = open_crop(path, self.boxes[path], size) if path in self.boxes else open_image(path, at_least=size)
            return to_square(torch.from_numpy(np.array(image)), self.image_size, self.framing, self.interpolation)

        return self.cache.get(row, make) if self.cache else make()

    def _crop(self, square: Tensor, view: View) -> Tensor:
        crop = square[view.top : view.top + self.crop_size, view.left : view.left + self.crop_size]
        return crop.flip(1) if view.is_flipped else crop


def unpacked(batch: tuple[Tensor, Tensor] | str) -> tuple[Tensor, Tensor]:
    if isinstance(batch, str):
        raise InputError(batch)
    return batch


def in_threads(work: Callable[[int], Any], steps: range, workers: int) -> Iterator[Any]:
    """Each step's result, in order. Decoding and networks release the interpreter's lock, so threads can share them."""
    ahead = deque[Future[Any]]()
    with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        for step in steps:
            ahead.append(pool.submit(work, step))
            if len(ahead) > workers:
                yield ahead.popleft().result()
        yield from (result.result() for result in ahead)


def _can_fork() -> bool:
    """A worker that is spawned instead, as on Windows and macOS, would run the user's script again."""
    return sys.platform == "linux" and multiprocessing.get_start_method(allow_none=True) != "spawn"


def share_threads(threads: int, device: torch.device) -> int:
    """The number of loading workers. A GPU needs all cores but one to feed it; a CPU needs them for itself."""
    torch.set_num_threads(threads if device.type == "cpu" else 1)
    return threads // 8 if device.type == "cpu" else threads - 1


def _leave_signals_to_the_parent(_: int) -> None:
    """A scheduler signals every process of a job, and a dead worker would abort the parent's last checkpoint."""
    for name in {"SIGTERM", "SIGUSR1"} & set(signal.Signals.__members__):  # Windows has no SIGUSR1
        signal.signal(signal.Signals[name], signal.SIG_IGN)


def to_square(pixels: Tensor, side: int, framing: Framing, interpolation: str) -> Tensor:
    """From uint8 pixels as (height, width, 3) to (side, side, 3)."""
    if framing == "squash":
        return _resized(pixels, side, side, interpolation)
    height, width = pixels.shape[:2]
    if framing == "crop":
        kept = min(height, width)
        top, left = (height - kept) // 2, (width - kept) // 2
        return _resized(pixels[top : top + kept, left : left + kept], side, side, interpolation)
    scale = side / max(height, width)
    return _padded(_resized(pixels, max(1, round(height * scale)), max(1, round(width * scale)), interpolation), side)


def _resized(pixels: Tensor, height: int, width: int, interpolation: str) -> Tensor:
    if pixels.shape[:2] == (height, width):
        return pixels
    source = pixels[None].permute(0, 3, 1, 2)  # torch resizes uint8 several times faster than Pillow
    return functional.interpolate(source, (height, width), mode=interpolation, antialias=True)[0].permute(1, 2, 0)


def _padded(pixels: Tensor, side: int) -> Tensor:
    """The margins get the median colour of the image's edge, so a specimen on a plain ground gains no outline."""
    edge = torch.cat([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    square = edge.median(dim=0).values.repeat(side, side, 1)
    height, width = pixels.shape[:2]
    top, left = (side - height) // 2, (side - width) // 2
    square[top : top + height, left : left + width] = pixels
    return square


class SquareCache:
    """Keeps each resized image on the local disk, so that only the first epoch decodes it.

    The file has no name, so it goes with the job however that ends. Forked workers share it.
    """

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
