"""What each kind of study offers to the report, to a record and to `verify`."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from math import isclose
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd
from pydantic import BaseModel, Field

from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import FAILURES, failures, read_runs_csv
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import Findings, Result

_TOLERANCE = 2e-6  # files hold up to six decimals


@dataclass
class Verification:
    differences: list[str] = field(default_factory=list)
    done: list[str] = field(default_factory=list)  # what was checked, in sentences

    def differs(self, difference: str) -> None:
        self.differences.append(difference)


Check = Callable[[Verification], None]
Run = Mapping[str, Any]


class Part(BaseModel, ABC):
    """The results of one kind, in the folder of a study or of its record.

    The fields that a kind adds say what it ran. Its `Jobs` give them, and the manifest keeps them under `contents`.
    """

    folder: Path = Field(exclude=True)
    study: dict[str, Any] = Field(exclude=True)
    """The resolved settings."""

    key: ClassVar[str]
    """The key of its section in a study file. Empty for the kind that stands at the top."""
    heading: ClassVar[str]
    order: ClassVar[tuple[str, ...]]
    """How the names of its tables and figures start, in the order in which the report shows them."""
    figure_titles: ClassVar[dict[str, str]]
    """The title of each figure, by how its name starts. A name may end in a dataset's."""

    @property
    def settings(self) -> dict[str, Any]:
        return self.study.get(self.key, {}) if self.key else self.study

    @property
    def dataset_names(self) -> list[str]:
        """The datasets of which it has results."""
        return []

    @cached_property
    def abouts(self) -> list[About]:
        return [About.read(self.folder / "data" / name / "about.json") for name in self.dataset_names]

    def is_present(self) -> bool:
        return bool(self.dataset_names)

    def lacking(self) -> list[str]:
        """What the study asks for, and the results do not have."""
        return [name for name in self.settings.get("datasets", ()) if name not in self.dataset_names]

    def credits(self) -> list[str]:
        return [f"{about.title}: {about.credit or 'no credit given'}." for about in self.abouts]

    def complete_evidence(self) -> None:
        """Before the report, writes those of its `evidence_files` that no other step makes."""

    def abridged(self) -> Self:
        """This part, with only the evidence that a record keeps."""
        return self

    @abstractmethod
    def evidence_files(self) -> list[str]:
        """All from which its tables are rebuilt and its metrics recomputed."""

    @abstractmethod
    def tables(self) -> dict[str, Table]:
        """Its tables, by the stem of their files."""

    @abstractmethod
    def findings(self) -> list[Findings]: ...

    @abstractmethod
    def results(self) -> list[Result]:
        """A result for each dataset."""

    @abstractmethod
    def checks(self) -> list[Check]:
        """Each check recomputes something from the evidence, and notes what differs."""

    def run_times(self) -> list[dict[str, Any]]:
        """For each run, what identifies it, its `seconds` and its `hardware`."""
        return []

    def failed_runs(self) -> list[str]:
        """A sentence for each run that diverged or stayed at chance."""
        return []


class RunsPart(Part):
    """A kind whose tables follow from a CSV file with a row per run."""

    runs_file: ClassVar[str]
    run_key: ClassVar[list[str]]
    """The columns that identify a run."""
    columns: ClassVar[list[str]]
    """The columns that the file has in every release."""

    @abstractmethod
    def planned_runs(self) -> Iterable[tuple[Any, ...]]:
        """The values of `run_key` for each run that the study calls for."""

    @abstractmethod
    def stored_runs(self) -> Iterable[Run]:
        """The facts of each run, as the job that made it has stored them."""

    @cached_property
    def runs(self) -> pd.DataFrame:
        return read_runs_csv(self.folder / self.runs_file)

    def by_dataset(self) -> Iterator[tuple[pd.DataFrame, About]]:
        return ((self.runs[self.runs.dataset == about.dataset], about) for about in self.abouts)

    def run_name(self, run: Run) -> str:
        given = [(key, run[key]) for key in self.run_key if pd.notna(run[key])]
        return " ".join(value if isinstance(value, str) else f"{key} {value:.12g}" for key, value in given)

    def run_times(self) -> list[dict[str, Any]]:
        return [{key: run[key] for key in (*self.run_key, "seconds", "hardware")} for run in self.stored_runs()]

    def failed_runs(self) -> list[str]:
        runs = self.runs.to_dict("records")
        return [f"{self.run_name(run)} {FAILURES[run['failure']]}." for run in runs if run.get("failure") in FAILURES]

    def check_rows(self, result: Verification) -> None:
        """The file must have one row for each run of the study."""
        planned = Counter(self.run_name(dict(zip(self.run_key, run, strict=True))) for run in self.planned_runs())
        listed = Counter(map(self.run_name, self.runs.to_dict("records")))
        result.differences += [f"{self.runs_file}: the run {name} is lacking." for name in planned - listed]
        result.differences += [f"{self.runs_file}: the run {name} is a row too many." for name in listed - planned]

    def differing_runs(self, runs: Iterable[Run], source: str) -> list[str]:
        """Where the file's rows are not as these runs have it. `source` says where they are from, with its verb."""
        listed = self.runs.assign(failure=failures(self.runs)).to_dict("records")
        rows, differences = {self.run_name(row): (line, row) for line, row in enumerate(listed, 2)}, []
        for run in runs:
            if (name := self.run_name(run)) not in rows:
                differences.append(f"{self.runs_file}: the run {name} is lacking.")
                continue
            line, row = rows[name]
            differences += [
                f"{self.runs_file}, line {line} ({name}): {column} is {row[column]}, but {source} {value}."
                for column, value in run.items()
                if (column in row or column in self.columns) and not agree(row[column], value)
            ]
        return differences


def agree(found: Any, expected: Any, tolerance: float = _TOLERANCE) -> bool:
    """Two cells, each of which is text, a number or missing."""
    if pd.isna(found) or pd.isna(expected):
        return pd.isna(found) and pd.isna(expected)
    if isinstance(found, str) or isinstance(expected, str):
        return found == expected
    return isclose(found, expected, rel_tol=0, abs_tol=tolerance)


def differing_line(folder: Path, name: str, expected: str, source: str) -> list[str]:
    """The first line in which a file is not as expected, if any."""
    if not (folder / name).is_file():
        return [f"{name}: missing."]
    pairs = zip_longest((folder / name).read_text(encoding="utf-8").splitlines(), expected.splitlines(), fillvalue="")
    for number, (found, wanted) in enumerate(pairs, 1):
        if found != wanted:
            return [f'{name}, line {number}: it reads "{found}", but {source} "{wanted}".']
    return []
