"""Runs one priced strategy with one seed at each price, and ranks the leaves for the test images after each round."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from everylabel.budget.harness import PricedHarness
from everylabel.budget.strategies import load_strategy
from everylabel.common.messages import progress
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.training.predictions import RankedRun, write_runs


def main(
    dataset: str,
    strategy: str,
    settings: dict[str, Any],
    prices: list[float],
    costs: list[float],
    depth: int,
    seed: int,
    hierarchy: Path,
    labels: Path,
    train: Path,
    test: Path,
    threads: int,
    out: Path,
    name_scores: Path | None = None,
) -> None:
    torch.set_num_threads(threads)
    spend = load_strategy(strategy, **settings)
    scores = np.load(name_scores) if name_scores else None
    harness = PricedHarness(Hierarchy.read(hierarchy), np.load(train), np.load(labels), np.load(test), depth, scores)
    runs, started = [], time.monotonic()
    for price in prices:
        identity = {"dataset": dataset, "strategy": strategy, "coarse_price": price, "seed": seed, "hardware": "CPU"}
        rounds = harness.run(strategy, spend, costs, price or 1, seed)
        for facts, ranking in progress(rounds, f"{dataset}, {strategy}", total=len(costs), unit=" rounds", leave=False):
            seconds, started = time.monotonic() - started, time.monotonic()
            runs.append(RankedRun(identity | facts | {"seconds": round(seconds, 2)}, ranking))
    write_runs(out, runs)


if __name__ == "__main__":
    run_step(main)
