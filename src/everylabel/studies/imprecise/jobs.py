"""What the steps from noisy labels to Tables II to V ask for."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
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
# The targets beside `RUN_TABLES`, each with what a study that cannot make it "has no".
OTHER_TARGETS = {
    "table1": "table1, because it fine-tunes no dataset",
    "training": "figure of training, because it fine-tunes no dataset",
    "pretraining": f"pre-training, because no dataset has `weights: {PRETRAINING}`",
    "figure3": "figure3, because it has no `datasets`",
    "metrics": "table of metrics, because it has no `datasets`",
    "accuracy": "accuracy figure, because it has no `datasets`",
    "specificity": "specificity figure, because it has no `datasets`",
}


class DatasetRuns(BaseModel):
    """The runs on one dataset, as the manifest lists them."""

    regime: str
    methods: list[str]
    seeds: list[int]
    settings: list[str]
    tables: list[str]
    seeds_with_predictions: list[int]  # a record may keep only some

    def run_files(self, seeds: Iterable[int]) -> list[str]:
        return _run_files(map(method_folder, self.methods), seeds, self.settings, self.regime == "frozen")


def _run_files(folders: Iterable[str], seeds: Iterable[object], settings: list[str], is_frozen: bool) -> list[str]:
    """The names that metrics and predictions share, without their suffix. A frozen job covers all noise settings."""
    runs = product(folders, seeds, ["frozen"] if is_frozen else settings)
    return [f"{method}/seed{seed}/{stem}" for method, seed, stem in runs]


@dataclass(frozen=True)
class Batch:
    """Datasets with the same runs, and the runs that one job covers. A field may hold a wildcard in place of values.

    Starting Python takes longer than a frozen run, so there one job draws all labels of a dataset, one per method
    trains, and one scores. A fine-tuning run has jobs of its own, so that adding another never resubmits it.
    """

    suffix: str  # tells its rules from those of other batches
    datasets: list[str]
    is_frozen: bool
    methods: list[str]  # as folders
    seeds: list[str]
    settings: list[str]
    drawn_settings: list[str]  # with those that only Figure 3 shows

    def log(self, folder: str, run: str) -> str:
        """A job's log. `run` tells apart the jobs of one dataset, where it has several."""
        return f"{folder}/{{dataset}}.log" if self.is_frozen else f"{folder}/{{dataset}}/{run}.log"

    def run_names(self, methods: Iterable[str] = ()) -> list[str]:
        return _run_files(methods or self.methods, self.seeds, self.settings, self.is_frozen)


