"""The results of repeated votes: the runs' scores, the leaderboard and the claims, and how `verify` checks them."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.annotations.table import shares
from everylabel.budget.delivery import BudgetRun, read_runs
from everylabel.budget.strategies import ALWAYS_RUN, CEILING, strategy_title
from everylabel.budget.votes import read_votes, take_slice
from everylabel.metrics.soft import METRICS, cohens_kappa, soft_metrics
from everylabel.studies.budget import sentences
from everylabel.studies.budget.datasets import datasets_table
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import MARK, failures, without_diverged
from everylabel.studies.presentation.table import Cell, Panel, Section, Table, figure_cell, with_best_marked
from everylabel.studies.presentation.verdicts import (
    ALL,
    MOST,
    Findings,
    Headline,
    Judgement,
    Result,
    compare,
    half_interval,
    verdict_of,
)
from everylabel.studies.records.part import Check, Run, RunsPart, Verification

KEY = ["dataset", "strategy", "budget", "slice", "seed"]
LABEL_METRICS, TEST_METRICS = ([f"{kind}_{name}" for name in (*METRICS, "kappa")] for kind in ("label", "test"))
COLUMNS = [*KEY, "annotations", "spent", "labelled_share", *LABEL_METRICS, *TEST_METRICS]
DECIMALS = 6
# Each with its heading, its decimals, and whether more is better.
SHOWN = {
    "label_accuracy": ("Labels: accuracy (%)", 1, True),
    "label_kl": ("Labels: KL", 3, False),
    "test_accuracy": ("Fixed model: test accuracy (%)", 1, True),
    "test_kl": ("Fixed model: test KL", 3, False),
}
OURS = "active"
_PLAIN = ("many_roughly", "few_in_detail", "until_consensus", "smoothing")  # they only count votes


class BudgetPart(RunsPart):
    key, heading = "budget", "Annotation budget"
    order = ("budget_curves", "budget_leaderboard", "budget_datasets", "budget_examples")
    figure_titles = {"budget_curves": "Quality against budget", "budget_examples": "Agreed and disputed images"}
    runs_file, run_key, columns = "budget_runs.csv", KEY, COLUMNS

    budget_datasets: list[str] = []

    @property
    def dataset_names(self) -> list[str]:
        return self.budget_datasets

    def evidence_files(self) -> list[str]:
        """The first slice's and seed's predictions are kept. The votes that label metrics need stay out."""
        files = [self.runs_file]
        for name, own in self.runs.groupby("dataset"):
            files += [f"data/{name}/about.json", f"budget/{name}/facts.json", f"budget/{name}/test_votes.npz"]
            first = own["slice"].min(), own.seed.min()
            files += [run_file("predictions", name, strategy, *first) for strategy in own.strategy.unique()]
        return files

    def tables(self) -> dict[str, Table]:
        boards = {f"budget_leaderboard_{about.dataset}": leaderboard(runs, about) for runs, about in self.by_dataset()}
        return {"budget_datasets": datasets_table(self.folder, self.abouts), **boards}

    def findings(self) -> list[Findings]:
        return [budget_findings(*own) for own in self.by_dataset()]

    def results(self) -> list[Result]:
        return [budget_opening(*own) for own in self.by_dataset()]

    def planned_runs(self) -> Iterator[tuple[Any, ...]]:
        grid = self.settings
        for strategy in dict.fromkeys([*ALWAYS_RUN, *grid["strategies"]]):
            budgets = [None] if strategy == CEILING else grid["budgets"]
            yield from product(self.budget_datasets, [strategy], budgets, grid["slices"], grid["seeds"])

    def stored_runs(self) -> Iterator[Run]:
        for place in self.runs[["dataset", "strategy", "slice", "seed"]].drop_duplicates().itertuples(index=False):
            if (path := self.folder / run_file("predictions", *place)).exists():
                yield from (run.facts for run in read_runs(path))

    def checks(self) -> list[Check]:
        return [self.check_rows, self.check_budget_runs]

    def check_budget_runs(self, result: Verification) -> None:
        scored = []
        for (dataset, strategy, number), own in self.runs.groupby(["dataset", "strategy", "slice"]):
            scored += score_votes(self.folder, dataset, strategy, number, own.seed.unique())
        # Only the predictions tell of a failure.
        scored = [{"failure": "", **run} if "test_kl" in run else run for run in scored]
        result.differences += self.differing_runs(scored, "the stored results give")
        tests, labels = (sum(column in run for run in scored) for column in ("test_kl", "label_kl"))
        if not tests:
            result.differences.append(f"No run of {self.runs_file} has predictions and test votes to check it against.")
        result.done.append(
            f"Recomputed the test metrics of {tests} and the label metrics of {labels} of {len(self.runs)} budget runs."
        )


def run_file(kind: str, dataset: str, strategy: str, number: int, seed: int) -> str:
    """A path within a study's results. `kind` is labels or predictions, and `number` that of the slice."""
    return f"budget/{dataset}/{kind}/{strategy}/slice{number}_seed{seed}.npz"


