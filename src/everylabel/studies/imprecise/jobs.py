"""What the steps from noisy labels to Tables II to V ask for."""

import json
from collections.abc import Iterable
from itertools import product
from typing import Any

from pydantic import BaseModel

from everylabel.common.own_code import why_not_found
from everylabel.methods import METHODS
from everylabel.methods.own import method_folder, method_in
from everylabel.noise.setting import NEED_FEATURES, SIMULATED, NoiseSetting, is_own_noise
from everylabel.studies.imprecise.settings import RUN_TABLES, TABLES
from everylabel.studies.plan import Plan
from everylabel.studies.settings import PRETRAINING

# A training job gets the hierarchy, its settings, its weights and its method's name ready-made, so the code behind
# those cannot change what it learns. Counting it would retrain a whole study for a new key, synonym or registry line.
BEFORE_TRAINING = (
    *("hierarchy.taxonomy", "hierarchy.conventions", "common.text", "common.file_names", "features.hub"),
    *("common.settings", "features.settings", "training.settings"),
    *("methods", "common.own_code", "common.slurm", "training.store"),
)
# What can be asked for by name, each with what a study that cannot make it "has no".
TARGETS = {table: f"{table}. See config/README.md for what that table needs." for table in RUN_TABLES} | {
    "table1": "table1, because it fine-tunes no dataset.",
    "training": "figure of training, because it fine-tunes no dataset.",
    "pretraining": f"pre-training, because no dataset has `weights: {PRETRAINING}`.",
    "figure3": "figure3, because it has no `datasets`.",
    "metrics": "table of metrics, because it has no `datasets`.",
    "accuracy": "accuracy figure, because it has no `datasets`.",
    "specificity": "specificity figure, because it has no `datasets`.",
}


class RunGrid(BaseModel):
    """The runs of each method with each seed and noise setting. A list may hold a wildcard in place of its values."""

    regime: str
    methods: list[str]
    seeds: list[Any]
    settings: list[str]

    @property
    def is_frozen(self) -> bool:
        return self.regime == "frozen"

    def files(self, folder: str, suffix: str, methods: Iterable[str] = (), seeds: Iterable[int] = ()) -> list[str]:
        """The metrics, predictions or probabilities of all runs, or of some. A frozen job's file has all settings."""
        runs = product(methods or self.methods, seeds or self.seeds, ["frozen"] if self.is_frozen else self.settings)
        return [f"{folder}/{method_folder(method)}/seed{seed}/{stem}.{suffix}" for method, seed, stem in runs]


class ListedRuns(RunGrid):
    """The runs on one dataset, as the manifest lists them."""

    tables: list[str]
    seeds_with_predictions: list[int]  # a record may keep only some

    def kept_files(self, kind: str, dataset: str) -> list[str]:
        if kind == "metrics":
            return self.files(f"{kind}/{dataset}", "json")
        return self.files(f"{kind}/{dataset}", "npz", seeds=self.seeds_with_predictions)


class Batch(RunGrid):
    """The runs that one job covers, and the datasets that have such jobs.

    Starting Python takes longer than a frozen run, so there one job draws all labels of a dataset, one per method
    trains, and one scores. A fine-tuning run has jobs of its own, so that adding another never resubmits it.
    """

    drawn_settings: list[str]  # with those that only Figure 3 shows
    datasets: list[str] = []
    suffix: str = ""  # tells its rules from those of other batches

    def log(self, folder: str, run: str) -> str:
        """A job's log. `run` tells apart the jobs of one dataset, where it has several."""
        return f"{folder}/{{dataset}}.log" if self.is_frozen else f"{folder}/{{dataset}}/{run}.log"


