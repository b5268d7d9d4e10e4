"""Trains the fixed head on all labels delivered for one dataset, and predicts the test images.

One job serves all strategies, since importing torch takes longer than a strategy's heads. Those of labels that have not
changed are found under their fingerprint.
"""

import time
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from everylabel.budget.delivery import BudgetRun, read_runs, write_runs
from everylabel.budget.fixed_model import TrainingSet, predict_with_head
from everylabel.budget.votes import Slice, take_slice
from everylabel.common.files import copy_file, file_digest
from everylabel.common.messages import progress
from everylabel.common.steps import run_step
from everylabel.features.projection import Features, Projection
from everylabel.training.store import StoredRun


def main(
    labels: list[Path],
    features: Path,
    folds: Path,
    dimensions: int,
    penalty: float,
    code: str,
    store: Path,
    threads: int,
    out: list[Path],
) -> None:
    torch.set_num_threads(threads)
    conditions = [file_digest(features), file_digest(folds), dimensions, penalty, code]

    @lru_cache(maxsize=1)
    def projected(number: int) -> tuple[Slice, Features, Features]:
        part, matrix = take_slice(np.load(folds), number), np.load(features, mmap_mode="r")
        projection = Projection.fit(pool := matrix[part.pool], dimensions)
        return part, projection(pool), projection(matrix[part.test])

    def train(run: BudgetRun) -> BudgetRun:
        (part, pool, test), started = projected(run.facts["slice"]), time.monotonic()
        predictions = predict_with_head(TrainingSet.of(run.arrays, part), pool, test, penalty)
        seconds = round(run.facts["seconds"] + time.monotonic() - started, 2)
        return BudgetRun(run.facts | {"seconds": seconds, "hardware": "CPU"}, predictions)

    slice_by_slice = sorted(zip(labels, out, strict=True), key=lambda pair: pair[0].name)
    for source, target in progress(slice_by_slice, "Training the fixed model", unit=" files"):
        stored = StoredRun(store, file_digest(source), conditions)
        if not stored.is_finished():
            write_runs(stored.path, [train(run) for run in read_runs(source)])
        copy_file(stored.path, target)


if __name__ == "__main__":
    run_step(main)
