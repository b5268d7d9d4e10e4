"""What a study's runs take in time and space, and what the chosen target still has to do."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from math import ceil, inf
from typing import NamedTuple

from everylabel.common.resources import bundled
from everylabel.studies.plan import Plan
from everylabel.studies.presentation.wording import Sentences

ASSUMED_IMAGES_PER_SECOND = 1000  # training ResNet-50 at 224 px on one GPU; slower in proportion to the pixels
_TIME_MARGIN = 1.5  # a slower card costs a job no more than another turn in the queue
_HOURS_WITHOUT_ESTIMATE = 6
_RULES_OF_ONE_RUN = ("finetune", "budget_finetune", "pretrain")
# A target needs all of a dataset's jobs of these rules or none, and the jobs share its runs about evenly.
_RULES_OF_MANY_RUNS = ("train_frozen", "budget_train_frozen", "priced_questions")


def _rounded(amount: float) -> str:
    """The amount to two digits, since these are estimates."""
    rounded = max(0.1, float(f"{amount:.2g}"))
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:g}"


sentences = Sentences(bundled("sentences/plan.jinja"), rounded=_rounded)


class Job(NamedTuple):
    """A job that Snakemake has planned."""

    rule: str
    dataset: str  # empty for a job that belongs to no single dataset
    outputs: Sequence[str]
    is_pending: bool  # whether it has yet to run
    method: str = ""


class Workload:
    def __init__(self, plan: Plan):
        self.plan, self.study, self.datasets = plan, plan.study, plan.datasets

    def runs(self, dataset: str) -> int:
        return section.runs_on(dataset) if (section := self.study.section_of(dataset)) else 1

    def trainings(self, dataset: str) -> int:
        """The dataset's runs, less those that share a network, and with the candidates of fine-tuned sweeps."""
        own, trainer_of = self.study.datasets.get(dataset), self.plan.trainer_of
        if not own or own.training.regime == "frozen":
            return self.runs(dataset)
        networks = {(trainer_of(dataset, method, one), one) for method in own.methods for one in own.settings()}
        return len(own.seeds) * sum(self._trainings_in_job(dataset, method) for method, _ in networks)

    def _trainings_in_job(self, dataset: str, method: str) -> int:
        """A sweep trains each candidate, and then the winner again."""
        candidates = len(self.study.datasets[dataset].settings_of(method).candidates()) if method else 1
        return 1 if candidates == 1 else candidates + 1

    def hours_of_one_training(self, dataset: str) -> float:
        """The hours on a GPU; 0 for frozen heads, and where the number of images is not known in advance."""
        own = self.datasets[dataset]
        settings = own.training.finetune
        images = min(settings.epochs * own.entry.train_images, (settings.max_steps or inf) * settings.batch_size)
        return 0 if own.is_frozen else images * (own.training.crop / 224) ** 2 / ASSUMED_IMAGES_PER_SECOND / 3600

    def hours_to_request(self, dataset: str, method: str = "") -> int:
        """The time limit of one fine-tuning job on a cluster."""
        hours = self.hours_of_one_training(dataset) * self._trainings_in_job(dataset, method)
        return ceil(_TIME_MARGIN * hours) if hours and self.study.request_gpu else _HOURS_WITHOUT_ESTIMATE

    def bytes_needed(self, datasets: Iterable[str]) -> tuple[int, int]:
        """The bytes to download and to store. Images hardly compress, so unpacking takes an archive's size again."""
        to_download = to_unpack = 0
        for own in (self.datasets[name] for name in datasets):
            if own.location.missing:
                to_unpack += sum(archive.size for archive in own.entry.archives)
            elif not own.unpacked.exists():
                to_download += sum(archive.size for path, archive in own.location.archives if not path.exists())
                to_unpack += sum(archive.size for _, archive in own.location.archives)
        return to_download, to_download + to_unpack

    def pending_runs(self, jobs: Sequence[Job]) -> dict[str, int]:
        """For each dataset that has pending jobs, how many of its runs they have yet to train."""
        downloads = {path for job in jobs if job.is_pending and job.rule == "download" for path in job.outputs}
        runs = {}
        for name, dataset in self.datasets.items():
            own = [job for job in jobs if job.dataset == name]
            pending = [job for job in own if job.is_pending]
            if pending or any(str(path) in downloads for path, _ in dataset.location.archives):
                # A study with several grids numbers its rules, as in train_frozen_2.
                shared = [job.is_pending for job in own if job.rule.startswith(_RULES_OF_MANY_RUNS)]
                tuned = [self._trainings_in_job(name, job.method) for job in pending if job.rule in _RULES_OF_ONE_RUN]
                runs[name] = round(self.runs(name) * sum(shared) / len(shared)) if shared else sum(tuned)
        return runs

    def of_whole_study(self) -> list[str]:
        """The lines of the plan, if nothing has run yet."""
        runs = {name: self.trainings(name) for name in self.datasets}
        frozen = [name for name, own in self.datasets.items() if own.is_frozen]
        return self._lines(runs, frozen, self.plan.all_missing(), flickr=True)

    def of_jobs(self, jobs: Sequence[Job]) -> list[str]:
        """The lines of the plan for a target that consists of these jobs."""
        runs, pending = self.pending_runs(jobs), [job for job in jobs if job.is_pending]
        with_flickr = any(job.rule.startswith("flickr_") for job in pending)
        missing = [*map(self.plan.missing, runs), self.plan.flickr_missing if with_flickr else ""]
        if any(job.rule == "report" for job in jobs):  # a real run of the whole study plans no job for missing data
            missing = self.plan.all_missing()
        to_embed = {job.dataset for job in pending if job.rule == "features"}
        return self._lines(runs, to_embed, list(dict.fromkeys(filter(None, missing))), with_flickr)

    def _lines(self, runs: dict[str, int], to_embed: Collection[str], missing: list[str], flickr: bool) -> list[str]:
        titles = Counter(own.entry.title for own in self.datasets.values())
        hours = {name: count * self.hours_of_one_training(name) for name, count in runs.items()}
        work = []
        for name, count in runs.items():
            own, section = self.datasets[name], self.study.section_of(name)
            needs_backbone = name in to_embed and not own.brings_features()
            has_namesake = titles[own.entry.title] > 1
            work.append(sentences("work", own, has_namesake, section, count, hours[name], needs_backbone))
        if flickr and self.study.flickr:
            work.append(sentences("flickr", self.study.flickr))
        gpu_runs = sum(count for name, count in runs.items() if not self.datasets[name].is_frozen)
        work += sentences.each("gpu_total", gpu_runs, sum(hours.values()), ASSUMED_IMAGES_PER_SECOND)
        work += sentences.each("space", *self.bytes_needed(runs), self.plan.cache)
        lines = [f"  {line}" for line in work]
        return [*lines, sentences("missing"), *(f"  {reason}" for reason in missing)] if missing else lines
