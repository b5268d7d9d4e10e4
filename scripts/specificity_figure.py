"""Draws correctness against specificity, and writes the curves of all noise settings beside the figure."""

from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.common.spreadsheet import write_csv
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.metrics.specificity import THRESHOLDS, operating_curve
from everylabel.studies.imprecise.dataset_runs import by_dataset
from everylabel.studies.imprecise.figures import specificity_figure
from everylabel.studies.imprecise.runs import KEY
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import read_runs_csv
from everylabel.studies.presentation.style import save_figure
from everylabel.training.predictions import read_runs

CELL = [name for name in KEY if name != "seed"]


def main(
    runs: Path, probabilities: list[Path], about: list[Path], hierarchy: list[Path], labels: list[Path], out: Path
) -> None:
    """`about`, `hierarchy` and `labels` have a file per dataset."""
    datasets = [About.read(path) for path in about]
    trees = {own.dataset: Hierarchy.read(path) for own, path in zip(datasets, hierarchy, strict=True)}
    truths = {own.dataset: np.load(path) for own, path in zip(datasets, labels, strict=True)}
    points = []
    for path in probabilities:
        for run in read_runs(path, with_probabilities=False):
            if run.confident_nodes is not None and run.facts.get("failure") != "diverged":
                dataset, cell = run.facts["dataset"], [run.facts[name] for name in CELL]
                curve = operating_curve(trees[dataset], run.confident_nodes, truths[dataset])
                points += [(*cell, *point) for point in zip(THRESHOLDS, *curve, strict=True)]
    by_seed = pd.DataFrame(points, columns=[*CELL, "threshold", "specificity", "correctness"])
    curves = by_seed.groupby([*CELL, "threshold"]).mean().round(4).reset_index()
    write_csv(out.with_suffix(".csv"), curves)
    save_figure(specificity_figure(curves, by_dataset(read_runs_csv(runs), datasets)), out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
