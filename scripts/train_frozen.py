"""Trains a head for each noise setting of one dataset, method and seed, and ranks the leaves for the test images."""

import time
from pathlib import Path

import numpy as np
import torch

from everylabel.common.progress import progress
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.methods import create_method
from everylabel.noise.setting import NoiseSetting
from everylabel.training.frozen import leaf_log_probabilities, train_frozen
from everylabel.training.predictions import Run, guess_leaves, rank_leaves, run_facts, write_runs
from everylabel.training.settings import MethodSettings


def main(
    dataset: str,
    method: str,
    settings: MethodSettings,
    seed: int,
    hierarchy: Path,
    train: Path,
    test: Path,
    labels: list[Path],
    threads: int,
    out: Path,
) -> None:
    torch.set_num_threads(threads)
    tree, train_features, test_features = Hierarchy.read(hierarchy), np.load(train), np.load(test)
    learner = create_method(method, tree, **settings.options)
    runs = []
    for path in progress(labels, f"{dataset}, {method}, seed {seed}", unit=" runs"):
        started, noisy = time.monotonic(), np.load(path)
        head, samples = train_frozen(learner, train_features, noisy, seed=seed, penalty=settings.penalty)
        if samples:
            ranking = rank_leaves(leaf_log_probabilities(learner, head, test_features))
        else:
            ranking = guess_leaves(len(test_features), len(tree.leaves), seed)
        facts = run_facts(dataset, method, NoiseSetting.parse(path.stem), seed, tree, noisy, samples)
        runs.append(Run(facts | {"seconds": round(time.monotonic() - started, 2), "hardware": "CPU"}, ranking))
    write_runs(out, runs)


if __name__ == "__main__":
    run_step(main)
