"""This release: its version, and where its workflow's files lie, in a checkout and in an installed wheel."""

from pathlib import Path

VERSION = "0.2.0"  # workflow/Snakefile and CITATION.cff repeat it, and a test keeps them alike
USER_AGENT = "everylabel (downloads images and datasets for research)"  # Zenodo answers 403 to that of requests

_PACKAGE = Path(__file__).resolve().parents[1]
PROJECT_ROOT = _PACKAGE / "_project" if (_PACKAGE / "_project").is_dir() else _PACKAGE.parents[1]
WORKFLOW = str(PROJECT_ROOT / "workflow" / "Snakefile")  # for another Snakefile to include, or to import as a module


def bundled(name: str) -> Path:
    return PROJECT_ROOT / "workflow" / "resources" / name
