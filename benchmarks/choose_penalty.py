"""Chooses each method's default L2 penalty and option: one grid for all, scored on development splits of training data.

python benchmarks/choose_penalty.py [METHOD ...] [--cases CASE ...]
"""

import argparse
from collections.abc import Iterator
from itertools import product

import pandas as pd
import torch
from refine_trials import projected_case, top1

from everylabel.common.messages import progress
from everylabel.methods import FROZEN_METHODS, create_method
from everylabel.noise import apply_noise
from everylabel.training.frozen import train_frozen
from everylabel.training.validation import PENALTIES

# The ends and the middle of the ranges that Bertinetto et al. tried.
OPTIONS = {
    "hxe": [{"alpha": alpha} for alpha in (0.1, 0.3, 0.6)],
    "soft_labels": [{"beta": beta} for beta in (5, 15, 30)],
}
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
CASES = ("birds", "weak", "tail30", "digits", "tiny")


def scores(case: str, names: list[str]) -> Iterator[tuple[str, str, str, float]]:
    data = projected_case(case, development=True)
    variants = [(name, options) for name in names for options in OPTIONS.get(name, [{}])]
    settings = DEEP_SETTINGS if case == "tiny" else SETTINGS
    for (model, level, inaccuracy), (name, options) in progress(list(product(settings, variants)), case):
        labels = apply_noise(data.tree, data.train_labels, model, level, inaccuracy=inaccuracy)
        method, found = create_method(name, data.tree, **options), {}
        title = " ".join([name, *(f"{option}={value}" for option, value in options.items())])
        for penalty in PENALTIES:
            found[penalty] = top1(method, train_frozen(method, data.train_features, labels, penalty=penalty)[0], data)
            yield title, case, str(penalty), found[penalty]
        if method.penalty not in found:  # refine sets its own
            found[method.penalty] = top1(method, train_frozen(method, data.train_features, labels)[0], data)
        yield title, case, "default", found[method.penalty]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=FROZEN_METHODS)
    parser.add_argument("--cases", nargs="+", default=CASES, help="names from refine_trials.STUDIES")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    rows = [row for case in arguments.cases for row in scores(case, arguments.methods)]
    by_case = pd.DataFrame(rows, columns=["method", "case", "penalty", "top1"]).pivot_table(
        "top1", ["method", "case"], "penalty"
    )
    print(by_case.round(1).to_string(), end="\n\n")
    overall = by_case.groupby("method").mean()
    print(overall.round(2).assign(best=overall.drop(columns="default").idxmax(axis=1)).to_string())


if __name__ == "__main__":
    main()
