"""Fine-tuning at the paper's two settings, and the features of `fit`. Needs only the library, and no network.

python benchmarks/gpu.py [--compile] [--cache-images] [--cores N]

Without a GPU it runs small on the CPU, which shows that it works and says nothing about a GPU.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Any

import torch
import torchvision
from generated import write_photographs
from timing import Row, print_table
from torch.utils.data import DataLoader, RandomSampler
from torchvision import transforms

from everylabel import Hierarchy
from everylabel.features.backbones import Backbone
from everylabel.features.devices import best_device, hardware
from everylabel.features.extraction import Embedder
from everylabel.features.pipeline import ImageBatches, Shuffled
from everylabel.features.settings import HALVES, PHOTOGRAPH_BACKBONE, PHOTOGRAPH_RECIPE, BackboneSettings
from everylabel.methods import create_method
from everylabel.training.finetune import Finetuner
from everylabel.training.settings import Finetune, Training

DEVICE = best_device()
ON_GPU = DEVICE.type == "cuda"
# Name: size of the files, sides of the square and the crop, batch, classes.
SETTINGS = {"NABirds": ((1024, 683), (512, 448), 32, 555), "ILSVRC2012": ((500, 375), (256, 224), 128, 1000)}
WARM_UP, STEPS, ROUNDS = (40, 30, 5) if ON_GPU else (1, 1, 3)  # the warm-up also empties the loaders' queues


def images_per_second(batches: Iterator[Any], step: Callable[[Any], torch.Tensor], batch: int) -> float:
    rates = []
    for count in (WARM_UP, *[STEPS] * ROUNDS):
        started = time.perf_counter()
        losses = [step(own) for own in islice(batches, count)]
        assert torch.stack(losses).isfinite().all()  # also waits for the GPU
        rates.append(count * batch / (time.perf_counter() - started))
    return median(rates[1:])


def plain_rate(folder: Path, sides: tuple[int, int], batch: int, classes: int, workers: int) -> float:
    steps = [
        transforms.Resize((sides[0], sides[0])),
        transforms.RandomCrop(sides[1]),
        transforms.RandomHorizontalFlip(),
    ]
    steps += [transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.25] * 3)]
    images = torchvision.datasets.ImageFolder(folder, transforms.Compose(steps))
    sampler = RandomSampler(images, num_samples=batch * (WARM_UP + STEPS * ROUNDS))
    model = torchvision.models.resnet50(num_classes=classes).to(DEVICE)
    optimiser = torch.optim.SGD(model.parameters(), 1e-4, 0.9, weight_decay=1e-4)

    def step(pair: Any) -> torch.Tensor:
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(pair[0].to(DEVICE)), pair[1].to(DEVICE))
        loss.backward()
        optimiser.step()
        return loss.detach()

    return images_per_second(
        iter(DataLoader(images, batch, sampler=sampler, num_workers=workers, pin_memory=ON_GPU)), step, batch
    )


def compare(name: str, folder: Path, options: Finetune) -> Iterator[Row]:
    size, sides, batch, classes = SETTINGS[name]
    if not ON_GPU:
        batch, sides = batch // 32 + 1, (sides[0] // 4, sides[1] // 4)
    paths = write_photographs(folder, 256 if ON_GPU else 8, size)
    tree = Hierarchy.from_edges((f"class {number}", f"group {number % 25}") for number in range(classes))
    training = Training(regime="finetune", image_size=sides[0], crop_size=sides[1], finetune=options)
    tuner = Finetuner(create_method("chillax", tree), training, None, threads=len(os.sched_getaffinity(0)))
    targets = torch.from_numpy(tree.leaf_nodes[:batch]).to(DEVICE)

    def step(pair: Any) -> torch.Tensor:
        return tuner.step(pair[1], targets, 1e-4)

    order = Shuffled(len(paths), batch, 1 + WARM_UP + STEPS * ROUNDS, 0)
    batches = ImageBatches(paths, order, sides, cache=options.cache_images)
    with closing(batches.stream(DEVICE, tuner.workers)) as stream:
        first = next(stream)
        ours = images_per_second(stream, step, batch)
    on_card = images_per_second(iter(lambda: first, None), step, batch)
    plain = plain_rate(folder, sides, batch, classes, tuner.workers)
    work = f"{name}, batch {batch} at {sides[1]} px: {ours:,.1f} images a second"
    yield Row(
        work, "a plain float32 loop", f"{ours / plain:.2f} times", "2.5 times", ours >= 2.5 * plain if ON_GPU else None
    )
    yield Row(
        work, "data already on the device", f"{ours / on_card:.0%}", "90%", ours >= 0.9 * on_card if ON_GPU else None
    )


def compare_features(folder: Path) -> Row:
    """The weights are random, which does not bear on the time. Both sides start their loaders within it."""
    distinct, repeats = (256, 40) if ON_GPU else (4, 1)
    paths, cores = write_photographs(folder, distinct, (500, 375)) * repeats, len(os.sched_getaffinity(0))
    backbone = Backbone(PHOTOGRAPH_BACKBONE, None, 224, PHOTOGRAPH_RECIPE)
    embedder = Embedder(backbone, BackboneSettings(), PHOTOGRAPH_RECIPE, HALVES, cores)
    steps = [transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC), transforms.ToTensor()]
    images = torchvision.datasets.ImageFolder(folder, transforms.Compose(steps))
    batches = DataLoader(images, 128, sampler=list(range(distinct)) * repeats, num_workers=cores - 1, pin_memory=ON_GPU)
    network = Backbone(PHOTOGRAPH_BACKBONE, None, 224).network.eval().to(DEVICE)

    @torch.inference_mode()
    def plain() -> None:
        for batch, _ in batches:
            network(batch.to(DEVICE)).cpu()

    turns = [(timeit(lambda: list(embedder.embed(paths)), number=1), timeit(plain, number=1)) for _ in range(3)]
    ours, theirs = map(median, zip(*turns, strict=True))
    work = f"Photographs of 500×375: {len(paths) / ours:,.1f} a second"
    return Row(work, "a plain float32 loop", f"{theirs / ours:.2f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)), help="as many as a job would have")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--cache-images", action="store_true")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
    chosen = Finetune(compile=arguments.compile, cache_images=arguments.cache_images)
    machine = f"{hardware(DEVICE)} with {arguments.cores} cores, generated JPEGs"
    with TemporaryDirectory() as scratch:
        rows = (row for name in SETTINGS for row in compare(name, Path(scratch, name), chosen))
        print_table(f"Fine-tuning ResNet-50 on {machine}", rows)
        print_table(f"Features of DINOv2-S on {machine}", [compare_features(Path(scratch, "features"))])
