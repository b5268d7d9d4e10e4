"""The store of runs: results and checkpoints under a fingerprint of all that shaped them. Looking needs no torch."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from safetensors import SafetensorError, safe_open

from everylabel.common.files import atomic, fingerprint
from everylabel.common.messages import log

if TYPE_CHECKING:
    from everylabel.training.checkpoints import Checkpoint


class StoredRun:
    """A run under its `identity`, which is any JSON. The caller writes `path`, atomically, unless it is finished."""

    def __init__(self, store: Path, *identity: Any, suffix: Literal[".npz", ".safetensors"] = ".npz"):
        self.key = fingerprint(*identity)
        self.path = store / f"{self.key}{suffix}"

    def is_finished(self) -> bool:
        """A full disk or a broken copy can leave a result that is not whole. That counts as none."""
        if not self.path.exists():
            return False
        if not (is_whole := _is_whole(self.path)):
            log.warning("The stored run %s is damaged, and is made again.", self.path)
        return is_whole

    @contextmanager
    def checkpoint(self, every_minutes: float, output: Path) -> Iterator[Checkpoint]:
        """The checkpoint outlives a block that fails, and goes once one ends well. `output` is the job's."""
        from everylabel.training.checkpoints import Checkpoint

        checkpoint = Checkpoint(self.path.with_suffix(".checkpoint"), self.key, every_minutes, progress_note(output))
        yield checkpoint
        checkpoint.drop()
        progress_note(output).unlink(missing_ok=True)


def progress_note(output: Path) -> Path:
    """The file that exists if the latest attempt to make this output has saved a checkpoint."""
    return output.with_name(f".{output.name}.progress")


def link_stored(stored: Path, output: Path) -> None:
    """A network is too large to keep twice. The link is relative, so that the results can be moved."""
    with atomic(output) as partial:
        partial.symlink_to(os.path.relpath(stored.resolve(), output.parent.resolve()))


def _is_whole(path: Path) -> bool:
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "numpy"):
                return True
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (SafetensorError, zipfile.BadZipFile, zlib.error, EOFError):
        return False
