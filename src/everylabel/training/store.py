"""The store of runs: results and checkpoints under a fingerprint of all that shaped them. Looking needs no torch."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from safetensors import SafetensorError, safe_open

from everylabel.common.files import fingerprint
from everylabel.common.log import log

if TYPE_CHECKING:
    from everylabel.training.checkpoints import Checkpoint


class StoredRun:
    """`identity` is anything that JSON can hold. The caller writes `path`, atomically, unless the run is finished."""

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
    def checkpoint(self, every_minutes: float) -> Iterator[Checkpoint]:
        """It outlives a block that fails, and goes once one ends well."""
        from everylabel.training.checkpoints import Checkpoint

        checkpoint = Checkpoint(self.path.with_suffix(".checkpoint"), self.key, every_minutes)
        yield checkpoint
        checkpoint.drop()


def _is_whole(path: Path) -> bool:
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "numpy"):
                return True
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (SafetensorError, zipfile.BadZipFile, zlib.error, EOFError):
        return False
