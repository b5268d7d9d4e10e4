"""Tries three settings of each priced strategy that has one, on held-out training images.

python benchmarks/choose_priced.py dinov2 weak      (each default has the best mean over these two cases)
"""

import sys
from functools import partial

import numpy as np
from refine_trials import projected_case

from everylabel.budget.harness import PricedHarness
from everylabel.budget.strategies import priced

COSTS, PRICE, DEPTH = (50, 100, 150, 200, 300), 0.25, 2
TRIED = {
    "coarse_then_precise": ("coarse_share", (0.1, 0.25, 0.5)),
    "uncertainty": ("measure", ("confidence", "margin", "entropy")),
    "coverage": ("least_gain", (1, 2, 4)),
}


def main(*cases: str) -> None:
    for case in cases:
        data = projected_case(case, development=True)
        harness = PricedHarness(data.tree, data.train_features, data.train_labels, data.test_features, DEPTH)
        print(f"{case}: top-1 in percent at the costs {COSTS}")
        for name, (option, values) in TRIED.items():
            for value in values:
                rounds = list(harness.run(name, partial(getattr(priced, name), **{option: value}), COSTS, PRICE, 0))
                top1 = [100 * np.mean(data.tree.leaf_nodes[best[:, 0]] == data.test_labels) for _, best in rounds]
                figures = f"{np.round(top1, 1)}, mean {np.mean(top1):.1f}, {rounds[-1][0]['coarse']} coarse questions"
                print(f"  {name}, {option} {value}: {figures}", flush=True)


if __name__ == "__main__":
    sys.exit(__doc__) if len(sys.argv) < 2 else main(*sys.argv[1:])
