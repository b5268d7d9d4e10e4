"""Where a study's results lie, and which of them can be made."""

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, Protocol

from everylabel.common.messages import ERROR_PREFIX
from everylabel.studies.plan import Plan
from everylabel.studies.presentation import TABLE_ENDINGS


def one_of(names: Iterable[str]) -> str:
    """A pattern for these names. Nothing matches it if there are none."""
    return "|".join(map(re.escape, names)) or "(?!)"


class Jobs(Protocol):
    """What the rules of each kind of study offer to those of the whole study."""

    def results(self) -> list[str]:
        """The files of its tables and figures, as far as they can be made."""

    def contents(self) -> dict[str, Any]:
        """The fields of its `records.part.Part`, for what can run with the data at hand."""


class Layout:
    """A dry run plans everything, whether its data is at hand or not."""

    def __init__(self, plan: Plan, is_dry_run: Callable[[], bool] = bool):
        self.plan, self.study, self.is_dry_run = plan, plan.study, is_dry_run
        self.out = f"results/{plan.study.name}"
        self.logs = f"{self.out}/logs"
        self.kinds: list[Jobs] = []  # each file of rules adds its own
        self._refusals: list[str] = []

    def data(self, dataset: str, name: str) -> str:
        return f"{self.out}/data/{dataset}/{name}"

    def name_scores(self, dataset: str, part: str) -> str:
        return f"{self.out}/name_scores/{dataset}/{part}.npy"

    def table(self, name: str) -> list[str]:
        return [f"{self.out}/tables/{name}{ending}" for ending in TABLE_ENDINGS]

    def figure(self, name: str) -> list[str]:
        return [f"{self.out}/figures/{name}.{suffix}" for suffix in ("png", "pdf")]

    def results(self) -> list[str]:
        return [path for jobs in self.kinds for path in jobs.results()]

    def is_planned(self, reason_missing: str) -> bool:
        return self.is_dry_run() or not reason_missing

    def planned(self, datasets: Iterable[str]) -> list[str]:
        return [name for name in datasets if self.is_planned(self.plan.missing(name))]

    def target(self, files: list[str], *, absent: str = "", missing: Iterable[str] = ()) -> list[str]:
        """The files of a target that is asked for by name. It is refused if the study lacks it, or its data."""
        reasons = [f'The study "{self.study.name}" has no {absent}'] if absent else []
        if reasons := reasons or [reason for reason in missing if not self.is_planned(reason)]:
            self._refusals += reasons
            return [f"{self.out}/cannot-be-made"]
        return files

    def target_on(self, datasets: Collection[str], files: list[str], absent: str) -> list[str]:
        """A target that shows those of the datasets that are at hand. Without any, the study has no `absent`."""
        missing = [] if self.planned(datasets) else map(self.plan.missing, datasets)
        return self.target(files, absent=absent * (not datasets), missing=missing)

    def refusal(self) -> str:
        """Why some target that was asked for cannot be made; empty if all can."""
        return " ".join(dict.fromkeys(self._refusals))

    def closing_words(self) -> list[str]:
        names = ("tables/", "figures/", "runs.csv", "report.html")
        made = [f"  {self.out}/{name}" for name in names if Path(self.out, name).exists()]
        left_out = [f"Not run: {reason}" for reason in self.plan.all_missing()]
        return [*left_out, *[f'Results of the study "{self.study.name}":'] * bool(made), *made]

    def errors_since(self, started: float) -> list[str]:
        """The steps' own messages, from their logs."""
        fresh = [path for path in Path(self.logs).rglob("*.log") if path.stat().st_mtime >= started]
        lines = [line for path in fresh for line in path.read_text(errors="replace").splitlines()]
        return list(dict.fromkeys(line for line in lines if line.startswith(ERROR_PREFIX)))
