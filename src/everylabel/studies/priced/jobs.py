"""What the steps of the benchmark of priced questions ask for."""

import json

from everylabel.common.own_code import why_not_found
from everylabel.methods import NAMES_MARK
from everylabel.methods.own import method_in
from everylabel.studies.layout import Layout
from everylabel.studies.priced.settings import RUNS_FILE, PricedGrid


class PricedJobs:
    def __init__(self, layout: Layout):
        self.layout, priced = layout, layout.study.priced
        self.datasets = priced.datasets if priced else {}
        self.grid = priced.grid() if priced else PricedGrid()
        self.runs_file = f"{layout.out}/{RUNS_FILE}"

    def planned(self) -> list[str]:
        return self.layout.planned(self.datasets)

    def description(self, dataset: str) -> str:
        """As an experiment that is in none of the paper's tables."""
        own = self.datasets[dataset]
        experiment = own.model_dump(mode="json", exclude={"path", "url", "names"})
        experiment["tables"] = []
        if own.names:
            title = f"{self.layout.plan.entries[dataset].title} with class names {NAMES_MARK}"
            experiment |= {"methods": ["refine_names"], "title": title}
        return json.dumps(experiment)

    def name_scores(self, dataset: str) -> list[str]:
        return [self.layout.name_scores(dataset, "train")] * self.datasets[dataset].names

    def strategy_modules(self, folder: str) -> list[str]:
        """For a digest of the code."""
        return [use] if ":" in (use := self.grid.settings_of(method_in(folder)).use) else []

    def strategy_settings(self, folder: str) -> str:
        """Without the title, so that changing it reruns nothing."""
        return self.grid.settings_of(method_in(folder)).model_dump_json(exclude={"title"})

    def scored_files(self) -> list[str]:
        return [f"{self.layout.out}/{file}" for name in self.planned() for file in self.grid.scored_files(name)]

    def results(self) -> list[str]:
        if not self.planned():
            return []
        layout, files = self.layout, [self.runs_file]
        for name in self.planned():
            files += [
                layout.data(name, "about.json"),
                *layout.table(f"priced_{name}"),
                *layout.figure(f"priced_{name}"),
            ]
        missing = [why_not_found(name, f"The strategy {name}") for name in self.grid.own_code()]
        return layout.target(files, missing=missing)

    def target(self) -> list[str]:
        return self.layout.target(
            self.results(),
            absent="`priced` section. See docs/budget.md." * (not self.datasets),
            missing=[] if self.planned() else map(self.layout.plan.missing, self.datasets),
        )
