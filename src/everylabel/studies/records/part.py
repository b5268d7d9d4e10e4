"""What each kind of study offers to the report, to a record and to `verify`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any, ClassVar

from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import Findings, Result
from everylabel.studies.records.contents import Contents


@dataclass
class Verification:
    differences: list[str] = field(default_factory=list)
    done: list[str] = field(default_factory=list)  # what was checked, in sentences


Check = Callable[[Verification], None]


@dataclass
class Part(ABC):
    """The results of one kind, in the folder of a study or of its record. `study` has the resolved settings."""

    folder: Path
    contents: Contents
    study: dict[str, Any]

    heading: ClassVar[str]
    order: ClassVar[tuple[str, ...]]
    """How the names of its tables and figures start, in the order in which the report shows them."""
    figure_titles: ClassVar[dict[str, str]]
    """By how a figure's name starts. It may end in a dataset's."""

    @abstractmethod
    def is_present(self) -> bool: ...

    @abstractmethod
    def evidence_files(self) -> list[str]:
        """All from which its tables are rebuilt and its metrics recomputed."""

    @abstractmethod
    def tables(self) -> dict[str, Table]:
        """By the stem of their files."""

    @abstractmethod
    def findings(self) -> list[Findings]: ...

    @abstractmethod
    def results(self) -> list[Result]:
        """One for each dataset."""

    @abstractmethod
    def checks(self) -> list[Check]:
        """Each recomputes something from the evidence, and notes what differs."""

    def run_times(self) -> list[dict[str, Any]]:
        """For each run, what identifies it, its `seconds` and its `hardware`."""
        return []

    def failed_runs(self) -> list[str]:
        """A sentence for each run that diverged or stayed at chance."""
        return []

    def about(self, dataset: str) -> About:
        return About.read(self.folder / "data" / dataset / "about.json")


def differing_line(folder: Path, name: str, expected: str, source: str) -> list[str]:
    """The first line in which a file is not as expected, if any."""
    if not (folder / name).is_file():
        return [f"{name}: missing."]
    pairs = zip_longest((folder / name).read_text(encoding="utf-8").splitlines(), expected.splitlines(), fillvalue="")
    for number, (found, wanted) in enumerate(pairs, 1):
        if found != wanted:
            return [f'{name}, line {number}: it reads "{found}", but {source} "{wanted}".']
    return []
