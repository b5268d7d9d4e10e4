"""Chooses each method's default L2 penalty: one grid for all, scored on development splits of training data.

python benchmarks/choose_penalty.py [METHOD ...]
"""

import sys
from collections.abc import Iterator

import pandas as pd
import torch
from refine_trials import projected_case, top1

from everylabel.common.progress import progress
from everylabel.methods import METHODS, create_method
from everylabel.noise import apply_noise
from everylabel.training.heads import fit_head

PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1)
# As in the studies, half of them have wrong labels.
SETTINGS = (
    ("none", 0, 0),
    ("poisson", 1, 0),
    ("relabel", 0.9, 0),
    ("none", 0, 0.1),
    ("poisson", 2, 0.1),
    ("geometric", 0.8, 0.1),
)
DEEP_SETTINGS = (("none", 0, 0), ("relabel", 0.9, 0), ("poisson", 6, 0.1), ("geometric", 0.9, 0.1))
CASES = {"birds": SETTINGS, "weak": SETTINGS, "tail30": SETTINGS, "digits": SETTINGS, "tiny": DEEP_SETTINGS}


def scores(case: str, names: list[str]) -> Iterator[tuple[str, str, str, float]]:
    data = projected_case(case, development=True)
    for model, level, inaccuracy in progress(CASES[case], case):
        labels = apply_noise(data.tree, data.train_labels, model, level, inaccuracy=inaccuracy)
        for name in names:
            method = create_method(name, data.tree)
            rows, targets = method.prepare(labels, features=data.train_features)
            found = {}
            for penalty in {*PENALTIES, method.penalty}:
                head = fit_head(method.loss, data.train_features[rows], targets, method.num_outputs, penalty=penalty)
                found[penalty] = top1(method, head, data)
            yield from ((name, case, str(penalty), found[penalty]) for penalty in PENALTIES)
            yield name, case, "default", found[method.penalty]


def main() -> None:
    torch.set_num_threads(1)
    rows = [row for case in CASES for row in scores(case, sys.argv[1:] or list(METHODS))]
    by_case = pd.DataFrame(rows, columns=["method", "case", "penalty", "top1"]).pivot_table(
        "top1", ["method", "case"], "penalty"
    )
    print(by_case.round(1).to_string(), end="\n\n")
    overall = by_case.groupby("method").mean()
    print(overall.round(2).assign(best=overall.drop(columns="default").idxmax(axis=1)).to_string())


if __name__ == "__main__":
    main()
