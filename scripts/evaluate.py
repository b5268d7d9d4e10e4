"""Scores stored predictions: top-1, top-5 and the LCA depth of mistakes. No step that trains reads the test labels."""

from pathlib import Path

import numpy as np

from everylabel.common.files import write_json
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.metrics.ranking import score_ranking
from everylabel.training.predictions import read_runs


def main(predictions: list[Path], hierarchy: Path, labels: Path, out: list[Path]) -> None:
    tree, truth = Hierarchy.read(hierarchy), np.load(labels)
    for source, target in zip(predictions, out, strict=True):
        runs = [run.facts | score_ranking(tree, run.ranking, truth) for run in read_runs(source)]
        write_json(target, {"version": 1, "runs": runs})


if __name__ == "__main__":
    run_step(main)
