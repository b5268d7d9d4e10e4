"""Trains a softmax over all leaves, and keeps the backbone's weights for other runs to start from."""

from pathlib import Path

import numpy as np

from everylabel.common.files import copy_file, file_digest, fingerprint
from everylabel.common.steps import run_step
from everylabel.datasets.prepared import ImageSet
from everylabel.hierarchy import Hierarchy
from everylabel.methods import create_method
from everylabel.training.settings import Training


def main(
    training: Training,
    hierarchy: Path,
    train: Path,
    labels: Path,
    weights: Path | None,
    store: Path,
    threads: int,
    out: Path,
) -> None:
    images = ImageSet.read(train)
    inputs = [path and file_digest(path) for path in (hierarchy, labels, weights)]
    key = fingerprint(training.for_result(), inputs, images.digest)
    result = store / f"{key}.safetensors"
    if not result.exists():
        from everylabel.training.checkpoints import Checkpoint
        from everylabel.training.finetune import Finetuner

        softmax = create_method("leaves_only", Hierarchy.read(hierarchy))
        tuner = Finetuner(softmax, training, weights, threads=threads)
        checkpoint = Checkpoint(store / f"{key}.checkpoint", key, training.finetune.checkpoint_minutes)
        tuner.train(images.paths(), softmax.prepare(np.load(labels)), checkpoint)
        tuner.network.backbone.save(result)
        checkpoint.drop()
    copy_file(result, out)


if __name__ == "__main__":
    run_step(main)