class ImpreciseJobs:
    def __init__(self, plan: Plan):
        self.plan, self.datasets, self.out = plan, plan.study.datasets, plan.out

    def batches(self) -> list[Batch]:
        """There is at least one batch, so that a study always has the rules."""
        frozen: dict[tuple[tuple[str, ...], ...], list[str]] = defaultdict(list)
        tuned = [name for name, own in self.datasets.items() if own.training.regime != "frozen"]
        for name, own in self.datasets.items():
            if name not in tuned:
                trained = [one.name for one in own.settings()]
                drawn = dict.fromkeys([*trained, *self._settings_for_depths(name)])
                fields = map(method_folder, own.methods), map(str, own.seeds), trained, drawn
                frozen[tuple(map(tuple, fields))].append(name)
        groups = [(names, True, grid) for grid, names in frozen.items()]
        if tuned or not frozen:
            groups.append((tuned, False, (("{method}",), ("{seed}",), ("{setting}",), ("{setting}",))))
        return [
            Batch(f"_{number}" * (number > 1), names, is_frozen, *map(list, grid))
            for number, (names, is_frozen, grid) in enumerate(groups, 1)
        ]

    def noisy_labels(self, dataset: str, seeds: Iterable[object], settings: Iterable[str]) -> list[str]:
        return [f"{self.out}/labels/{dataset}/seed{seed}/{setting}.npy" for seed, setting in product(seeds, settings)]

    def _models(self, dataset: str, setting: str = "") -> list[str]:
        """The noise model of this setting, or else all of the dataset."""
        levels = [NoiseSetting.parse(setting)] if setting else self.datasets[dataset].noise.levels()
        return [level[0] for level in levels]

    def histogram(self, dataset: str, setting: str = "") -> list[str]:
        """What the empirical noise model draws from."""
        return [self.plan.data(dataset, "empirical_depths.json")] * ("empirical" in self._models(dataset, setting))

    def features_for_noise(self, dataset: str, setting: str = "") -> list[str]:
        """What simulated annotators see."""
        is_needed = any(model in NEED_FEATURES for model in self._models(dataset, setting))
        return [f"{self.out}/features/{dataset}/train_projected.npy"] * is_needed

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
        twin = self.datasets[dataset].twin_on_precise_labels(method_in(folder), NoiseSetting.parse(setting))
        return [self.network(dataset, method_folder(twin), seed, setting)] if twin else []

    def method_module(self, folder: str, dataset: str) -> str:
        """The module behind an entry of this dataset's `methods`, for a digest of the code."""
        method = self.datasets[dataset].method_used(method_in(folder))
        return f"methods.{method}" if method in METHODS else method

    def features_for(self, dataset: str, folder: str) -> list[str]:
        """Whether a user's method needs features is known only once it runs, so it gets them if there are any."""
        own = self.datasets[dataset]
        method = own.method_used(method_in(folder))
        is_given = METHODS[method].needs_features if method in METHODS else own.training.weights != "scratch"
        return [f"{self.out}/features/{dataset}/train_projected.npy"] * is_given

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

    def shown_in(self, table: str | None) -> list[str]:
        if table == "comparison":
            return [name for name, own in self.datasets.items() if own.compare]
        if table == "backbones":
            return list(filter(self.plan.study.other_backbones, self.datasets))
        return [name for name, own in self.datasets.items() if table is None or table in own.shown_in()]

    def tuned(self) -> list[str]:
        return [name for name, own in self.datasets.items() if own.training.regime == "finetune"]

    def tuned_titles(self) -> str:
        """The titles of the fine-tuned datasets that are at hand, as JSON."""
        known, planned = self.plan.datasets, self.plan.planned(self.tuned())
        return json.dumps(
            {name: f"{known[name].entry.title}, with {self.datasets[name].training.describe()}" for name in planned}
        )

    def planned(self, table: str | None = None) -> list[str]:
        """The datasets in a table, or all, as far as their data is at hand."""
        return self.plan.planned(self.shown_in(table))

    def data_files(self, name: str, table: str | None = None) -> list[str]:
        return [self.plan.data(dataset, name) for dataset in self.planned(table)]

    def run_files(self, kind: str, table: str | None = None) -> list[str]:
        """The metrics, predictions or probabilities. Of fine-tuning runs, a table asks only for its own."""
        files, suffix = [], "json" if kind == "metrics" else "npz"
        for name in self.planned(table):
            runs = self._runs_on(name, table if table in TABLES else None)
            files += [f"{self.out}/{kind}/{name}/{run}.{suffix}" for run in runs.run_files(runs.seeds)]
        return files

    def _runs_on(self, dataset: str, table: str | None = None) -> DatasetRuns:
        own = self.datasets[dataset]
        return DatasetRuns(
            regime=own.training.regime,
            methods=own.methods,
            seeds=own.seeds,
            settings=[setting.name for setting in own.settings(table)],
            tables=["table1"] * (own.training.regime == "finetune") + own.shown_in(),
            seeds_with_predictions=own.seeds,
        )

    def contents(self) -> dict[str, Any]:
        datasets = {name: self._runs_on(name).model_dump() for name in self.plan.at_hand(self.datasets)}
        return {"datasets": datasets, "has_outcomes": True}

    def table_target(self, table: str) -> list[str]:
        shown = self.shown_in(table)
        has_all_runs = self.run_files("metrics", table) == self.run_files("metrics")  # so runs.csv costs no further run
        return self.plan.target(
            self.plan.table(table) + [f"{self.out}/runs.csv"] * has_all_runs,
            absent=f"{table}. See config/README.md for what that table needs." * (not shown),
            missing=[*map(self.plan.missing, shown), *self._missing_code(table)],
        )

    def target(self, name: str) -> list[str]:
        """A table or figure of `OTHER_TARGETS`."""
        plan = self.plan
        files = plan.table(name) if name in ("table1", "metrics") else plan.figure(name)
        absent = f"{OTHER_TARGETS[name]}."
        if name == "table1":  # which needs no data
            return plan.target(files, absent=absent * (not self.tuned()))
        datasets = {"training": self.tuned(), "pretraining": [PRETRAINING] * plan.study.pretrains()}
        missing_code = self._missing_code(None) if name in ("metrics", "accuracy", "specificity") else []
        return plan.target_on(datasets.get(name, self.datasets), plan.target(files, missing=missing_code), absent)

    def results(self) -> list[str]:
        if not self.planned():
            return []
        files = [f"{self.out}/runs.csv", *self.data_files("about.json"), *self.data_files("depths.csv")]
        files += [path for table in RUN_TABLES if self.planned(table) for path in self.plan.table(table)]
        if self.plan.planned(self.tuned()):
            files += self.plan.table("table1") + self.plan.figure("training")
        if self.plan.study.pretrains() and self.plan.planned([PRETRAINING]):
            files += self.plan.figure("pretraining")
        files += self.plan.figure("figure3") + self.plan.figure("accuracy")
        files += self.plan.table("metrics") + self.plan.figure("specificity")
        if any(model in SIMULATED for name in self.planned() for model in self._models(name)):
            files += self.plan.figure("simulated")
        return self.plan.target(files + self._example_files(), missing=self._missing_code(None))

    def example_labels(self, dataset: str) -> list[str]:
        """The first seed's, at the greatest inaccuracy and the middle level of noise."""
        own = self.datasets[dataset]
        levels = own.noise.levels()
        setting = NoiseSetting(*levels[(len(levels) - 1) // 2], max(own.inaccuracy))
        return self.noisy_labels(dataset, own.seeds[:1], [setting.name])

    def _example_files(self) -> list[str]:
        shown = [name for name in self.planned() if self.plan.datasets[name].shows_images()]
        refined = [name for name in shown if "refine" in self.datasets[name].methods]
        return [path for name in refined for path in self.plan.figure(f"examples_{name}")]

    def _missing_code(self, table: str | None) -> list[str]:
        reasons = []
        for own in (self.datasets[name] for name in self.planned(table)):
            reasons += [why_not_found(method, f"The method {method}") for method in map(own.method_used, own.methods)]
            reasons += [why_not_found(model, f"The noise {model}") for model in own.noise.own]
        return reasons
