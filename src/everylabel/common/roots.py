"""Finds a dataset's own folder inside those that archives and people wrap it in."""

from dataclasses import dataclass
from pathlib import Path

from everylabel.common.messages import InputError

_SEARCH_DEPTH = 3
_MOST_SEARCHED = 50  # subfolders of one folder


@dataclass(frozen=True)
class FolderKind:
    markers: tuple[str, ...]  # glob patterns, one of which matches in the dataset's own folder
    expected: str = ""  # the same, in words

    def is_root(self, folder: Path) -> bool:
        return any(next(folder.glob(marker), None) for marker in self.markers)

    def find_root(self, folder: Path, shown_as: Path | None = None) -> Path:
        """The dataset's own folder, which archives and people wrap in others."""
        if root := self.search(folder, shown_as):
            return root
        raise InputError(f"{shown_as or folder} does not hold {self.expected}.")

    def search(self, folder: Path, shown_as: Path | None = None) -> Path | None:
        level = [folder]
        for _ in range(_SEARCH_DEPTH + 1):
            roots = [candidate for candidate in level if self.is_root(candidate)]
            if len(roots) > 1:
                names = " and ".join(str(root.relative_to(folder)) for root in roots[:2])
                raise InputError(f"{shown_as or folder} holds several datasets, such as {names}. Give one of them.")
            if roots:
                return roots[0]
            level = [inner for outer in level for inner in _subfolders(outer)[:_MOST_SEARCHED]]
        return None


def sheet_markers(stem: str) -> tuple[str, ...]:
    """Patterns for a spreadsheet of this name, in any letter case."""
    names = (f"{stem}.{suffix}" for suffix in ("csv", "tsv", "xlsx"))
    return tuple("".join(f"[{letter}{letter.upper()}]" for letter in name) for name in names)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__")))


WITH_LABELS = FolderKind(sheet_markers("labels"), "a labels.csv")
WITH_CLASSES = FolderKind(sheet_markers("hierarchy"), "a labels.csv or a hierarchy.csv")
WITH_VOTES = FolderKind(sheet_markers("votes"), "a votes.csv")
