"""Frozen heads on birds100 against scikit-learn and HiClass, on one thread. Needs the peers."""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from hiclass import LocalClassifierPerParentNode
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from studies import REPOSITORY, Data, development_split, load
from threadpoolctl import threadpool_limits
from timing import Row, duration, faster, medians, print_table

from everylabel import HierarchicalClassifier
from everylabel.common.files import save_array
from everylabel.methods import create_method
from everylabel.noise import apply_noise
from everylabel.noise.setting import NoiseSetting
from everylabel.studies.imprecise.settings import PAPER_GRID
from everylabel.studies.presentation.about import About
from everylabel.training.predictions import read_runs

SEEDS = range(6)
SETTINGS = [NoiseSetting(*level, 0) for level in PAPER_GRID.levels()]


def best_strength(data: Data, method: str) -> float:
    """scikit-learn's C, chosen on the development split as our penalties are. Its time is not counted."""
    held_out, tree = development_split(data.train_labels), data.tree
    rows, targets = create_method(method, tree).prepare(apply_noise(tree, data.train_labels[~held_out], "poisson", 2))
    features, truth = data.train_features, tree.leaf_column[data.train_labels[held_out]]
    models = [
        LogisticRegression(C=strength, max_iter=1000).fit(features[~held_out][rows], targets)
        for strength in (0.01, 0.1, 1, 10, 100)
    ]
    return max(models, key=lambda model: model.score(features[held_out], truth)).C


def script_seconds(name: str, *arguments: Any) -> float:
    before = os.times()
    command = [sys.executable, REPOSITORY / "scripts" / "step.py", name, *map(str, arguments)]
    subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})
    return sum(os.times()[2:4]) - sum(before[2:4])


def table2(data: Data, method: str, folder: Path) -> Iterator[Row]:
    """Ours are the workflow's own jobs, from the raw features. scikit-learn runs one seed, and counts six times."""
    tree, truth, names = data.tree, data.tree.leaf_column[data.test_labels], ("train", "test")
    tree.write(folder / "tree.json")
    About("birds100", "", "birds100", "", "frozen", "", "", [], False).write(folder / "about.json")
    raw, projected, clean = ([folder / f"{name}{end}.npy" for name in names] for end in ("", "_projected", "_labels"))
    arrays = (data.train_features, data.test_features, data.train_labels, data.test_labels)
    for path, array in zip(raw + clean, arrays, strict=True):
        save_array(path, array)
    labels = [folder / str(seed) / f"{setting.name}.npy" for seed in SEEDS for setting in SETTINGS]
    runs, metrics = ([folder / f"{seed}.{suffix}" for seed in SEEDS] for suffix in ("npz", "json"))

    def job(name: str, **options: Any) -> float:
        listed = {key: value if isinstance(value, list | range) else [value] for key, value in options.items()}
        return script_seconds(name, *(part for key, values in listed.items() for part in (f"--{key}", *values)))

    shared = {"hierarchy": folder / "tree.json", "seed": SEEDS}
    around = job("noise", **shared, labels=clean[0], setting=[own.name for own in SETTINGS], shift=0, out=labels)
    training = job("project", features=raw, dimensions=384, out=projected)
    options = {"dataset": "birds100", "method": method, "settings": "{}", "threads": 1, "store": folder / "store"}
    save_array(folder / "bursts.npy", np.arange(len(data.train_labels)))
    options["bursts"] = folder / "bursts.npy"
    training += job("train_frozen", **shared, **options, train=projected[0], test=projected[1], labels=labels, out=runs)
    around += job("evaluate", hierarchy=shared["hierarchy"], labels=clean[1], predictions=runs, out=metrics)
    around += job("table", metrics=metrics, about=folder / "about.json", out=folder / "table2.csv")
    our_top1 = np.mean([run.ranking[:, 0] == truth for run in read_runs(runs[0])])
    strength, scores = best_strength(data, method), []

    def baseline() -> None:
        for path in labels[: len(SETTINGS)]:
            rows, targets = create_method(method, tree).prepare(np.load(path))
            model = LogisticRegression(C=strength, max_iter=1000).fit(data.train_features[rows], targets)
            scores.append(model.score(data.test_features, truth))

    theirs = len(SEEDS) * medians(baseline, repeats=1, warm_up=False)[0]
    also, is_as_good = (
        f"; top-1 {100 * our_top1:.1f} against {100 * np.mean(scores):.1f}",
        our_top1 >= np.mean(scores) - 0.005,
    )
    yield faster(f"Table II of `{method}`, 78 runs", "`LogisticRegression`", training, theirs, 10, also, is_as_good)
    whole = f"{theirs / (training + around):.2f} times faster ({duration(training + around)})"
    yield Row("With the jobs that draw the labels, score and render, which all methods share", "the same", whole)


def lineages(data: Data, labels: NDArray[Any]) -> NDArray[Any]:
    """HiClass takes the path below the root, filled up with empty names."""
    tree = data.tree
    paths = [[tree.nodes[node] for node in tree.ancestors[[label]].indices[1:]] for label in labels]
    return np.array([path + [""] * (tree.depth.max() - len(path)) for path in paths], dtype=object)


def against_hiclass(data: Data, noise: str, level: float) -> Row:
    """Both get the raw features and the same labels. HiClass cannot use those that name the root."""
    tree, strength, top1 = data.tree, best_strength(data, "leaves_only"), {}
    labels, truth = apply_noise(tree, data.train_labels, noise, level), np.array(tree.nodes)[data.test_labels]
    paths, ids = lineages(data, labels[labels != 0]), np.array(tree.nodes)[labels]

    def ours(method: str) -> None:
        predicted = (
            HierarchicalClassifier(tree, method=method).fit(data.train_features, ids).predict(data.test_features)
        )
        top1[method] = 100 * np.mean(predicted == truth)

    def theirs() -> None:
        model = LocalClassifierPerParentNode(LogisticRegression(C=strength)).fit(
            data.train_features[labels != 0], paths
        )
        deepest = [next(name for name in path[::-1] if name) for path in model.predict(data.test_features)]
        top1["hiclass"] = 100 * np.mean(deepest == truth)

    seconds = medians(partial(ours, "chillax"), theirs, repeats=3, warm_up=False)
    ours("refine")
    also = f"; top-1 {top1['chillax']:.1f} against {top1['hiclass']:.1f} (`refine`: {top1['refine']:.1f})"
    work = f"`chillax` fit and predict, {f'{noise} {level:g}' if level else 'no noise'}"
    return faster(work, "HiClass, per parent node", *seconds, 5, also, top1["chillax"] >= top1["hiclass"])


def rows() -> Iterator[Row]:
    data = load("config/birds100.yaml")
    yield from (against_hiclass(data, *setting) for setting in (("none", 0), ("poisson", 2)))
    with TemporaryDirectory() as scratch:
        for method in ("leaves_only", "random_leaf"):
            yield from table2(data, method, Path(scratch))


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        print_table("Frozen heads (birds100, `resnet50.a1_in1k` features, one thread)", rows())
