"""Every table of a study, rebuilt from the files in its results."""

from pathlib import Path

import pandas as pd

from everylabel.studies.budget.findings import budget_findings
from everylabel.studies.budget.record import budget_tables
from everylabel.studies.budget.scoring import read_budget_runs
from everylabel.studies.flickr.findings import flickr_findings
from everylabel.studies.flickr.record import flickr_claims, flickr_tables
from everylabel.studies.imprecise.claims import imprecise_findings
from everylabel.studies.imprecise.metrics_table import metrics_table
from everylabel.studies.imprecise.outcomes import read_outcomes
from everylabel.studies.imprecise.paper_tables import paper_table
from everylabel.studies.imprecise.runs import FURTHER_METRICS, read_runs_csv
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import claims_table
from everylabel.studies.priced.findings import priced_findings
from everylabel.studies.priced.record import dataset_runs, priced_tables
from everylabel.studies.records import earlier_editions
from everylabel.studies.records.contents import EDITION, Contents


def rebuild_tables(folder: Path, contents: Contents) -> dict[str, Table]:
    """By the stem of their files, the claims first."""
    datasets = [_about(folder, name) for name in contents.datasets]
    runs = read_runs_csv(folder / "runs.csv") if datasets else None
    tables = {"claims": _claims(folder, contents, runs, datasets)}
    for name in contents.paper_tables():
        tables[name] = paper_table(name, runs, [about for about in datasets if name in about.tables])
    if runs is not None and set(FURTHER_METRICS) & set(runs):  # runs of earlier releases lack them
        tables["metrics"] = metrics_table(runs, datasets)
    if contents.has_flickr:
        tables |= flickr_tables(folder)
    if contents.budget_datasets:
        tables |= budget_tables(folder)
    return tables | priced_tables(folder, contents.priced_datasets, contents.priced)


def _claims(folder: Path, contents: Contents, runs: pd.DataFrame | None, datasets: list[About]) -> Table:
    outcomes = read_outcomes(folder, contents)
    if contents.edition < EDITION:
        flickr = flickr_claims(folder) if contents.has_flickr else []
        return earlier_editions.claims_table(runs, datasets, flickr, outcomes)

    parts = [imprecise_findings(runs, datasets, outcomes)] if datasets else []
    if contents.has_flickr:
        parts.append(flickr_findings(folder))
    for name in contents.budget_datasets:
        budget_runs = read_budget_runs(folder / "budget_runs.csv")
        parts.append(budget_findings(budget_runs[budget_runs.dataset == name], _about(folder, name)))
    parts += [priced_findings(*dataset_runs(folder, name), contents.priced) for name in contents.priced_datasets]
    return claims_table(parts)


def _about(folder: Path, dataset: str) -> About:
    return About.read(folder / "data" / dataset / "about.json")