def score_votes(folder: Path, dataset: str, strategy: str, number: int, seeds: Sequence[int]) -> list[dict[str, Any]]:
    """The rows of one slice, with what the files that are there allow. Kappa takes all the seeds."""
    rows: dict[tuple[float | None, int], dict[str, Any]] = {}
    for kind, prefix, truth_file in (("labels", "label", "votes.npz"), ("predictions", "test", "test_votes.npz")):
        paths = [path for seed in seeds if (path := folder / run_file(kind, dataset, strategy, number, seed)).exists()]
        if not paths or not (folder / "budget" / dataset / truth_file).exists():
            continue
        votes, folds = read_votes(folder / "budget" / dataset / truth_file)
        part = take_slice(folds, number)
        truth = shares(votes.counts[part.pool if kind == "labels" else part.test])
        runs = [run for path in paths for run in read_runs(path)]
        for run in runs:
            scores = soft_metrics(truth, run.arrays["probabilities"])
            repeats = [own for own in runs if own is not run and own.facts["budget"] == run.facts["budget"]]
            if len(paths) == len(seeds):
                scores["kappa"] = _mean_kappa(run, repeats)
            row = rows.setdefault((run.facts["budget"], run.facts["seed"]), {})
            row |= {key: value for key, value in run.facts.items() if key in (*COLUMNS, "failure")}
            row |= {f"{prefix}_{name}": round(float(value), DECIMALS) for name, value in scores.items()}
    return list(rows.values())


def _mean_kappa(run: BudgetRun, repeats: list[BudgetRun]) -> float:
    """The mean kappa of the run with each repeat, over the images that both label."""
    kappas = []
    for other in repeats:
        first, second = (own.arrays["probabilities"].argmax(axis=1) for own in (run, other))
        if "weights" in run.arrays:
            in_both = (run.arrays["weights"] > 0) & (other.arrays["weights"] > 0)
            first, second = first[in_both], second[in_both]
        kappas.append(cohens_kappa(first, second))
    return pd.Series(kappas, dtype=float).mean()


def leaderboard(runs: pd.DataFrame, about: About) -> Table:
    summary = summarise(runs, ["annotations", "labelled_share", *LABEL_METRICS, *TEST_METRICS])
    order, budgets = [*ranked_strategies(runs), CEILING], sorted(runs.budget.dropna().unique())
    summary = summary.sort_values("strategy", key=lambda names: names.map(order.index), kind="stable")
    failed = set(runs.strategy[failures(runs) != ""])
    names = [Cell(f"{strategy_title(name)} {MARK}" if name in failed else strategy_title(name)) for name in order]
    # The ceiling has no budget, so its one value ends every column.
    by_budget = [summary[(summary.budget == budget) | (summary.strategy == CEILING)] for budget in budgets]

    def panel(heading: str, columns: list[list[Cell]]) -> Panel:
        return Panel.of_columns([heading, *(f"b = {budget:g}" for budget in budgets)], [names, *columns])

    panels = [panel(heading, [_column(own, metric) for own in by_budget]) for metric, (heading, *_) in SHOWN.items()]
    if has_repeats := runs.seed.nunique() > 1:
        kappas = [list(map(_kappa, own.label_kappa, own.labelled_share)) for own in by_budget]
        panels.append(panel("Labels: κ (share labelled)", kappas))
    notes = sentences.each("leaderboard_notes", order, bool(failed), has_repeats, beaten_ceiling(runs)) + about.notes

    sheet = summary.drop(columns=["annotations_ci95", "labelled_share_ci95"]).round(6)
    sheet.insert(0, "dataset", about.dataset)
    caption = f"{about.caption} {describe_runs(runs)}"
    return Table(f"Annotation budget on {about.title}", [Section(caption, panels)], sheet, notes)


def _column(summary: pd.DataFrame, metric: str) -> list[Cell]:
    """One metric's cells at one budget. The last row, the ceiling, does not compete."""
    _, decimals, more_is_better = SHOWN[metric]
    *cells, ceiling = (figure_cell(mean, half, decimals) for mean, half in summary[[metric, f"{metric}_ci95"]].values)
    return [*with_best_marked(cells, more_is_better=more_is_better), ceiling]


def _kappa(kappa: float, share: float) -> Cell:
    return Cell(f"{'–' if np.isnan(kappa) else format(kappa, '.2f')} ({share:.0f}%)")