class ImpreciseJobs:
    def __init__(self, plan: Plan):
        self.plan, self.datasets, self.out = plan, plan.study.datasets, plan.out
        self.tuned = [name for name, own in self.datasets.items() if own.training.regime == "finetune"]

    def batches(self) -> list[Batch]:
        """Frozen datasets share a batch if their runs are alike. There is always one, so that the rules exist."""
        by_grid: dict[str, Batch] = {}
        for name in (name for name in self.datasets if name not in self.tuned):
            runs = self._runs_on(name)
            drawn = list(dict.fromkeys(runs.settings + self._settings_for_depths(name)))
            batch = Batch(**runs.model_dump(include=set(RunGrid.model_fields)), drawn_settings=drawn)
            by_grid.setdefault(repr(batch), batch).datasets.append(name)
        batches = list(by_grid.values())
        if self.tuned or not batches:
            one_run = RunGrid(regime="finetune", methods=["{method}"], seeds=["{seed}"], settings=["{setting}"])
            batches.append(Batch(**one_run.model_dump(), drawn_settings=one_run.settings, datasets=self.tuned))
        for number, batch in enumerate(batches[1:], 2):
            batch.suffix = f"_{number}"
        return batches

    def noisy_labels(self, dataset: str, seeds: Iterable[object], settings: Iterable[str]) -> list[str]:
        return [f"{self.out}/labels/{dataset}/seed{seed}/{setting}.npy" for seed, setting in product(seeds, settings)]

    def _models(self, dataset: str, setting: str = "") -> list[str]:
        """The noise model of this setting, or else all of the dataset."""
        levels = [NoiseSetting.parse(setting)] if setting else self.datasets[dataset].noise.levels()
        return [level[0] for level in levels]

    def histogram(self, dataset: str, setting: str = "") -> list[str]:
        """What the empirical noise model draws from."""
        is_needed = "empirical" in self._models(dataset, setting)
        return [self.plan.data(dataset, "empirical_depths.json")] if is_needed else []

    def features_for_noise(self, dataset: str, setting: str = "") -> list[str]:
        """What simulated annotators see."""
        is_needed = any(model in NEED_FEATURES for model in self._models(dataset, setting))
        return [f"{self.out}/features/{dataset}/train_projected.npy"] if is_needed else []

    def labels_for_depths(self, dataset: str) -> list[str]:
        own = self.datasets[dataset]
        return self.noisy_labels(dataset, own.seeds, self._settings_for_depths(dataset))

    def _settings_for_depths(self, dataset: str) -> list[str]:
        return [NoiseSetting(*level, 0).name for level in self.datasets[dataset].noise.levels()]

    def own_noise(self, dataset: str, setting: str = "") -> list[str]:
        """The user's models, as `module:function`, for a digest of their code."""
        return sorted(set(filter(is_own_noise, self._models(dataset, setting))))

    def method_settings(self, dataset: str, folder: str) -> str:
        """The settings as JSON, without the title, so that changing it retrains nothing."""
        return self.datasets[dataset].settings_of(method_in(folder)).model_dump_json(exclude={"title"})

    def training_settings(self, dataset: str, folder: str) -> str:
        return self.datasets[dataset].for_finetuning(method_in(folder)).model_dump_json()

    def network(self, dataset: str, folder: str, seed: str, setting: str) -> str:
        """The network of a run, which may be another method's too."""
        trainer = self.plan.trainer_of(dataset, method_in(folder), NoiseSetting.parse(setting))
        return f"{self.out}/networks/{dataset}/{method_folder(trainer)}/seed{seed}/{setting}.safetensors"

    def network_if_precise(self, dataset: str, folder: str, seed: str, setting: str) -> list[str]:
        """Whether a user's labels are all precise shows only once they are read, and so in the job."""
        alike = self.datasets[dataset].alike_on_precise_labels(method_in(folder), NoiseSetting.parse(setting))
        return [self.network(dataset, method_folder(alike), seed, setting)] if alike else []

    def method_module(self, folder: str, dataset: str) -> str:
        """The module behind an entry of this dataset's `methods`, for a digest of the code."""
        method = self.datasets[dataset].method_used(method_in(folder))
        return f"methods.{method}" if method in METHODS else method

    def features_for(self, dataset: str, folder: str) -> list[str]:
        """Whether a user's method needs features is known only once it runs, so it gets them if there are any."""
        own = self.datasets[dataset]
        method = own.method_used(method_in(folder))
        is_given = METHODS[method].needs_features if method in METHODS else own.training.weights != "scratch"
        return [f"{self.out}/features/{dataset}/train_projected.npy"] if is_given else []

    def name_scores(self, dataset: str, folder: str) -> list[str]:
        """Only the scores that the method needs, since they cost more than the features."""
        part = self.datasets[dataset].names_of(method_in(folder))
        return [self.plan.name_scores(dataset, part)] if part else []

    def presentation(self, dataset: str) -> str:
        """The columns of runs.csv that say how tables are to show the runs, as JSON by method and by noise model."""
        own = self.datasets[dataset]
        methods: dict[str, dict[str, object]] = {name: {} for name in own.methods}
        for order, name in enumerate(own.methods, 1):
            if title := own.settings_of(name).title:
                methods[name]["method_title"] = title
            if own.stands_alone():
                methods[name]["method_order"] = order
        noise = {model: {"noise_title": own.titles[model]} for model in own.noise.own if model in own.titles}
        return json.dumps({"method": {name: added for name, added in methods.items() if added}, "noise": noise})

    def shown_in(self, target: str) -> list[str]:
        """The datasets that a table or figure shows. Most show all."""
        match target:
            case "table1" | "training":
                return self.tuned
            case "pretraining":
                return [PRETRAINING] if self.plan.study.pretrains() else []
            case "comparison":
                return [name for name, own in self.datasets.items() if own.compare]
            case "backbones":
                return list(filter(self.plan.study.other_backbones, self.datasets))
            case "simulated":
                return [name for name in self.datasets if set(self._models(name)) & set(SIMULATED)]
        return [name for name, own in self.datasets.items() if target not in TABLES or target in own.shown_in()]

    def planned(self, target: str = "") -> list[str]:
        """The datasets of a table or figure, or all, as far as their data is at hand."""
        return self.plan.planned(self.shown_in(target))

    def tuned_titles(self) -> str:
        """The titles of the fine-tuned datasets that are at hand, as JSON."""
        known, planned = self.plan.datasets, self.planned("training")
        return json.dumps(
            {name: f"{known[name].entry.title}, with {self.datasets[name].training.describe()}" for name in planned}
        )

    def data_files(self, name: str, table: str = "") -> list[str]:
        return [self.plan.data(dataset, name) for dataset in self.planned(table)]

    def run_files(self, kind: str, table: str = "") -> list[str]:
        """The metrics, predictions or probabilities. Of fine-tuning runs, a table asks only for its own."""
        files = (self._runs_on(name, table).kept_files(kind, name) for name in self.planned(table))
        return [f"{self.out}/{file}" for own in files for file in own]

    def _runs_on(self, dataset: str, table: str = "") -> ListedRuns:
        own = self.datasets[dataset]
        return ListedRuns(
            regime=own.training.regime,
            methods=own.methods,
            seeds=own.seeds,
            settings=[setting.name for setting in own.settings(table if table in TABLES else None)],
            tables=["table1", *own.shown_in()] if dataset in self.tuned else own.shown_in(),
            seeds_with_predictions=own.seeds,
        )

    def contents(self) -> dict[str, Any]:
        datasets = {name: self._runs_on(name).model_dump() for name in self.plan.at_hand(self.datasets)}
        return {"datasets": datasets, "has_outcomes": True}

    def _files_of(self, target: str) -> list[str]:
        is_table = target in ("table1", "metrics", *RUN_TABLES)
        return self.plan.table(target) if is_table else self.plan.figure(target)

    def target(self, name: str) -> list[str]:
        """The files of one of `TARGETS`. A table of runs needs all of its datasets, and any other target some."""
        plan, shown, files = self.plan, self.shown_in(name), self._files_of(name)
        absent = "" if shown else TARGETS[name]
        if name == "table1":  # which needs no data
            return plan.target(files, absent=absent)
        if name in RUN_TABLES:
            if self.run_files("metrics", name) == self.run_files("metrics"):  # so runs.csv costs no further run
                files.append(f"{self.out}/runs.csv")
            missing = [*map(plan.missing, shown), *self._missing_code(name)]
            return plan.target(files, absent=absent, missing=missing)
        missing = self._missing_code() if name in ("metrics", "accuracy", "specificity") else []
        return plan.target_on(shown, plan.target(files, missing=missing), absent)

    def results(self) -> list[str]:
        if not self.planned():
            return []
        files = [f"{self.out}/runs.csv", *self.data_files("about.json"), *self.data_files("depths.csv")]
        files += [path for name in (*TARGETS, "simulated") if self.planned(name) for path in self._files_of(name)]
        for name in self.planned():
            if self.plan.datasets[name].shows_images() and "refine" in self.datasets[name].methods:
                files += self.plan.figure(f"examples_{name}")
        return self.plan.target(files, missing=self._missing_code())

    def example_labels(self, dataset: str) -> list[str]:
        """The first seed's, at the greatest inaccuracy and the middle level of noise."""
        own = self.datasets[dataset]
        levels = own.noise.levels()
        setting = NoiseSetting(*levels[(len(levels) - 1) // 2], max(own.inaccuracy))
        return self.noisy_labels(dataset, own.seeds[:1], [setting.name])

    def _missing_code(self, table: str = "") -> list[str]:
        reasons = []
        for own in (self.datasets[name] for name in self.planned(table)):
            reasons += [why_not_found(method, f"The method {method}") for method in map(own.method_used, own.methods)]
            reasons += [why_not_found(model, f"The noise {model}") for model in own.noise.own]
        return reasons
