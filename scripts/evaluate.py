"""Scores stored predictions: top-1, top-5 and the LCA depth of mistakes. No other step reads the test labels."""

from pathlib import Path

import numpy as np

from everylabel.common.files import write_json
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.metrics.ranking import score_ranking
from everylabel.training.predictions import read_runs


def main(predictions: Path, hierarchy: Path, labels: Path, out: Path) -> None:
    tree, truth = Hierarchy.read(hierarchy), np.load(labels)
    runs = [run.facts | score_ranking(tree, run.ranking, truth) for run in read_runs(predictions)]
    write_json(out, {"version": 1, "runs": runs})


if __name__ == "__main__":
    run_step(main)
