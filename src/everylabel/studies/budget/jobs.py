"""What the steps of the annotation-budget benchmark ask for."""

import json
from collections.abc import Iterable
from itertools import product

from everylabel.budget.settings import StrategySettings
from everylabel.budget.strategies import ALWAYS_RUN, STRATEGIES
from everylabel.budget.strategy_code import why_unavailable
from everylabel.studies.budget.settings import BudgetSettings
from everylabel.studies.layout import Layout, one_of


class BudgetJobs:
    def __init__(self, layout: Layout):
        self.layout, budget = layout, layout.study.budget
        self.datasets = budget.datasets if budget else {}
        # The rules exist in every study, and each needs some output.
        self.competitors = budget.competitors() if budget else dict.fromkeys(ALWAYS_RUN, StrategySettings())
        self.repeats = {"slices": budget.slices, "seeds": budget.seeds} if budget else {"slices": [1], "seeds": [0]}
        self.runs_file = f"{layout.out}/budget_runs.csv"

    @property
    def settings(self) -> BudgetSettings:
        assert self.layout.study.budget, "only jobs of the benchmark ask"
        return self.layout.study.budget

    def pattern(self, regime: str | None = None) -> str:
        """Matches the datasets of one regime, or all."""
        return one_of(name for name, own in self.datasets.items() if regime in (None, own.training.regime))

    def file(self, dataset: str, name: str) -> str:
        return f"{self.layout.out}/budget/{dataset}/{name}"

    def run_files(self, dataset: str, kind: str, strategies: Iterable[str] = ()) -> list[str]:
        """Labels or predictions, a file per strategy, slice and seed. By default, of all strategies."""
        runs = product(strategies or self.competitors, self.repeats["slices"], self.repeats["seeds"])
        return [self.file(dataset, f"{kind}/{name}/slice{number}_seed{seed}.npz") for name, number, seed in runs]

    def strategy_modules(self, strategy: str) -> list[str]:
        """For a digest of the code. The ceiling has none."""
        use = self.competitors[strategy].use or strategy
        return [f"budget.strategies.{use}"] if use in STRATEGIES else [use] * (":" in use)

    def strategy_grid(self, strategy: str) -> str:
        return json.dumps({"budgets": self.settings.budgets_of(strategy), **self.repeats})

    def finetuned(self, dataset: str, strategy: str, repeat: str) -> list[str]:
        budgets = self.settings.budgets_of(strategy)
        return [self.file(dataset, f"finetuned/{strategy}/{repeat}/budget_{budget}.npz") for budget in budgets]

    def planned(self) -> list[str]:
        return self.layout.planned(self.datasets)

    def scored_grid(self) -> str:
        return json.dumps({"datasets": self.planned(), "strategies": list(self.competitors), **self.repeats})

    def scored_files(self) -> list[str]:
        files = []
        for name in self.planned():
            files += [self.file(name, "votes.npz"), self.file(name, "test_votes.npz")]
            files += self.run_files(name, "labels") + self.run_files(name, "predictions")
        return files

    def descriptions(self) -> list[str]:
        pairs = [(self.layout.data(name, "about.json"), self.file(name, "facts.json")) for name in self.planned()]
        return [path for pair in pairs for path in pair]

    def results(self) -> list[str]:
        if not self.planned():
            return []
        layout = self.layout
        files = [self.runs_file, *layout.table("budget_datasets")]
        for name in self.planned():
            files += [layout.data(name, "about.json"), *layout.table(f"budget_leaderboard_{name}")]
            files += layout.figure(f"budget_curves_{name}")
            files += layout.figure(f"budget_examples_{name}") * layout.plan.shows_images(name)
        missing = [why_unavailable(name, own.use or name) for name, own in self.competitors.items()]
        return layout.target(files, missing=missing)

    def target(self) -> list[str]:
        return self.layout.target(
            self.results(),
            absent="`budget` section. See docs/budget.md." * (not self.datasets),
            missing=[] if self.planned() else map(self.layout.plan.missing, self.datasets),
        )
