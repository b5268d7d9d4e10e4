"""Runs one priced strategy with one seed at each price, and ranks the leaves for the test images after each round."""

import inspect
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

from everylabel.budget.priced import strategies
from everylabel.budget.priced.harness import PricedHarness
from everylabel.common.errors import InputError
from everylabel.common.own_code import load_own
from everylabel.common.progress import progress
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.studies.priced.settings import StrategyVariant
from everylabel.training.predictions import RankedRun, write_runs


def main(
    dataset: str,
    strategy: str,
    settings: StrategyVariant,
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
    function = (
        load_own(settings.use, "function", callable) if ":" in settings.use else getattr(strategies, settings.use)
    )
    try:
        inspect.signature(function).bind("pool", **settings.options)
    except TypeError as error:
        raise InputError(f"The strategy {settings.use} must take a pool and then its options: {error}.") from None
    spend = partial(function, **settings.options)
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
