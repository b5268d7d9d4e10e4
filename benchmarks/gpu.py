"""Fine-tuning throughput at the paper's two settings. Needs only the library, and no network.

python benchmarks/gpu.py [--compile]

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
from typing import Any

import torch
import torchvision
from generated import write_photographs
from timing import Row, print_table
from torch.utils.data import DataLoader, RandomSampler
from torchvision import transforms

from everylabel import Hierarchy
from everylabel.features.devices import best_device, hardware
from everylabel.features.pipeline import ImageBatches, Shuffled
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
    with closing(ImageBatches(paths, order, sides).stream(DEVICE, tuner.workers)) as stream:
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu-decode", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--compile", action="store_true")
    chosen = Finetune(**vars(parser.parse_args()))
    title = f"Fine-tuning ResNet-50 on {hardware(DEVICE)}, generated JPEGs" + "; GPU figures not measured" * (
        not ON_GPU
    )
    with TemporaryDirectory() as scratch:
        print_table(title, (row for name in SETTINGS for row in compare(name, Path(scratch, name), chosen)))
