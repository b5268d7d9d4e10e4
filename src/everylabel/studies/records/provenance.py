"""The code, packages and machine behind a result, without any path, host name or secret."""

import json
import os
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from everylabel.common.resources import PROJECT_ROOT, VERSION

_PACKAGES = (
    *("snakemake", "torch", "torchvision", "timm", "numpy", "scipy", "pandas", "scikit-learn"),
    *("pillow", "matplotlib", "networkx", "nltk", "pydantic", "cleanlab"),
)
_PLACES = {"path", "files", "weights", "cache", "extends"}  # keys of a study that may hold a path
_URL = re.compile(r"https?://")


def public_settings(value: Any, key: str = "") -> Any:
    """A study's settings with paths cut to their last part, and links to their host."""
    if isinstance(value, dict):
        return {name: public_settings(own, name) for name, own in value.items()}
    if isinstance(value, list):
        return [public_settings(own, key) for own in value]
    if isinstance(value, str) and _URL.match(value):
        return f"{urlsplit(value).scheme}://{urlsplit(value).hostname}/"
    is_place = isinstance(value, str) and (key in _PLACES or value.startswith(("/", "~")))
    return PurePosixPath(value).name if is_place else value


def code_version() -> dict[str, Any]:
    """The `commit` and whether it is `dirty`, from the checkout or from pip's note. Both are None for a wheel."""
    if (PROJECT_ROOT / ".git").exists() and (version := _git_version(PROJECT_ROOT)):
        return version
    notes = (own.read_text("direct_url.json") for own in metadata.distributions(name="everylabel"))
    commit = json.loads(next(notes, None) or "{}").get("vcs_info", {}).get("commit_id")
    return {"commit": commit, "dirty": False if commit else None}


def project_version() -> dict[str, Any]:
    """The commit of the repository in which the study runs. Empty if there is none, or if it is everylabel's own."""
    return {} if Path.cwd() == PROJECT_ROOT else _git_version(Path.cwd())


def _git_version(folder: Path) -> dict[str, Any]:
    if not (commit := _git(folder, "rev-parse", "HEAD")):
        return {}
    generated = ":!results", ":!cache", ":!.snakemake", ":!*__pycache__*"
    return {"commit": commit, "dirty": bool(_git(folder, "status", "--porcelain", "--", ".", *generated))}


def _git(folder: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return done.stdout.strip()


def package_versions() -> dict[str, str]:
    installed = {name: next(iter(metadata.distributions(name=name)), None) for name in _PACKAGES}
    versions = {"python": platform.python_version(), "everylabel": VERSION}
    return versions | {name: own.version for name, own in installed.items() if own}


def hardware() -> dict[str, Any]:
    """The machine that ran Snakemake. Each run names its own device."""
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": model[1] if model else platform.processor(),
        "cores": os.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9),
    }
