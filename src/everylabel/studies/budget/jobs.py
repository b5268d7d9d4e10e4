"""What the steps of the benchmarks of repeated votes and of priced questions ask for."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from everylabel.budget.strategies import CEILING, strategy_modules, why_unavailable
from everylabel.methods import NAMES_MARK
from everylabel.studies.budget.settings import Benchmark, PricedGrid, StrategySettings
from everylabel.studies.plan import Plan, one_of


class _BenchmarkJobs(ABC):
    def __init__(self, plan: Plan, key: str):
        self.plan, self.key, self.runs_file = plan, key, f"{plan.out}/{key}_runs.csv"
        section: Benchmark | None = getattr(plan.study, key)
        self.datasets = section.datasets if section else {}
        self.competitors: Mapping[str, StrategySettings] = section.competitors() if section else {}

    @abstractmethod
    def shown(self, dataset: str) -> list[str]:
        """The files of the tables and figures that show this dataset."""

    def pattern(self, regime: str | None = None) -> str:
        """Matches the datasets of one regime, or all."""
        return one_of(name for name, own in self.datasets.items() if regime in (None, own.training.regime))

    def strategy_settings(self, strategy: str) -> str:
        """The settings as JSON, without the title, so that changing it reruns nothing."""
        return self.competitors[strategy].model_dump_json(exclude={"title"})

    def strategy_modules(self, strategy: str) -> list[str]:
        return strategy_modules(self.competitors[strategy].use)

    def planned(self) -> list[str]:
        return self.plan.planned(self.datasets)

    def results(self) -> list[str]:
        if not self.planned():
            return []
        files = [path for name in self.planned() for path in (self.plan.data(name, "about.json"), *self.shown(name))]
        missing = [why_unavailable(name, own.use) for name, own in self.competitors.items()]
        return self.plan.target([self.runs_file, *dict.fromkeys(files)], missing=missing)

    def target(self) -> list[str]:
        return self.plan.target_on(self.datasets, self.results(), f"`{self.key}` section. See docs/budget.md.")

    def contents(self) -> dict[str, Any]:
        return {f"{self.key}_datasets": self.plan.at_hand(self.datasets)}


class BudgetJobs(_BenchmarkJobs):
    def __init__(self, plan: Plan):
        super().__init__(plan, "budget")
        budget = plan.study.budget
        # The rules exist in every study, and each needs some output.
        self.budgets = {name: budget.budgets_of(name) for name in self.competitors} if budget else {CEILING: [None]}
        self.slices, self.seeds = (budget.slices, budget.seeds) if budget else ([1], [0])

    def strategy_grid(self, strategy: str) -> str:
        return json.dumps({"budgets": self.budgets[strategy], "slices": self.slices, "seeds": self.seeds})

    def shown(self, dataset: str) -> list[str]:
        plan = self.plan
        tables = plan.table("budget_datasets") + plan.table(f"budget_leaderboard_{dataset}")
        examples = plan.figure(f"budget_examples_{dataset}") if plan.datasets[dataset].shows_images() else []
        return tables + plan.figure(f"budget_curves_{dataset}") + examples


class PricedJobs(_BenchmarkJobs):
    def __init__(self, plan: Plan):
        super().__init__(plan, "priced")
        self.grid = PricedGrid.within(plan.study.priced or {})

    def description(self, dataset: str) -> str:
        """The dataset as an experiment that is in none of the paper's tables."""
        own = self.datasets[dataset]
        experiment = own.model_dump(mode="json", exclude={"path", "url", "names"})
        experiment["tables"] = []
        if own.names:
            title = f"{self.plan.datasets[dataset].entry.title} with class names {NAMES_MARK}"
            experiment |= {"methods": ["refine_names"], "title": title}
        return json.dumps(experiment)

    def name_scores(self, dataset: str) -> list[str]:
        return [self.plan.name_scores(dataset, "train")] if self.datasets[dataset].names else []

    def scored_files(self) -> list[str]:
        return [f"{self.plan.out}/{file}" for name in self.planned() for file in self.grid.scored_files(name)]

    def shown(self, dataset: str) -> list[str]:
        return self.plan.table(f"priced_{dataset}") + self.plan.figure(f"priced_{dataset}")
