"""The paragraphs in which a report gives its result: one for each dataset."""

from pathlib import Path

from everylabel.studies.budget.findings import budget_opening
from everylabel.studies.budget.scoring import read_budget_runs
from everylabel.studies.flickr.findings import flickr_opening
from everylabel.studies.imprecise.opening import imprecise_opening
from everylabel.studies.imprecise.runs import read_runs_csv, run_name
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import FAILURES
from everylabel.studies.priced.record import priced_opening
from everylabel.studies.records.contents import Contents


def opening(folder: Path, contents: Contents) -> list[str]:
    paragraphs = []
    for name in contents.datasets:
        runs, about = read_runs_csv(folder / "runs.csv"), About.read(folder / "data" / name / "about.json")
        paragraphs.append(imprecise_opening(runs[runs.dataset == name], about))
    for name in contents.budget_datasets:
        runs, about = read_budget_runs(folder / "budget_runs.csv"), About.read(folder / "data" / name / "about.json")
        paragraphs.append(budget_opening(runs[runs.dataset == name], about))
    paragraphs += [priced_opening(folder, name, contents.priced) for name in contents.priced_datasets]
    return paragraphs + ([flickr_opening(folder)] if contents.has_flickr else [])


def failed_runs(folder: Path, contents: Contents) -> list[str]:
    """Each run that diverged or stayed at chance."""
    named = []
    if contents.datasets:
        named += [(run_name(run), run) for run in read_runs_csv(folder / "runs.csv").to_dict("records")]
    if contents.budget_datasets:
        runs = read_budget_runs(folder / "budget_runs.csv").to_dict("records")
        named += [
            ("{dataset} {strategy} budget {budget:g} slice {slice} seed {seed}".format(**run), run) for run in runs
        ]
    return [f"{name} {FAILURES[run['failure']]}." for name, run in named if run.get("failure") in FAILURES]
