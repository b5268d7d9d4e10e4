"""Writes a project that runs the installed workflow, with the studies and profiles for its user to edit."""

import os
from collections.abc import Iterable
from itertools import count, filterfalse
from pathlib import Path

from everylabel.common.files import atomic
from everylabel.common.messages import InputError, and_more
from everylabel.common.resources import PROJECT_ROOT

SNAKEFILE = """# Runs the workflow that is installed with the library. Add rules of your own below.
from everylabel.common.resources import WORKFLOW


include: WORKFLOW


workflow.default_target = "all"
"""
PROFILE = Path("workflow/profiles/slurm")
BACKUP = "before-upgrade"
_USERS = ("config", "workflow/profiles")  # copied once, to be edited
_OURS = ("config/README.md", "docs", "profiles", "workflow/schemas")  # an upgrade renews these
# Earlier releases copied the workflow: these folders, which then also had these files.
_ONCE_COPIED = ("envs", "scripts", "workflow/report", "workflow/resources", "workflow/rules")
_GONE_RULES = ("budget_inputs", "flickr_inputs", "fork_server", "inputs", "preflight", "report_inputs")
_GONE = ("scripts/simulated_figure.py", *(f"workflow/rules/{name}.smk" for name in _GONE_RULES))


def init(folder: str | Path) -> list[Path]:
    """Writes a project, and gives its files. It overwrites none, and writes none if one is in the way."""
    folder = Path(folder)
    files, link = _project_files(folder), folder / "slurm"
    taken = [target for target, content in files.items() if os.path.lexists(target) and not _holds(target, content)]
    if os.path.lexists(link) and link.resolve() != (folder / PROFILE).resolve():
        taken.append(link)
    parents = {parent for target in files for parent in target.parents}
    taken += sorted(parent for parent in parents if os.path.lexists(parent) and not parent.is_dir())
    if taken:
        raise InputError(
            f"{taken[0]} is in the way{and_more(len(taken), 'file')}. Nothing was written. Choose another folder or, "
            "if an earlier release wrote this one, add --upgrade."
        )
    return _write_missing(folder, files)


def upgrade(folder: str | Path) -> Path | None:
    """Renews what an earlier `init` copied. The files that it replaces go to the folder that it returns, if any.

    Results, the cache, studies, the cluster's profile and the user's own files stay where they are.
    """
    folder = Path(folder)
    snakefile = folder / "Snakefile"
    if (folder / "src" / "everylabel").is_dir():
        raise InputError(f"{folder} is a checkout of everylabel. Update it with git.")
    text = snakefile.read_text(encoding="utf-8") if snakefile.is_file() else ""
    runs_copied_rules = "workflow/rules/common.smk" in text
    if not (runs_copied_rules or "WORKFLOW" in text):
        raise InputError(
            f"{folder} has no Snakefile that `everylabel init` wrote. For a new project, leave out --upgrade."
        )
    files = _project_files(folder)
    outdated = [folder / name for name in _shipped(_OURS) if not _holds(folder / name, files[folder / name])]
    if runs_copied_rules:
        outdated += [snakefile, *(folder / name for name in (*_shipped(_ONCE_COPIED), *map(Path, _GONE)))]
    outdated = [path for path in outdated if path.is_file()]

    backup = next(filterfalse(os.path.lexists, (folder / f"{BACKUP}-{number}" for number in count(1))))
    for path in outdated:
        os.renames(path, backup / path.relative_to(folder))  # which also removes the folders that become empty
    _write_missing(folder, files)
    return backup if outdated else None


def _shipped(parts: Iterable[str]) -> list[Path]:
    """The files of these parts, relative to a project's folder."""
    found = (path for part in parts for path in [PROJECT_ROOT / part, *sorted((PROJECT_ROOT / part).rglob("*"))])
    return list(dict.fromkeys(path.relative_to(PROJECT_ROOT) for path in found if path.is_file()))


def _project_files(folder: Path) -> dict[Path, bytes]:
    names = [name for name in _shipped((*_USERS, *_OURS)) if name != Path("config/config.yaml")]
    copies = {folder / name: (PROJECT_ROOT / name).read_bytes() for name in names}
    return {folder / "Snakefile": SNAKEFILE.encode(), **copies}


def _write_missing(folder: Path, files: dict[Path, bytes]) -> list[Path]:
    written = [target for target in files if not os.path.lexists(target)]
    for target in written:
        with atomic(target) as partial:
            partial.write_bytes(files[target])
    if not os.path.lexists(folder / "slurm"):
        (folder / "slurm").symlink_to(PROFILE)
    return written


def _holds(target: Path, content: bytes) -> bool:
    return target.is_file() and target.read_bytes() == content
