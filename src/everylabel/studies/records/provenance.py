"""The command, rules, code, packages and machine behind a result, without any path, host name or secret."""

import json
import os
import platform
import re
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from everylabel.common.resources import PROJECT_ROOT, VERSION
from everylabel.studies.plan import Plan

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


def contents(plan: Plan) -> str:
    """What the results must hold, given what the study can run, as JSON."""
    of_kinds = {key: value for jobs in plan.kinds for key, value in jobs.contents().items()}
    return json.dumps(of_kinds | {"not_run": plan.not_run(), "is_excerpt": False})


def shown_figures(plan: Plan) -> list[str]:
    pictures = [Path(path) for path in plan.results() if path.endswith(".png")]
    return [path.stem for path in pictures if path.parent == Path(plan.out, "figures")]


def rebuilding_command(files: Sequence[Path], changes: Mapping[str, Any], target: str = "") -> str:
    """The command for these study files and keys on the command line, without the paths of this machine."""
    names = [_public_name(file) for file in files]
    keys = [f"{key}={json.dumps(value)}" for key, value in public_settings(dict(changes)).items() if key != "cache"]
    words = ["snakemake", target, "--cores", "all"] if target else ["snakemake", "--cores", "all"]
    words += ["--configfile", *names] if names else []
    words += ["--config", *keys] if keys else []
    return shlex.join(words)


def _public_name(file: Path) -> str:
    return f"config/{file.name}" if file.parent.name == "config" else file.name


def study_files(written: Mapping[Path, Mapping[str, Any]]) -> str:
    """What each file says as JSON, by the name under which a record keeps it. The first of two namesakes keeps it."""
    named: dict[str, Any] = {}
    for file, content in written.items():
        name = _public_name(file)
        named[f"extended/{len(named)}/{name}" if name in named else name] = public_settings(dict(content))
    return json.dumps(named, default=str)


def rule_graph(jobs: Iterable[tuple[str, Iterable[str]]]) -> dict[str, Any]:
    """The rules with their edges, from each job's rule and the rules of the jobs that it needs."""
    shown = [(rule, needs) for rule, needs in jobs if rule not in ("all", "record", "cut_record")]
    edges = sorted({(need, rule) for rule, needs in shown for need in needs})
    return {"jobs": dict(sorted(Counter(rule for rule, _ in shown).items())), "edges": edges}
