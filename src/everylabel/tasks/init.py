"""Writes the workflow and its studies into a folder."""

from pathlib import Path

from everylabel.common.errors import InputError, and_more
from everylabel.common.files import copy_file
from everylabel.common.resources import PROJECT_ROOT

PARTS = ("Snakefile", "config", "docs", "envs", "profiles", "scripts", "workflow")
PROFILE = Path("workflow/profiles/slurm")


def init(folder: str | Path) -> list[Path]:
    """The files that it wrote. It overwrites none, and writes none if one is in the way."""
    folder = Path(folder)
    found = (path for part in PARTS for path in [PROJECT_ROOT / part, *sorted((PROJECT_ROOT / part).rglob("*"))])
    files = {
        folder / path.relative_to(PROJECT_ROOT): path for path in found if path.is_file() and path.suffix != ".pyc"
    }
    link = folder / "slurm"
    taken = [target for target, source in files.items() if _exists(target) and not _is_copy(target, source)]
    taken += [link] * (_exists(link) and link.resolve() != (folder / PROFILE).resolve())
    taken += sorted(
        {parent for target in files for parent in target.parents if _exists(parent) and not parent.is_dir()}
    )
    if taken:
        raise InputError(
            f"{taken[0]} is in the way{and_more(len(taken), 'file')}. Nothing was written. Choose another folder."
        )
    written = [target for target in files if not target.exists()]
    for target in written:
        copy_file(files[target], target)
    if not _exists(link):
        link.symlink_to(PROFILE)
    return written


def _exists(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _is_copy(target: Path, source: Path) -> bool:
    return target.is_file() and target.read_bytes() == source.read_bytes()
