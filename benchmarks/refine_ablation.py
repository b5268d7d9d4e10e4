"""Takes one part at a time out of refine, and scores the rest on development splits of the training images.

python benchmarks/refine_ablation.py [SEEDS]
"""

import sys
from contextlib import nullcontext
from math import inf
from unittest.mock import patch

import numpy as np
import pandas as pd
from refine_trials import projected_case, trial

from everylabel.common.progress import progress
from everylabel.inference import engine, estimation, prototypes
from everylabel.methods import refine
from everylabel.noise import apply_noise

SETTINGS = (("birds", "poisson", 1, 0), ("birds", "poisson", 3, 0.1), ("tail30", "relabel", 0.9, 0))
VARIANTS = {
    "refine": nullcontext(),
    "no rehearsal": patch.object(engine, "_rehearse", return_value=(inf, False)),
    "one pass": patch.object(engine, "ROUNDS", 0),
    "no whitening": patch.object(prototypes, "SHRINKAGE", 1000),
    "no balancing": patch.object(estimation, "BALANCE", 0),
    "no renaming": patch.object(estimation, "RENAMING_COST", 1e9),
    "no allowance": patch.object(prototypes, "ALLOWANCE", 0),
    "no margin": patch.object(refine, "MARGIN", 0),
    "fixed penalty": patch.object(refine, "PENALTY_BOUNDS", (0.03, 0.03)),
}


def main(seeds: str = "2") -> None:
    rows = []
    for case, model, level, inaccuracy in SETTINGS:
        data, setting = projected_case(case, development=True), f"{case}, {model} {level}, inaccuracy {inaccuracy}"
        for seed in progress(range(int(seeds)), setting):
            labels = apply_noise(data.tree, data.train_labels, model, level, inaccuracy=inaccuracy, seed=seed)
            for variant, change in VARIANTS.items():
                with change:
                    top1, method = trial("refine", data, labels, seed)
                found = method.refinement
                accuracy = np.mean(data.tree.leaf_nodes[found.columns[:, 0]] == data.train_labels)
                rows.append((variant, setting, top1, 100 * (found.probabilities[:, 0].mean() - accuracy)))
            rows.append(("marginal", setting, trial("marginal", data, labels, seed)[0], np.nan))
    frame = pd.DataFrame(rows, columns=["variant", "setting", "top1", "overconfidence"])
    for figure in ("top1", "overconfidence"):
        table = frame.pivot_table(figure, "variant", "setting", sort=False)
        print(f"{figure}, in points\n{table.round(1).to_string()}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
