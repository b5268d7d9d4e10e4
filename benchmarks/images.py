"""From JPEGs to batches, and to features, on one core."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import timm
import torch
from generated import write_photographs
from safetensors.torch import load_file
from timing import Row, faster, medians, print_table
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

from everylabel.features.devices import has_reduced_precision
from everylabel.features.photographs import Extractor
from everylabel.features.pipeline import ImageBatches, InOrder, Shuffled
from everylabel.features.weights import download_weights
from everylabel.training.settings import Training

CPU = torch.device("cpu")
COUNT = 64
TO_FLOATS = [
    transforms.ToTensor(),
    transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD),
]


def input_pipeline(folder: Path, name: str, size: tuple[int, int], sides: tuple[int, int]) -> Iterator[Row]:
    """Ours leaves scaling to the device, as part of the network."""
    paths, resize = write_photographs(folder, COUNT, size), transforms.Resize((sides[0], sides[0]))
    centred = ImageFolder(folder, transforms.Compose([resize, transforms.CenterCrop(sides[1]), np.array]))
    _, ours = next(ImageBatches(paths, InOrder(COUNT, 1), sides).stream(CPU))
    assert np.abs(ours[0].numpy().astype(int) - centred[0][0]).mean() < 1.5

    steps = [resize, transforms.RandomCrop(sides[1]), transforms.RandomHorizontalFlip(), *TO_FLOATS]
    plain = DataLoader(ImageFolder(folder, transforms.Compose(steps)), 32, shuffle=True)
    direct, cached = (
        ImageBatches(paths, Shuffled(COUNT, 32, COUNT // 32, 0), sides, cache=own) for own in (False, True)
    )
    epochs = [lambda own=own: sum(1 for _ in own.stream(CPU)) for own in (direct, cached)]
    theirs, *seconds = (own / COUNT for own in medians(lambda: sum(1 for _ in plain), *epochs, repeats=7))
    work = f"An image into a batch, {name}: {size[0]}×{size[1]} to {sides[0]}, cropped to {sides[1]}"
    yield faster(work, "`ImageFolder`", seconds[0], theirs, 2)
    yield faster("The same with `cache_images`, after the first epoch", "`ImageFolder`", seconds[1], theirs, 2)


def feature_extraction(folder: Path) -> Iterator[Row]:
    paths, training = write_photographs(folder, 32, (500, 375)), Training()
    weights, results = download_weights(training.backbone), {}

    def plain() -> None:
        model = timm.create_model(training.backbone, num_classes=0).eval()
        model.load_state_dict(load_file(weights), strict=False)
        steps = [transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC), *TO_FLOATS]
        with torch.inference_mode():
            batches = DataLoader(ImageFolder(folder, transforms.Compose(steps)), 16)
            results["plain"] = torch.cat([model(images) for images, _ in batches]).numpy()

    def ours(precision: str) -> None:
        results[precision] = Extractor(Training(precision=precision), weights).features(
            paths, Path(mkdtemp(dir=folder))
        )

    precisions = ["float32", *["reduced"] * has_reduced_precision(CPU)]
    theirs, *seconds = medians(plain, *(lambda own=own: ours(own) for own in precisions), repeats=3, warm_up=False)
    for precision, own in zip(precisions, seconds, strict=True):
        assert np.corrcoef(results["plain"].ravel(), results[precision].ravel())[0, 1] > 0.99
        yield faster(f"ResNet-50 features of 32 JPEGs, {precision}", "a plain timm loop", own, theirs, 1.15)
    if not has_reduced_precision(CPU):
        yield Row("The same in reduced precision", "a plain timm loop", "not measured: this CPU has no bfloat16")


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        yield from input_pipeline(Path(scratch, "large"), "NABirds' setting", (1024, 683), (512, 448))
        yield from input_pipeline(Path(scratch, "small"), "ILSVRC's setting", (500, 375), (256, 224))
        yield from feature_extraction(Path(scratch, "features"))


if __name__ == "__main__":
    torch.set_num_threads(1)
    print_table("Images (generated JPEGs, one core)", rows())
