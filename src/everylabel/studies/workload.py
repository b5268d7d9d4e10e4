"""What the chosen target still has to do and what that will cost, from the jobs that Snakemake has planned for it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from everylabel.common.messages import counted
from everylabel.studies.plan import ASSUMED_IMAGES_PER_SECOND, Plan

_RULES_OF_ONE_RUN = ("finetune", "budget_finetune", "pretrain")
# A target needs all of a dataset's jobs of these rules or none, and the jobs share its runs about evenly.
_RULES_OF_MANY_RUNS = ("train_frozen", "budget_train_frozen", "priced_questions")


class Job(NamedTuple):
    rule: str
    dataset: str  # empty for a job that belongs to no single dataset
    outputs: Sequence[str]
    is_pending: bool  # whether it has yet to run
    method: str = ""


@dataclass(frozen=True)
class Workload:
    plan: Plan
    runs: dict[str, int]  # those still to train, for each dataset that has pending jobs
    to_embed: set[str]  # the datasets whose features are still to be made
    sections: list[str]  # the keys of those that have pending jobs
    missing: list[str]

    @classmethod
    def of_whole_study(cls, plan: Plan) -> Workload:
        runs = {name: plan.trainings(name) for name in plan.sources}
        frozen = {name for name, own in plan.sources.items() if own.training.regime == "frozen"}
        return cls(plan, runs, frozen, list(plan.study.sections()), plan.all_missing())

    @classmethod
    def of_jobs(cls, plan: Plan, jobs: Sequence[Job]) -> Workload:
        pending = [job for job in jobs if job.is_pending]
        downloads = {Path(path) for job in pending if job.rule == "download" for path in job.outputs}
        involved = {job.dataset for job in pending}
        involved |= {name for name, own in plan.locations.items() if any(path in downloads for path, _ in own.archives)}
        datasets = [name for name in plan.sources if name in involved]
        sections = [key for key in plan.study.sections() if any(job.rule.startswith(f"{key}_") for job in pending)]
        # A real run of the whole study plans no job for missing data.
        is_whole = any(job.rule == "report" for job in jobs)
        missing = plan.all_missing() if is_whole else plan.all_missing(datasets, sections)
        runs = {name: _pending_runs(plan, name, [job for job in jobs if job.dataset == name]) for name in datasets}
        return cls(plan, runs, {job.dataset for job in pending if job.rule == "features"}, sections, missing)

    def gpu_hours(self, dataset: str) -> float:
        return self.plan.hours_of_one_training(dataset) * self.runs[dataset]

    def lines(self) -> list[str]:
        plan = self.plan
        lines = [f"  {plan.title(name)}: {self._work_on(name)}" for name in self.runs]
        lines += [f"  {line}" for key in self.sections if (line := plan.study.sections()[key].describe())]
        if hours := sum(map(self.gpu_hours, self.runs)):
            tuned = sum(count for name, count in self.runs.items() if plan.sources[name].training.regime == "finetune")
            lines.append(
                f"  In all: {counted(tuned, 'GPU run')}, about {_rounded(hours)} GPU hours. That assumes "
                f"{ASSUMED_IMAGES_PER_SECOND:,} images a second at 224 px, in proportion to pixels at other sizes."
            )
        to_download, to_store = plan.bytes_needed(self.runs)
        if to_store:
            lines.append(f"  To download: {_size(to_download)}. To store in {plan.cache}/: up to {_size(to_store)}.")
        if self.missing:
            lines.append("Missing. A real run leaves out what depends on it; a dry run plans it all the same.")
            lines += [f"  {reason}" for reason in self.missing]
        return lines

    def _work_on(self, dataset: str) -> str:
        entry, parts = self.plan.entries[dataset], []
        if runs := self.runs[dataset]:
            section = self.plan.study.section_of(dataset)
            noun = section.run_noun if section else "pre-training run"
            parts += [counted(runs, noun), self.plan.sources[dataset].training.regime]
        if hours := self.gpu_hours(dataset):
            parts.append(f"about {_rounded(hours)} GPU hours")
        if self.plan.locations[dataset].is_embeddings:
            parts.append("from its shipped embeddings")
        needs_backbone = dataset in self.to_embed and not self.plan.brings_features(dataset)
        if needs_backbone and (images := entry.train_images + entry.test_images):
            parts.append(f"features of about {_rounded(images)} images unless they are cached")
        return ", ".join(parts) or "nothing to train"


def _pending_runs(plan: Plan, dataset: str, jobs: Sequence[Job]) -> int:
    """How many of a dataset's runs its jobs have yet to train."""
    # A study with several grids numbers its rules, as in train_frozen_2.
    shared = Counter(job.is_pending for job in jobs if job.rule.startswith(_RULES_OF_MANY_RUNS))
    if shared:
        return round(plan.runs(dataset) * shared[True] / shared.total())
    tuning = (job for job in jobs if job.is_pending and job.rule in _RULES_OF_ONE_RUN)
    return sum(plan.trainings_in_job(dataset, job.method) for job in tuning)


def _rounded(amount: float) -> str:
    """The amount to two digits, since these are estimates."""
    rounded = max(0.1, float(f"{amount:.2g}"))
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:g}"


def _size(count: int) -> str:
    if not count:
        return "nothing"
    return f"{count / 1e9:,.0f} GB" if count >= 2e9 else f"{count / 1e6:,.0f} MB"
