"""A frozen backbone's features for a list of images."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import torch
from torch import nn

from everylabel.common.progress import progress
from everylabel.features.backbones import Backbone
from everylabel.features.devices import autocast, best_device
from everylabel.features.pipeline import ImageBatches, InOrder, share_threads
from everylabel.features.projection import Features
from everylabel.features.settings import BackboneSettings

# Pixels per batch. Small batches keep a CPU's activations in its cache.
_BATCH_PIXELS = {"cpu": 4 * 224**2, "cuda": 128 * 224**2}


def extract_features(
    paths: Sequence[Path],
    training: BackboneSettings,
    weights: Path,
    *,
    threads: int | None = None,
    device: torch.device | None = None,
) -> Features:
    """A row per image. Runs on a GPU if there is one."""
    device = device or best_device()
    workers = share_threads(threads or torch.get_num_threads(), device)
    backbone = Backbone(training.backbone, weights, training.crop).eval()
    backbone.network = _fold_batch_norms(backbone.network)
    backbone.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    order = InOrder(len(paths), max(1, _BATCH_PIXELS[device.type] // training.crop**2))
    batches = ImageBatches(paths, order, (training.image_size, training.crop), interpolation="bicubic")
    features = np.empty((len(paths), backbone.width), np.float32)
    with (
        torch.inference_mode(),
        autocast(device, training.precision == "reduced"),
        closing(batches.stream(device, workers)) as stream,
        progress(None, "Extracting features", total=len(paths), unit=" images") as bar,
    ):
        for rows, images in stream:
            features[rows.numpy()] = backbone(images).float().cpu().numpy()
            bar.update(len(rows))
    return features


def _fold_batch_norms(network: nn.Module) -> nn.Module:
    """Merges each into the convolution before it, which changes only rounding."""
    from torch.fx.experimental.optimization import fuse

    if any(type(module) is nn.BatchNorm2d for module in network.modules()):
        with suppress(torch.fx.proxy.TraceError, TypeError, RuntimeError):  # some networks cannot be traced
            return fuse(network)
    return network
