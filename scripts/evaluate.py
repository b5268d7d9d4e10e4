"""Scores stored predictions: top-1, top-5 and the LCA depth of mistakes. No step that trains reads the test labels."""

from pathlib import Path

import numpy as np

from everylabel.common.files import write_json
from everylabel.common.log import log
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.metrics.outcomes import is_at_chance
from everylabel.metrics.ranking import score_ranking
from everylabel.training.predictions import read_runs


def main(predictions: list[Path], hierarchy: Path, labels: Path, out: list[Path]) -> None:
    tree, truth = Hierarchy.read(hierarchy), np.load(labels)
    for source, target in zip(predictions, out, strict=True):
        runs = []
        for run in read_runs(source):
            runs.append(run.facts | score_ranking(tree, run.ranking, truth))
            if run.facts["samples"] and is_at_chance(tree.leaf_nodes[run.ranking[:, 0]], truth):
                runs[-1].setdefault("failure", "at_chance")
        if failed := [run for run in runs if "failure" in run]:
            log.warning("%s: %d of %d runs diverged or stay at chance.", source, len(failed), len(runs))
        write_json(target, {"version": 1, "runs": runs})


if __name__ == "__main__":
    run_step(main)
