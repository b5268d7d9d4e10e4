"""Rebuilds and checks the budget benchmark's results from a study's folder, or from a committed record of it."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.budget.stored import read_runs
from everylabel.budget.strategies import ALWAYS_RUN, CEILING
from everylabel.studies.budget.datasets import DatasetFacts, datasets_table
from everylabel.studies.budget.leaderboard import leaderboard
from everylabel.studies.budget.scoring import COLUMNS, DECIMALS, KEY, DatasetFiles, read_budget_runs, score_strategy
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import failures
from everylabel.studies.presentation.table import Table

RUNS_FILE = "budget_runs.csv"


def budget_tables(folder: Path) -> dict[str, Table]:
    """By file stem. Empty for a study without the benchmark."""
    runs = _runs(folder)
    if runs.empty:
        return {}
    abouts = [About.read(_about_file(folder, name)) for name in runs.dataset.unique()]
    facts = [DatasetFacts.read(DatasetFiles(folder, about.dataset).folder / "facts.json") for about in abouts]
    boards = {
        f"budget_leaderboard_{own.dataset}": leaderboard(runs[runs.dataset == own.dataset], own) for own in abouts
    }
    return {"budget_datasets": datasets_table(list(zip(abouts, facts, strict=True))), **boards}


def check_budget(folder: Path) -> tuple[list[str], str]:
    """How budget_runs.csv differs from what the stored labels and predictions give, and how much could be checked."""
    runs, differences, recomputed = _runs(folder), [], []
    for files, strategy, number, own in _by_strategy_and_slice(folder, runs):
        listed = {
            (row["seed"], _budget(row["budget"])): row for row in own.assign(failure=failures(own)).to_dict("records")
        }
        for found in score_strategy(files, strategy, number, own.seed.unique()):
            budget = _budget(found["budget"])
            name = _name(*(found[key] for key in KEY))
            if not (row := listed.get((found["seed"], budget))):
                differences.append(f"{RUNS_FILE} lacks the stored run {name}.")
                continue
            recomputed.append(found)
            if "test_kl" in found and found.get("failure", "") != row["failure"]:
                differences.append(f"{RUNS_FILE} and the stored results differ on whether {name} failed.")
            differences += [
                f"{RUNS_FILE} has {key} {row[key]:g} for {name}, and the stored results give {value:g}."
                for key, value in found.items()
                if key not in (*KEY, "failure")
                and not np.isclose(row[key], value, rtol=0, atol=2 * 10**-DECIMALS, equal_nan=True)
            ]
    tests, labels = (sum(column in found for found in recomputed) for column in ("test_kl", "label_kl"))
    if len(runs) and not tests:
        differences.append(f"No run of {RUNS_FILE} has stored predictions and test votes to check it against.")
    return (
        differences,
        f"recomputed the test metrics of {tests} and the label metrics of {labels} of {len(runs)} budget runs",
    )


def check_budget_grid(folder: Path, datasets: list[str], settings: dict[str, Any]) -> list[str]:
    """How the rows of budget_runs.csv differ from the runs that the study's `budget` section calls for."""
    budgets = dict.fromkeys([*ALWAYS_RUN, *settings["strategies"]], settings["budgets"]) | {CEILING: [None]}
    repeats = product(datasets, budgets, settings["slices"], settings["seeds"])
    planned = Counter(_name(dataset, one, budget, *rest) for dataset, one, *rest in repeats for budget in budgets[one])
    listed = Counter(_name(*row) for row in _runs(folder)[KEY].itertuples(index=False))
    lacking = [f"{RUNS_FILE} lacks the study's run {name}." for name in planned - listed]
    return lacking + [f"{RUNS_FILE} has a row too many: {name}." for name in listed - planned]


def record_files(folder: Path) -> list[Path]:
    """With the first slice's and seed's predictions. Label metrics need all the dataset's votes, which stay out."""
    runs = _runs(folder)
    paths = [folder / RUNS_FILE] * (not runs.empty)
    for name, own in runs.groupby("dataset"):
        files = DatasetFiles(folder, str(name))
        paths += [_about_file(folder, files.dataset), files.folder / "facts.json", files.folder / "test_votes.npz"]
        paths += [files.runs("predictions", one, own["slice"].min(), own.seed.min()) for one in own.strategy.unique()]
    return paths


def run_times(folder: Path) -> list[dict[str, Any]]:
    """Of the runs whose predictions are there. `seconds` covers the strategy and the fixed model."""
    return [
        {key: run.facts[key] for key in (*KEY, "seconds", "hardware")}
        for files, strategy, number, own in _by_strategy_and_slice(folder, _runs(folder))
        for seed in own.seed.unique()
        if (path := files.runs("predictions", strategy, number, seed)).exists()
        for run in read_runs(path)
    ]


def _runs(folder: Path) -> pd.DataFrame:
    return read_budget_runs(folder / RUNS_FILE) if (folder / RUNS_FILE).exists() else pd.DataFrame(columns=COLUMNS)


def _by_strategy_and_slice(folder: Path, runs: pd.DataFrame) -> Iterator[tuple[DatasetFiles, str, int, pd.DataFrame]]:
    for (dataset, strategy, number), own in runs.groupby(["dataset", "strategy", "slice"]):
        yield DatasetFiles(folder, dataset), strategy, number, own


def _about_file(folder: Path, dataset: str) -> Path:
    return folder / "data" / dataset / "about.json"


def _name(dataset: str, strategy: str, budget: float | None, number: int, seed: int) -> str:
    return f"{dataset}, {strategy}, budget {_budget(budget)}, slice {number}, seed {seed}"


def _budget(budget: float | None) -> str:
    return "none" if pd.isna(budget) else str(float(budget or 0))
