"""Runs a frozen network over image files."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

import torch
from torch import Tensor, nn

from everylabel.features.crops import Boxes
from everylabel.features.devices import autocast, best_device, has_reduced_precision, reduced_dtype
from everylabel.features.pipeline import ImageBatches, InOrder, in_threads, unpacked
from everylabel.features.projection import Features
from everylabel.features.settings import HALVES, INTEGERS, SINGLE, BackboneSettings, Recipe

# Pixels per batch. Small batches keep a CPU's activations in its cache.
_BATCH_PIXELS = {"cpu": 4 * 224**2, "mps": 32 * 224**2, "cuda": 128 * 224**2}


@dataclass
class Embedder:
    """A network that takes uint8 images as (batch, height, width, 3), rebuilt for speed and not for training."""

    network: nn.Module
    settings: BackboneSettings
    recipe: Recipe
    formats: Sequence[str]  # of numbers. It computes in the fastest of them that this machine has, or else in float32.
    threads: int | None = None  # by default, all that torch has

    def __post_init__(self) -> None:
        self.device = torch.device("cpu") if list(self.formats) == [INTEGERS] else best_device(allow_mps=True)
        for name, child in self.network.eval().named_children():
            setattr(self.network, name, _fold_batch_norms(child))
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        half = str(reduced_dtype(self.device)).removeprefix("torch.")
        self.numbers = half if half in self.formats and has_reduced_precision(self.device) else SINGLE
        self.batch_size = max(1, _BATCH_PIXELS[self.device.type] // self.settings.crop**2)
        if INTEGERS in self.formats and self.device.type == "cpu":
            from everylabel.features.quantization import quantize

            # Unless the patches count, nothing reads them after the last block.
            quantize(self.network, None if self.recipe.with_mean_patch else max(self.recipe.blocks, default=None))
            self.numbers, self.batch_size = INTEGERS, 1

    def embed(
        self, paths: Sequence[Path], boxes: Boxes | None = None, *, skip_unreadable: bool = False
    ) -> Iterator[tuple[int, Features]]:
        """Each image's position in `paths` and its embedding, in order."""
        batches = ImageBatches(
            paths,
            InOrder(len(paths), self.batch_size),
            (self.settings.image_size, self.settings.crop),
            interpolation=self.recipe.interpolation,
            framing=self.recipe.framing,
            skip_unreadable=skip_unreadable,
            boxes=boxes,
        )
        torch_threads = torch.get_num_threads()
        cores, steps = self.threads or torch_threads, range(len(batches.order))
        if self.device.type == "cpu":  # each core decodes and embeds batches of its own
            results = in_threads(lambda step: self._embedded(*unpacked(batches[step])), steps, cores)
        else:  # all cores but one feed the GPU
            results = starmap(self._embedded, batches.stream(self.device, cores - 1))
        torch.set_num_threads(1)
        try:
            for result in results:
                yield from result
        finally:
            torch.set_num_threads(torch_threads)

    def _embedded(self, rows: Tensor, images: Tensor) -> list[tuple[int, Features]]:
        with torch.inference_mode(), autocast(self.device, self.numbers in HALVES):
            embeddings = self.network(images).float().cpu().numpy() if len(rows) else []
        return list(zip(rows.tolist(), embeddings, strict=True))


def _fold_batch_norms(network: nn.Module) -> nn.Module:
    """Merges each into the convolution before it, which changes only rounding."""
    if any(type(module) is nn.BatchNorm2d for module in network.modules()):
        from torch.fx.experimental.optimization import fuse

        with suppress(torch.fx.proxy.TraceError, TypeError, RuntimeError):  # some networks cannot be traced
            return fuse(network)
    return network
