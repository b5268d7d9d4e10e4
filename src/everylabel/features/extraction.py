"""Runs a frozen network over image files."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import torch
from torch import nn

from everylabel.common.progress import progress
from everylabel.features.backbones import Backbone
from everylabel.features.bfloat16 import pack_linear_layers
from everylabel.features.crops import Boxes
from everylabel.features.devices import autocast, best_device, number_format_on
from everylabel.features.pipeline import ImageBatches, InOrder, sharing_threads
from everylabel.features.projection import Features
from everylabel.features.quantization import quantize
from everylabel.features.settings import PLAIN, BackboneSettings, Recipe

# Pixels per batch. Small batches keep a CPU's activations in its cache.
_BATCH_PIXELS = {"cpu": 4 * 224**2, "mps": 32 * 224**2, "cuda": 128 * 224**2}


def extract_features(
    paths: Sequence[Path],
    training: BackboneSettings,
    weights: Path,
    *,
    recipe: Recipe = PLAIN,
    threads: int | None = None,
    device: torch.device | str | None = None,
) -> Features:
    """A row per image, without the cache. Runs on a GPU if there is one."""
    backbone = Backbone(training.backbone, weights, training.crop, recipe)
    features = np.empty((len(paths), backbone.width), np.float32)
    for row, embedding in embed_images(backbone, paths, training, recipe, threads=threads, device=device):
        features[row] = embedding
    return features


def embed_images(
    network: nn.Module,
    paths: Sequence[Path],
    settings: BackboneSettings,
    recipe: Recipe,
    *,
    threads: int | None = None,
    device: torch.device | str | None = None,
    skip_unreadable: bool = False,
    boxes: Boxes | None = None,
) -> Iterator[tuple[int, Features]]:
    """Each image's position in `paths` and its embedding, in order.

    `network` takes uint8 images as (batch, height, width, 3). It is rebuilt for speed, and cannot be trained after.
    """
    device = torch.device(device) if device else best_device(allow_mps=True)
    numbers = number_format_on(device, is_reduced=settings.precision == "reduced", is_fast=recipe.is_fast)
    network, is_reduced = _prepared(network, device, numbers, recipe.is_fast), numbers in ("bfloat16", "float16")
    batches = ImageBatches(
        paths,
        InOrder(len(paths), max(1, _BATCH_PIXELS[device.type] // settings.crop**2)),
        (settings.image_size, settings.crop),
        interpolation=recipe.interpolation,
        framing=recipe.framing,
        skip_unreadable=skip_unreadable,
        boxes=boxes,
    )
    with (
        sharing_threads(threads, device) as workers,
        closing(batches.stream(device, workers)) as stream,
        progress(None, "Extracting features", total=len(paths), unit=" images") as bar,
    ):
        for rows, images in stream:
            with torch.inference_mode(), autocast(device, is_reduced):
                embeddings = network(images).float().cpu().numpy()
            yield from zip(rows.tolist(), embeddings, strict=True)
            bar.update(int(rows[-1]) + 1 - bar.n)


def _prepared(network: nn.Module, device: torch.device, numbers: str, is_fast: bool) -> nn.Module:
    for name, child in network.eval().named_children():
        setattr(network, name, _fold_batch_norms(child))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if numbers == "int8":
        quantize(network)
    elif numbers == "bfloat16" and is_fast and device.type == "cpu":
        pack_linear_layers(network)
    return network


def _fold_batch_norms(network: nn.Module) -> nn.Module:
    """Merges each into the convolution before it, which changes only rounding."""
    if any(type(module) is nn.BatchNorm2d for module in network.modules()):
        from torch.fx.experimental.optimization import fuse

        with suppress(torch.fx.proxy.TraceError, TypeError, RuntimeError):  # some networks cannot be traced
            return fuse(network)
    return network
