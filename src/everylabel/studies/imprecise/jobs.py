"""What the steps from noisy labels to Tables II to V ask for."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

from everylabel.common.own_code import why_not_found
from everylabel.methods import METHODS
from everylabel.methods.own import method_folder, method_in
from everylabel.noise.setting import NEED_FEATURES, SIMULATED, NoiseSetting, is_own_noise
from everylabel.studies.imprecise.settings import RUN_TABLES, TABLES
from everylabel.studies.layout import Layout
from everylabel.studies.settings import PRETRAINING

# A training job gets the hierarchy, its settings and its method's name ready-made, so the code behind those cannot
# change what it learns. Counting it would retrain a whole study for a new key or registry line.
BEFORE_TRAINING = (
    *("hierarchy.taxonomy", "common.file_names", "common.settings", "features.settings", "training.settings"),
    *("methods", "training.store"),
)


_NOT_TUNED = "{}, because it fine-tunes no dataset."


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
        """`run` tells apart the jobs of one dataset, where it has several."""
        return f"{folder}/{{dataset}}.log" if self.is_frozen else f"{folder}/{{dataset}}/{run}.log"

    def run_names(self, methods: Iterable[str] = ()) -> list[str]:
        """What predictions and metrics are named, without a suffix."""
        stems = ["frozen"] if self.is_frozen else self.settings
        return [
            f"{method}/seed{seed}/{stem}" for method, seed, stem in product(methods or self.methods, self.seeds, stems)
        ]


class ImpreciseJobs:
    def __init__(self, layout: Layout):
        self.layout, self.datasets, self.out = layout, layout.study.datasets, layout.out

    def batches(self) -> list[Batch]:
        """At least one, so that a study always has the rules."""
        frozen: dict[tuple[tuple[str, ...], ...], list[str]] = defaultdict(list)
        tuned = [name for name, own in self.datasets.items() if own.training.regime != "frozen"]
        for name, own in self.datasets.items():
            if name not in tuned:
                trained = [one.name for one in own.settings()]
                drawn = dict.fromkeys([*trained, *self._settings_for_depths(name)])
                fields = map(method_folder, own.methods), map(str, own.seeds), trained, drawn
                frozen[tuple(map(tuple, fields))].append(name)
        groups = [(names, True, grid) for grid, names in frozen.items()]
        groups += [(tuned, False, (("{method}",), ("{seed}",), ("{setting}",), ("{setting}",)))] * bool(
            tuned or not frozen
        )
        return [
            Batch(f"_{number}" * (number > 1), names, is_frozen, *map(list, grid))
            for number, (names, is_frozen, grid) in enumerate(groups, 1)
        ]

    def noisy_labels(self, dataset: str, seeds: Iterable[object], settings: Iterable[str]) -> list[str]:
        return [f"{self.out}/labels/{dataset}/seed{seed}/{setting}.npy" for seed, setting in product(seeds, settings)]

    def histogram(self, dataset: str, setting: str = "") -> list[str]:
        """What the empirical noise model draws from, if this setting, or else any of the dataset's, is of it."""
        is_needed = setting.startswith("empirical") if setting else bool(self.datasets[dataset].noise.empirical)
        return [self.layout.data(dataset, "empirical_depths.json")] * is_needed

    def features_for_noise(self, dataset: str, setting: str = "") -> list[str]:
        """What simulated annotators see, if this setting, or else any of the dataset's, has such."""
        models = [NoiseSetting.parse(setting).noise] if setting else self._models(dataset)
        return [f"{self.out}/features/{dataset}/train_projected.npy"] * any(own in NEED_FEATURES for own in models)

    def _models(self, dataset: str) -> list[str]:
        return [model for model, _ in self.datasets[dataset].noise.levels()]

    def labels_for_depths(self, dataset: str) -> list[str]:
        own = self.datasets[dataset]
        return self.noisy_labels(dataset, own.seeds, self._settings_for_depths(dataset))

    def _settings_for_depths(self, dataset: str) -> list[str]:
        return [NoiseSetting(*level, 0).name for level in self.datasets[dataset].noise.levels()]

    def own_noise(self, dataset: str, setting: str = "") -> list[str]:
        """The user's `module:function` of this setting, or else of all the dataset's, for a digest of their code."""
        models = [NoiseSetting.parse(setting).noise] if setting else self._models(dataset)
        return sorted(set(filter(is_own_noise, models)))

    def method_settings(self, dataset: str, folder: str) -> str:
        """Without the title, so that changing it retrains nothing."""
        return self.datasets[dataset].settings_of(method_in(folder)).model_dump_json(exclude={"title"})

    def training_settings(self, dataset: str, folder: str) -> str:
        return self.datasets[dataset].for_finetuning(method_in(folder)).model_dump_json()

    def network(self, dataset: str, folder: str, seed: str, setting: str) -> str:
        """That of a run, which may be another method's too."""
        trainer = self.layout.plan.trainer_of(dataset, method_in(folder), NoiseSetting.parse(setting))
        return f"{self.out}/networks/{dataset}/{method_folder(trainer)}/seed{seed}/{setting}.safetensors"

    def network_if_precise(self, dataset: str, folder: str, seed: str, setting: str) -> list[str]:
        """Whether a user's labels are all precise shows only once they are read, and so in the job."""
        twin = self.datasets[dataset].twin_on_precise_labels(method_in(folder), NoiseSetting.parse(setting))
        return [self.network(dataset, method_folder(twin), seed, setting)] if twin else []

    def method_module(self, folder: str, dataset: str | None = None) -> str:
        """For a digest of the code. The name of a sweep's entry means something only on its dataset."""
        method = self.datasets[dataset].method_used(method_in(folder)) if dataset else method_in(folder)
        return f"methods.{method}" if method in METHODS else method

    def features_for(self, dataset: str, folder: str) -> list[str]:
        """Whether a user's method needs features is known only once it runs, so it gets them if there are any."""
        own = self.datasets[dataset]
        method = own.method_used(method_in(folder))
        is_given = METHODS[method].needs_features if method in METHODS else own.training.weights != "scratch"
        return [f"{self.out}/features/{dataset}/train_projected.npy"] * is_given

    def name_scores(self, dataset: str, folder: str) -> list[str]:
        """Only those that the method needs, since they cost more than the features."""
        part = self.datasets[dataset].names_of(method_in(folder))
        return [self.layout.name_scores(dataset, part)] if part else []

    def presentation(self, dataset: str) -> str:
        """As JSON, by method and by noise model, the columns of runs.csv that say how tables are to show its runs."""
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
            return list(filter(self.layout.study.shares_its_data, self.datasets))
        return [name for name, own in self.datasets.items() if table is None or table in own.shown_in()]

    def tuned(self) -> list[str]:
        return [name for name, own in self.datasets.items() if own.training.regime == "finetune"]

    def tuned_titles(self) -> str:
        """As JSON, of those whose data is at hand."""
        entries, planned = self.layout.plan.entries, self.layout.planned(self.tuned())
        return json.dumps(
            {name: f"{entries[name].title}, with {self.datasets[name].training.describe()}" for name in planned}
        )

    def planned(self, table: str | None = None) -> list[str]:
        """The datasets in a table, or all, as far as their data is at hand."""
        return self.layout.planned(self.shown_in(table))

    def data_files(self, name: str, table: str | None = None) -> list[str]:
        return [self.layout.data(dataset, name) for dataset in self.planned(table)]

    def metrics_files(self, table: str | None = None) -> list[str]:
        return [f"{self.out}/metrics/{run}.json" for run in self._run_files(table)]

    def predictions_files(self, table: str) -> list[str]:
        """For the tables with paired intervals."""
        return [f"{self.out}/predictions/{run}.npz" for run in self._run_files(table)] * (
            table in ("table2", "comparison")
        )

    def probabilities_files(self) -> list[str]:
        return [f"{self.out}/probabilities/{run}.npz" for run in self._run_files(None)]

    def _run_files(self, table: str | None) -> list[str]:
        """A frozen job covers all its noise settings; of fine-tuning runs, a table asks only for its own."""
        files = []
        for name in self.planned(table):
            own = self.datasets[name]
            settings = own.settings(table if table in TABLES else None)
            stems = ["frozen"] if own.training.regime == "frozen" else [one.name for one in settings]
            runs = product(map(method_folder, own.methods), own.seeds, stems)
            files += [f"{name}/{method}/seed{seed}/{stem}" for method, seed, stem in runs]
        return files

    def table_target(self, table: str) -> list[str]:
        shown = self.shown_in(table)
        with_runs = [f"{self.out}/runs.csv"] * (self.metrics_files(table) == self.metrics_files())  # at no further run
        return self.layout.target(
            self.layout.table(table) + with_runs,
            absent=f"{table}. See config/README.md for what that table needs." * (not shown),
            missing=[*map(self.layout.plan.missing, shown), *self._missing_code(table)],
        )

    def table1_target(self) -> list[str]:
        return self.layout.target(self.layout.table("table1"), absent=_NOT_TUNED.format("table1") * (not self.tuned()))

    def training_target(self) -> list[str]:
        absent = _NOT_TUNED.format("figure of training") * (not self.tuned())
        missing = [] if self.layout.planned(self.tuned()) else map(self.layout.plan.missing, self.tuned())
        return self.layout.target(self.layout.figure("training"), absent=absent, missing=missing)

    def pretraining_target(self) -> list[str]:
        if not self.layout.study.pretrains():
            return self.layout.target([], absent=f"pre-training, because no dataset has `weights: {PRETRAINING}`.")
        return self.layout.target(self.layout.figure("pretraining"), missing=[self.layout.plan.missing(PRETRAINING)])

    def figure3_target(self) -> list[str]:
        return self.layout.target(
            self.layout.figure("figure3"),
            absent="figure3, because it has no `datasets`." * (not self.datasets),
            missing=[] if self.planned() else map(self.layout.plan.missing, self.datasets),
        )

    def target_of_all_runs(self, name: str, files: list[str]) -> list[str]:
        """A table or figure that shows every dataset at hand."""
        return self.layout.target(
            files,
            absent=f"{name}, because it has no `datasets`." * (not self.datasets),
            missing=self._missing_code(None) if self.planned() else map(self.layout.plan.missing, self.datasets),
        )

    def results(self) -> list[str]:
        if not self.planned():
            return []
        files = [f"{self.out}/runs.csv", *self.data_files("about.json"), *self.data_files("depths.csv")]
        files += [path for table in RUN_TABLES if self.planned(table) for path in self.layout.table(table)]
        if self.layout.planned(self.tuned()):
            files += self.layout.table("table1") + self.layout.figure("training")
        if self.layout.study.pretrains() and self.layout.planned([PRETRAINING]):
            files += self.layout.figure("pretraining")
        files += self.layout.figure("figure3") + self.layout.figure("accuracy")
        files += self.layout.table("metrics") + self.layout.figure("specificity")
        if any(model in SIMULATED for name in self.planned() for model in self._models(name)):
            files += self.layout.figure("simulated")
        return self.layout.target(files + self._example_files(), missing=self._missing_code(None))

    def example_labels(self, dataset: str) -> list[str]:
        """The first seed's, at the greatest inaccuracy and the middle level of noise."""
        own = self.datasets[dataset]
        levels = own.noise.levels()
        setting = NoiseSetting(*levels[(len(levels) - 1) // 2], max(own.inaccuracy))
        return self.noisy_labels(dataset, own.seeds[:1], [setting.name])

    def _example_files(self) -> list[str]:
        shown = [name for name in self.planned() if self.layout.plan.shows_images(name)]
        refined = [name for name in shown if "refine" in self.datasets[name].methods]
        return [path for name in refined for path in self.layout.figure(f"examples_{name}")]

    def _missing_code(self, table: str | None) -> list[str]:
        reasons = []
        for own in (self.datasets[name] for name in self.planned(table)):
            reasons += [why_not_found(method, f"The method {method}") for method in map(own.method_used, own.methods)]
            reasons += [why_not_found(model, f"The noise {model}") for model in own.noise.own]
        return reasons
