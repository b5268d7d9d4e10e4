"""Rebuilds and checks the results of priced questions, from a study's folder or a committed record of it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Table
from everylabel.studies.priced.scoring import KEY, read_priced_runs
from everylabel.studies.priced.settings import RUNS_FILE, PricedGrid, strategy_entry
from everylabel.studies.priced.table import at_price, costs_to_reach, priced_table

_ROUNDING = 1e-5


def dataset_runs(folder: Path, dataset: str) -> tuple[pd.DataFrame, About]:
    runs = read_priced_runs(folder)
    return runs[runs.dataset == dataset], About.read(folder / "data" / dataset / "about.json")


def priced_tables(folder: Path, datasets: Sequence[str], grid: PricedGrid) -> dict[str, Table]:
    """By file stem."""
    return {f"priced_{name}": priced_table(*dataset_runs(folder, name), grid) for name in datasets}


def priced_opening(folder: Path, dataset: str, grid: PricedGrid) -> str:
    (runs, about), price = dataset_runs(folder, dataset), grid.coarse_prices[0]
    paid = {name: costs_to_reach(own, grid.target).mean() for name, own in at_price(runs, price).groupby("strategy")}
    costs = "; ".join(
        f"{strategy_entry(str(name)).title} " + (f"{cost:.0f}" if cost <= grid.costs[-1] else "not reached")
        for name, cost in sorted(paid.items(), key=lambda pair: pair[1])
    )
    sentence = (
        f"On {about.title} ({about.backbone}), with a simulated expert, a budget of up to {grid.costs[-1]:g} and "
        f"coarse questions at {price:g} of the price, the cost of {grid.target:g}% top-1 accuracy is: {costs}."
    )
    return " ".join([sentence, *about.caveats])


def check_priced(runs: pd.DataFrame, datasets: Sequence[str], grid: PricedGrid) -> list[str]:
    """Whether these are the study's runs, and whether each kept to its budget."""
    planned, found = {(name, *run) for name in datasets for run in grid.runs()}, set(map(tuple, runs[KEY].to_numpy()))
    paid = runs.precise + runs.coarse_price * runs.coarse
    is_free = (runs.coarse_price == 0) & (runs.coarse > 0)
    overspent = runs[is_free | ((paid - runs.spent).abs() > _ROUNDING) | (paid > runs.cost + _ROUNDING)]
    faults = {
        "is lacking": planned - found,
        "is not the study's": found - planned,
        "bought more than it paid for": set(map(tuple, overspent[KEY].to_numpy())),
    }
    return [
        "{}: the run {} {} price {:g} seed {} cost {:g} {}.".format(RUNS_FILE, *run, fault)
        for fault, own in faults.items()
        for run in sorted(own)
    ]
