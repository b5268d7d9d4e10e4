"""Does every method learn at the rates of config/paper.yaml? Its first steps, on small stand-ins for its datasets.

python benchmarks/paper_rates.py [--datasets NAME...] [--methods NAME...] [--backbone NAME] [--full-head-rate]

The network, rates, momentum and decay are the study's. Only training images are read.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from everylabel.common.archives import as_folder
from everylabel.common.settings import merge
from everylabel.features.cache import default_cache
from everylabel.features.photographs import Extractor
from everylabel.features.pipeline import ImageBatches, Shuffled
from everylabel.features.projection import Projection
from everylabel.features.weights import download_weights
from everylabel.methods import LABEL_METHODS, METHODS, create_method
from everylabel.noise import apply_noise
from everylabel.studies.datasets.formats import FORMATS
from everylabel.studies.datasets.locate import data_folder
from everylabel.studies.loading import load_study
from everylabel.training.finetune import Finetuner, learning_rate
from everylabel.training.settings import Training

STEPS, BATCH, IMAGES = 30, 32, 960  # so no image is seen twice, unless a method drops some
STAND_INS = {  # archive, format, side of the crop
    "nabirds": ("birds100.tar.gz", "table", 64),
    "ilsvrc2012": ("tiny-imagenet-sample.tar.gz", "tiny_imagenet", 32),
}


def first_steps(tuner: Finetuner, paths: list[Path], targets: np.ndarray) -> str:
    losses, rate = [], learning_rate(tuner.training.finetune, 0)
    for rows, images in ImageBatches(paths, Shuffled(len(paths), BATCH, STEPS, 0), tuner.sizes).stream(tuner.device):
        losses.append(tuner.step(images, torch.as_tensor(targets)[rows].to(tuner.device), rate).item())
    with torch.no_grad():
        active = (tuner.network.features(images) > 0).float().mean()
    return f"{rate} | {losses[0]:.2f} | {max(losses):.2f} | {np.mean(losses[-5:]):.2f} | {active:.1%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", default=list(STAND_INS))
    parser.add_argument("--methods", nargs="+", default=LABEL_METHODS)
    parser.add_argument("--backbone")
    parser.add_argument("--full-head-rate", action="store_true", help="ignore the methods' head_lr_share")
    options, paper = parser.parse_args(), load_study({"extends": "paper"})
    print("| Schedule of | Method | Rate | First loss | Highest | Last five | Active units |\n" + "| --- " * 7 + "|")
    for dataset in options.datasets:
        (archive, layout, side), own = STAND_INS[dataset], paper.datasets[dataset].training
        small = {"image_size": side * 8 // 7, "crop_size": side, "backbone": options.backbone or own.backbone}
        training = Training(**merge(own.model_dump(), small))
        weights = None if own.weights == "scratch" else download_weights(training.backbone)
        with as_folder(data_folder() / archive) as folder:
            reader, root = FORMATS[layout].reader(), FORMATS[layout].folder.find_root(folder)
            samples = reader.read_samples(root, tree := reader.read_hierarchy(root))[0]
            samples = samples.select(np.random.default_rng(0).permutation(len(samples.labels))[:IMAGES])
            paths, labels = samples.images.paths(), apply_noise(tree, samples.labels, "relabel", 0.5, seed=0)
            for name in (name for name in options.methods if weights or not METHODS[name].needs_features):
                method, features = create_method(name, tree), None
                if options.full_head_rate:
                    type(method).head_lr_share = 1
                if METHODS[name].needs_features:
                    features = Projection.fit(raw := Extractor(training, weights).features(paths, default_cache()))(raw)
                rows, targets = method.prepare(labels, features=features)
                result = first_steps(Finetuner(method, training, weights), [paths[row] for row in rows], targets)
                print(f"| {dataset} | {name} | {result} |", flush=True)
