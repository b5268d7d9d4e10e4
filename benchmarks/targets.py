"""What a further photograph costs `predict`, how its memory grows, and what a refit costs, on one thread.

    python benchmarks/targets.py [time] [memory] [refit]

`refit` needs EVERYLABEL_DATA.
"""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

import pandas as pd
import timm
import torch
from generated import write_photographs
from speed import run
from timing import Row, duration, faster, medians, print_table
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

import everylabel
from everylabel.common.archives import as_folder
from everylabel.features.backbones import Backbone
from everylabel.features.devices import has_reduced_precision
from everylabel.features.settings import PHOTOGRAPH_BACKBONE
from everylabel.features.weights import download_weights
from everylabel.studies.datasets.locate import data_folder

FEW, MANY = 4, 104
PLAIN_BATCH = 16
# The peak that getrusage reports for a child starts at its parent's, so the child reports its own.
PREDICT_AND_PRINT_STATUS = """
import atexit, everylabel.cli
atexit.register(lambda: print(open("/proc/self/status").read()))
everylabel.cli.main()
"""


def fitted_model(folder: Path, image_size: int) -> Path:
    """The default backbone under a head of two meaningless classes."""
    names = [path.name for path in write_photographs(folder, 8, (64, 48))]
    labels = pd.DataFrame({"image": names, "label": ["a", "b"] * 4})
    tree = everylabel.Hierarchy.from_edges([("a", "root"), ("b", "root")])
    options = {"method": "marginal", "image_size": image_size, "cache": folder / "cache"}
    everylabel.fit(labels, folder / "model", hierarchy=tree, images=folder / "class", **options)
    return folder / "model"


def further_photograph(folder: Path, size: tuple[int, int]) -> Row:
    """Ours is the difference between two runs with empty caches, so that neither side pays for loading a model."""
    model, paths = fitted_model(folder / "fit", 224), write_photographs(folder / "new", MANY, size)
    network = Backbone(PHOTOGRAPH_BACKBONE, download_weights(PHOTOGRAPH_BACKBONE), 224).network.eval()
    steps = [
        transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC),
        transforms.ToTensor(),
        transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD),
    ]
    batches = DataLoader(
        ImageFolder(folder / "new", transforms.Compose(steps)), PLAIN_BATCH, sampler=range(PLAIN_BATCH)
    )

    @torch.inference_mode()
    def plain() -> None:
        for images, _ in batches:
            network(images)

    def predict(count: int) -> None:
        everylabel.predict(model, paths[:count], cache=mkdtemp(dir=folder))

    plain_batch, few, many = medians(plain, lambda: predict(FEW), lambda: predict(MANY), repeats=3, warm_up=False)
    ours, theirs = (many - few) / (MANY - FEW), plain_batch / PLAIN_BATCH
    target = 3 if has_reduced_precision(torch.device("cpu")) else 1.7
    return faster(f"A further photograph of {size[0]}×{size[1]}", "a plain float32 timm loop", ours, theirs, target)


def refit(folder: Path) -> Row:
    with as_folder(data_folder() / "camera-trap.tar.gz") as data:
        fit = ["-m", "everylabel", "fit", data / "camera-trap", "--out", "model"]
        run(folder, *fit)
        turns = [(run(folder, *fit)[0], run(folder, "-c", "import torch, timm")[0]) for _ in range(3)]
    ours, imports = map(median, zip(*turns, strict=True))
    result = f"{ours / imports:.2f} times as long ({duration(ours)} against {duration(imports)})"
    return Row("A refit of 1,019 frames", "importing torch and timm", result, "1.3 times", ours / imports <= 1.3)


def peak_memory(folder: Path) -> Row:
    """At 14 px the features are as wide as ever, and cost next to nothing."""
    model, results = fitted_model(folder / "fit", 14), []
    for count in (2000, 20_000):
        write_photographs(photographs := folder / str(count), count, (32, 24))
        arguments = [model, photographs, "--out", folder / "out.csv", "--cache", folder / "cache"]
        command = [sys.executable, "-c", PREDICT_AND_PRINT_STATUS, "predict", *arguments]
        status = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        kilobytes = int(status.partition("VmHWM:")[2].split()[0])
        results.append(f"{kilobytes / 1024:.0f} MB for {count:,}")
    return Row("Peak memory, by the number of photographs", "", "; ".join(results))


if __name__ == "__main__":
    torch.set_num_threads(1)
    with TemporaryDirectory() as scratch:
        jobs = {
            "memory": lambda: peak_memory(Path(scratch, "memory")),
            "refit": lambda: refit(Path(scratch)),
            "time": lambda: further_photograph(Path(scratch, "time"), (500, 375)),
        }
        print_table("Targets (one thread)", (jobs[name]() for name in sys.argv[1:] or jobs))
