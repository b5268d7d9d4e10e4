"""Trains a softmax over all leaves, and keeps the backbone's weights for other runs to start from."""

from pathlib import Path

import numpy as np

from everylabel.common.errors import InputError
from everylabel.common.files import copy_file, file_digest
from everylabel.common.steps import run_step
from everylabel.datasets.prepared import ImageSet
from everylabel.hierarchy import Hierarchy
from everylabel.methods import create_method
from everylabel.training.settings import Training
from everylabel.training.store import StoredRun

ENOUGH_TO_JUDGE = 500  # images; with fewer, staying at chance is only logged


def main(
    training: Training,
    hierarchy: Path,
    train: Path,
    labels: Path,
    weights: Path | None,
    code: str,
    store: Path,
    threads: int,
    out: Path,
) -> None:
    images = ImageSet.read(train)
    inputs = [path and file_digest(path) for path in (hierarchy, labels, weights)]
    stored = StoredRun(store, training.for_result(), inputs, images.digest, code, suffix=".safetensors")
    if not stored.is_finished():
        from everylabel.training.finetune import Finetuner

        tree, leaves = Hierarchy.read(hierarchy), np.load(labels)
        softmax = create_method("leaves_only", tree)
        tuner = Finetuner(softmax, training, weights, threads=threads)
        with stored.checkpoint(training.finetune.checkpoint_minutes) as checkpoint:
            tuner.train(images.paths(), softmax.prepare(leaves), checkpoint)
            if tuner.check_learning(images.paths(), tree.leaves_under[leaves]) and len(images) >= ENOUGH_TO_JUDGE:
                raise InputError(
                    "Pre-training stayed at chance, so no run starts from it. Change pretraining.training.finetune, "
                    "or give other `weights`."
                )
            tuner.network.backbone.save(stored.path)
    copy_file(stored.path, out)


if __name__ == "__main__":
    run_step(main)
