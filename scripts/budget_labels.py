"""Runs one strategy on every slice, seed and budget of a dataset."""

import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from everylabel.budget.delivery import BudgetRun, write_runs
from everylabel.budget.harness import Harness
from everylabel.budget.strategies import CEILING, load_strategy
from everylabel.budget.votes import read_votes, take_slice
from everylabel.common.messages import progress
from everylabel.common.steps import run_step


def main(
    dataset: str,
    strategy: str,
    settings: dict[str, Any],
    grid: dict[str, Any],
    proposals: dict[str, float],
    dimensions: int,
    votes: Path,
    features: Path,
    out: list[Path],
) -> None:
    """`out` has a file per slice and seed."""
    cast, folds = read_votes(votes)
    function = None if strategy == CEILING else load_strategy(strategy, **settings)
    matrix = np.load(features, mmap_mode="r")
    paths = dict(zip(product(grid["slices"], grid["seeds"]), out, strict=True))
    with progress(None, f"{dataset}, {strategy}", total=len(out) * len(grid["budgets"]), unit=" runs") as bar:
        for number in grid["slices"]:
            part = take_slice(folds, number)
            harness = Harness(cast, matrix, part, proposals["acceptance"], proposals["cost"], dimensions)
            for seed in grid["seeds"]:
                runs = []
                for budget in grid["budgets"]:
                    started = time.monotonic()
                    run = harness.run(strategy, function, budget, seed) if function else harness.ceiling()
                    facts = {"dataset": dataset, "strategy": strategy, "budget": budget, "slice": number, "seed": seed}
                    facts["labelled_share"] = round(100 * float(np.mean(run.arrays["weights"] > 0)), 4)
                    runs.append(
                        BudgetRun(facts | run.facts | {"seconds": round(time.monotonic() - started, 2)}, run.arrays)
                    )
                    bar.update()
                write_runs(paths[number, seed], runs)


if __name__ == "__main__":
    run_step(main)
