"""Every table of a study, rebuilt from the files in its results."""

from pathlib import Path

from everylabel.records.contents import Contents
from everylabel.records.outcomes import read_outcomes
from everylabel.reporting.about import About
from everylabel.reporting.budget.record import budget_tables
from everylabel.reporting.flickr.record import flickr_claims, flickr_tables
from everylabel.reporting.imprecise.claims import claims_table
from everylabel.reporting.imprecise.paper_tables import paper_table
from everylabel.reporting.imprecise.runs import read_runs_csv
from everylabel.reporting.priced.record import priced_tables
from everylabel.reporting.table import Table


def rebuild_tables(folder: Path, contents: Contents) -> dict[str, Table]:
    """By the stem of their files, the claims first."""
    datasets = [About.read(folder / "data" / name / "about.json") for name in contents.datasets]
    runs = read_runs_csv(folder / "runs.csv") if datasets else None
    tables = {
        "claims": claims_table(
            runs, datasets, flickr_claims(folder) if contents.has_flickr else [], read_outcomes(folder, contents)
        )
    }
    for name in contents.paper_tables():
        tables[name] = paper_table(name, runs, [about for about in datasets if name in about.tables])
    if contents.has_flickr:
        tables |= flickr_tables(folder)
    if contents.budget_datasets:
        tables |= budget_tables(folder)
    return tables | priced_tables(folder, contents.priced_datasets, contents.priced)
