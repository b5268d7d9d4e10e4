"""Targets that run a variant of the study, in a folder of its own, through the study's rules."""

import csv
import os
import shutil
import time
from collections import Counter
from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import Any

from everylabel.common.files import read_json
from everylabel.common.messages import InputError
from everylabel.studies.plan import Plan
from everylabel.studies.section import DatasetSection
from everylabel.studies.settings import BENCHMARKS, Study
from everylabel.studies.workload import Workload, sentences

VARIANTS = ("preflight", "one_percent")
_VARIABLE = "EVERYLABEL_VARIANT"
STEPS = 100
_NETWORK_BYTES = 100 * 10**6  # ResNet-50
_CHECKPOINT_BYTES = 2 * _NETWORK_BYTES  # with its momentum
_JOBS_AT_ONCE = 100


def current_variant(named: Sequence[str]) -> tuple[str, str]:
    """The target and when it was started; both empty for the study itself. `named` are those on the command line.

    A cluster job is not told the target, and learns it from its environment.
    """
    if named:
        os.environ[_VARIABLE] = f"{named[0]} {time.strftime('%Y%m%d-%H%M%S')}"
    target, _, stamp = os.getenv(_VARIABLE, "").partition(" ")
    return target, stamp


def with_one_percent_wrong(study: Study) -> Study:
    """Table IV with 1% of wrong labels, a run of which Brust et al. say only that it is "similar"."""
    changes = {"inaccuracy": [0.01], "tables": ["table4"]}
    datasets = {
        name: own.model_copy(update=changes) for name, own in study.datasets.items() if "table4" in own.shown_in()
    }
    if not datasets:
        raise InputError(f'The study "{study.name}" has no table4, which one_percent repeats with 1% of wrong labels.')
    description = f"Table IV of the study {study.name}, with 1% of wrong labels."
    only_those = {"datasets": datasets, **dict.fromkeys(BENCHMARKS)}
    if not any(own.noise.empirical for own in datasets.values()):
        only_those["flickr"] = None
    return study.model_copy(update={"name": f"{study.name}-one-percent", "description": description, **only_those})


class Preflight:
    """A few steps of each kind of job, on the study's own data.

    `stamp` gives each preflight a folder of its own, so that none finds its jobs done.
    """

    def __init__(self, study: Study, stamp: str):
        self.plan = Plan(study)
        self.workload = Workload(self.plan)
        changes = {key: _trial_of(section) for key, section in study.benchmarks().items()}
        changes |= {"name": f"preflight/{study.name}-{stamp}", "pretraining": _cut_short(study.pretraining)}
        self.trial: Study = _trial_of(study).model_copy(update=changes)

    def lack_of_space(self) -> list[str]:
        """A complaint if the disks are too small for the whole study. A quota does not show here."""
        plan, workload = self.plan, self.workload
        tuned = sum(workload.trainings(name) for name, own in plan.datasets.items() if not own.is_frozen)
        wanted = [
            (plan.cache, workload.bytes_needed(plan.datasets)[1]),
            (Path("results"), tuned * _NETWORK_BYTES + min(tuned, _JOBS_AT_ONCE) * _CHECKPOINT_BYTES),
        ]
        needed: Counter[int] = Counter()  # by disk
        for folder, size in wanted:
            nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
            disk, free = nearest.stat().st_dev, shutil.disk_usage(nearest).free
            needed[disk] += size
            if needed[disk] > free:
                return [
                    f"The disk of {folder}/ has {free / 1e9:,.1f} GB free, and the study needs up to "
                    f"{needed[disk] / 1e9:,.1f} GB there. Make room, or set `cache` in the study to a larger disk."
                ]
        return []

    def findings(self, metrics: list[str], benchmark_runs: list[str]) -> tuple[list[str], list[str]]:
        """What the trial's jobs showed, and what would spoil the study."""
        runs = [run for path in metrics for run in read_json(Path(path))["runs"]]
        by_dataset = {name: [run for run in runs if run["dataset"] == name] for name in self.trial.datasets}
        lines = [self._describe(name, own) for name, own in by_dataset.items() if own]
        for path in benchmark_runs:
            runs += csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines())
            lines.append(f"The {Path(path).stem.removesuffix('_runs')} benchmark: every strategy ran.")
        diverged = dict.fromkeys(
            f"{run.get('method') or run['strategy']} diverged on {run['dataset']}. Lower the learning rates."
            for run in runs
            if run.get("failure") == "diverged"
        )
        return lines, [*diverged, *self.plan.all_missing()]

    def _describe(self, dataset: str, runs: list[dict[str, Any]]) -> str:
        own, hardware = self.plan.datasets[dataset], sorted({run["hardware"] for run in runs})
        if own.is_frozen or not (seconds := sum(run["seconds"] for run in runs)):
            return sentences("trial", own.entry.title, hardware)
        settings = self.trial.datasets[dataset].training.finetune
        steps = sum(min(STEPS, settings.epochs * ceil(run["samples"] / settings.batch_size)) for run in runs)
        rate = steps * settings.batch_size / seconds
        hours = self.workload.trainings(dataset) * settings.epochs * own.entry.train_images / rate / 3600
        return sentences("trial", own.entry.title, hardware, rate, hours)


def _trial_of(section: DatasetSection) -> Any:
    smallest = section.smallest()
    return smallest.model_copy(update={"datasets": {name: _cut_short(own) for name, own in smallest.datasets.items()}})


def _cut_short(source: Any) -> Any:
    finetune = source.training.finetune.model_copy(update={"max_steps": STEPS})
    return source.model_copy(update={"training": source.training.model_copy(update={"finetune": finetune})})