def summarise(runs: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """A row per strategy and budget: each metric's mean, and as <metric>_ci95 half its interval.

    Seeds that gave the very same result, as those of the ceiling do, count once. A diverged model has no score.
    """
    distinct = runs.drop_duplicates(["strategy", "budget", "slice", *LABEL_METRICS, *TEST_METRICS])
    groups = without_diverged(distinct, TEST_METRICS).groupby(["strategy", "budget"], dropna=False)
    summary = groups.size().to_frame("runs")
    for metric in metrics:
        summary[metric], summary[f"{metric}_ci95"] = groups[metric].mean(), groups[metric].agg(half_interval)
    return summary.reset_index()


def ranked_strategies(runs: pd.DataFrame) -> list[str]:
    """The strategies by the fixed model's test KL over all budgets, best first, without the ceiling."""
    return list(runs[runs.strategy != CEILING].groupby("strategy").test_kl.mean().sort_values(kind="stable").index)


def beaten_ceiling(runs: pd.DataFrame) -> list[dict[str, Any]]:
    """For each metric in which a strategy trains a better fixed model than all recorded votes do, the best such."""
    runs, beaten = without_diverged(runs, TEST_METRICS), []
    for metric in ("test_accuracy", "test_kl"):
        _, decimals, more_is_better = SHOWN[metric]
        means = runs[runs.strategy != CEILING].groupby(["strategy", "budget"])[metric].mean().dropna().round(decimals)
        ceiling = round(runs[metric][runs.strategy == CEILING].mean(), decimals)
        if not (better := means[means > ceiling if more_is_better else means < ceiling]).empty:
            strategy, budget = best = better.idxmax() if more_is_better else better.idxmin()
            figures = {"mean": better[best], "ceiling": ceiling, "decimals": decimals}
            beaten.append({"metric": metric, "strategy": strategy, "budget": budget, **figures})
    return beaten


def describe_runs(runs: pd.DataFrame) -> str:
    return sentences("repeats", sorted(set(runs["slice"])), runs.seed.nunique())


def budget_findings(runs: pd.DataFrame, about: About) -> Findings:
    """The premise of the benchmark, and a claim of our own for each metric. Each budget is a case."""
    runs, table = without_diverged(runs[runs.strategy != CEILING], TEST_METRICS), f"budget_leaderboard_{about.dataset}"
    ranked = ranked_strategies(runs)

    def judge(claim: str, metric: str, contender: str, rivals: list[str], share: float = ALL) -> Judgement | None:
        _, decimals, more_is_better = SHOWN[metric]
        cases = []
        for budget, own in runs.groupby("budget"):
            scores = own.pivot(index=["slice", "seed"], columns="strategy", values=metric)[[contender, *rivals]]
            if comparison := compare(scores if more_is_better else -scores, contender):
                cases.append((budget, comparison))
        if not cases:
            return None
        outcomes = [comparison.outcome for _, comparison in cases]
        rising = sorted(cases, key=lambda case: case[1].lead.mean)
        measured = sentences("over_budgets", about, outcomes, rising, decimals)
        return Judgement(verdict_of(outcomes, share), "", table, *sentences.each(claim, contender, metric, measured))

    others, plain = [name for name in ranked if name != OURS], [name for name in ranked if name in _PLAIN]
    ours = {metric: judge("our_claim", metric, OURS, others) for metric in SHOWN if OURS in ranked}
    contender = next((name for name in ranked if name not in _PLAIN), None)
    premise = judge("premise", "test_kl", contender, plain, MOST) if contender else None
    judgements = [own for own in (premise, *ours.values()) if own]
    notes = sentences.each("claim_notes") + about.small_print
    if not premise:
        return Findings([], judgements, notes)
    headline = Headline(premise.verdict, table, *sentences.each("headline", about, premise, ours.get("test_kl")))
    return Findings([headline], judgements, notes)


def budget_opening(runs: pd.DataFrame, about: About) -> Result:
    """The best strategy by test KL, and how often its labels are right at the smallest budget."""
    scored = without_diverged(runs[runs.strategy != CEILING], TEST_METRICS)
    best, *others = ranked = ranked_strategies(scored)
    overall = about, ranked, scored.groupby("strategy").test_kl.mean()
    if not others:
        return Result(*sentences.each("result", *overall))
    # Rounded as the leaderboard is.
    right = scored.pivot_table("label_accuracy", "budget", "strategy").map(lambda mean: float(f"{mean:.1f}"))
    at_smallest = {"budget": right.index[0], "right": right.iloc[0], "rival": right.iloc[0][others].idxmax()}
    lost = list(right.index[right[others].max(axis=1) > right[best]])
    return Result(*sentences.each("result", *overall, **at_smallest, lost=lost, beaten=beaten_ceiling(runs)))
