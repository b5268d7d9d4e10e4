"""Keeps a command's results from replacing anything that a user made or edited."""

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from everylabel.common.files import damage_reported, file_digest, read_versioned, write_text, write_versioned
from everylabel.common.messages import InputError

RECEIPT_VERSION = 1
_RECEIPT = ".everylabel-{}.json"


def require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{nearest} is not a folder that you can write to. Choose another --out.")


def require_unedited(paths: Iterable[Path], written: Collection[str], command: str) -> dict[str, str]:
    """The digests of those files that exist, by name. Each must be among the digests of what was `written`."""
    present = {path: file_digest(path) for path in paths if path.exists()}
    if foreign := [path for path, digest in present.items() if digest not in written]:
        raise InputError(
            f"{foreign[0]} is not as `everylabel {command}` wrote it: it was edited, or is your own. Move it away, or "
            "choose another --out."
        )
    return {path.name: digest for path, digest in present.items()}


def write_receipt(path: Path, digests: Iterable[str]) -> None:
    write_versioned(path, RECEIPT_VERSION, {"sha256": sorted(digests)})


def read_receipt(path: Path) -> list[str]:
    """The digests of the files that a command has written into a folder. Empty if it has left no receipt there."""
    if not path.exists():
        return []
    with damage_reported(path, "Choose another --out."):
        return list(map(str, read_versioned(path, RECEIPT_VERSION)["sha256"]))


def has_written(command: str, file: Path) -> bool:
    """Whether a file in an `OutputFolder` is still as the command wrote it."""
    return file_digest(file) in read_receipt(file.with_name(_RECEIPT.format(command)))


class OutputFolder:
    """A folder for the text files of a command, with a hidden receipt for them. Make it before any long work."""

    def __init__(self, path: Path, command: str, names: Iterable[str]):
        """`names` are all the files that the command may write."""
        require_writable(path)
        self.path, self.command, self.names = path, command, list(names)
        self.receipt = path / _RECEIPT.format(command)
        self._earlier_files()

    def write(self, texts: Mapping[str, str]) -> None:
        """The receipt comes first and covers old and new files, so that an interrupted run blocks no later one."""
        earlier = self._earlier_files()
        digests = {hashlib.sha256(text.encode()).hexdigest() for text in texts.values()}
        write_receipt(self.receipt, {*digests, *earlier.values()})
        for name, text in texts.items():
            write_text(self.path / name, text)
        for name in earlier.keys() - texts.keys():
            (self.path / name).unlink()  # it would pass for part of this result

    def _earlier_files(self) -> dict[str, str]:
        return require_unedited((self.path / name for name in self.names), read_receipt(self.receipt), self.command)
