"""Where the workflow's own files lie, in a checkout and in an installed wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
PROJECT_ROOT = _PACKAGE / "_project" if (_PACKAGE / "_project").is_dir() else _PACKAGE.parents[1]


def bundled(name: str) -> Path:
    return PROJECT_ROOT / "workflow" / "resources" / name
