"""Our own files: written atomically and with a version, known by their digests, and never in place of a user's."""

import errno
import hashlib
import json
import os
import platform
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from everylabel.common.messages import InputError

_PARTIAL = ".partial-"
_ABANDONED_AFTER = 7 * 24 * 3600  # seconds, where it cannot be told whether the writer still lives
RECEIPT_VERSION = 1
_RECEIPT = ".everylabel-{}.json"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a place to write a file or folder, which becomes `path` only once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(path.parent.absolute())
    # The suffix stays last, since NumPy and matplotlib go by it.
    partial = path.with_name(f"{_PARTIAL}{_machine()}.{os.getpid()}.{uuid4().hex[:6]}-{path.name}")
    try:
        yield partial
        if partial.is_file():
            flush_to_disk(partial)
        partial.replace(path)
    except OSError as error:
        if type(error) is OSError and not error.errno:  # as NumPy and Pillow report a full disk
            raise OSError(errno.EIO, f"could not be written ({error})", str(path)) from error
        if error.errno:  # the system names no file for a failed write, or the hidden one
            error.filename = str(error.filename or partial).replace(str(partial), str(path))
        raise
    finally:
        _remove(partial)


@cache  # once for each folder, which may be getting a million files
def _clear_abandoned(folder: Path) -> None:
    """Removes what killed processes had begun to write."""
    for partial in folder.glob(f"{_PARTIAL}*"):
        machine, _, rest = partial.name.removeprefix(_PARTIAL).partition(".")
        with suppress(OSError, ValueError):  # it may be another user's, or just have been finished
            if machine == _machine() and os.name == "posix":
                is_abandoned = not _is_running(int(rest.partition(".")[0]))
            else:
                is_abandoned = time.time() - partial.stat().st_mtime > _ABANDONED_AFTER
            if is_abandoned:
                _remove(partial)


@cache
def _machine() -> str:
    """The same for all processes that see each other's ids, which those in different containers do not."""
    namespace = Path("/proc/self/ns/pid")
    return fingerprint(platform.node(), namespace.exists() and namespace.stat().st_ino)[:6]


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)  # sends no signal
    except ProcessLookupError:
        return False
    return True


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    with path.open("r+b") as written:  # Windows flushes only a file that is open for writing
        os.fsync(written.fileno())


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def copy_file(source: Path, target: Path) -> None:
    with atomic(target) as partial:
        shutil.copyfile(source, partial)


def link_or_copy(source: Path, target: Path) -> None:
    """A symbolic link to a file, or a copy where there can be none, as for most users of Windows."""
    try:
        target.symlink_to(source)
    except FileExistsError:
        raise
    except OSError:
        copy_file(source, target)


def save_array(path: Path, array: Any) -> None:
    import numpy as np

    with atomic(path) as partial:
        np.save(partial, array, allow_pickle=False)


def require_version(path: Path, found: object, supported: int) -> None:
    """Refuse a stored file that a later release wrote."""
    if not isinstance(found, int) or found > supported:
        raise InputError(f"{path} has format version {found}, and this release reads up to {supported}. Upgrade.")


@contextmanager
def damage_reported(path: Path, remedy: str) -> Iterator[None]:
    """Reports one of our own files as damaged if the block, which trusts its fields' names and types, fails."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise InputError(f"{path} is damaged. {remedy}") from None


def write_versioned(path: Path, version: int, fields: dict[str, Any]) -> None:
    write_json(path, {"version": version, **fields})


def read_versioned(path: Path, supported: int) -> dict[str, Any]:
    """The fields that `write_versioned` was given."""
    fields = read_json(path)
    if not isinstance(fields, dict):
        raise ValueError(f"{path} holds no JSON object")
    require_version(path, fields.pop("version", None), supported)
    return fields


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def file_stamp(path: Path) -> str:
    """Changes whenever the file is written or replaced, and takes no reading. Empty if there is no such file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_mtime_ns}-{status.st_size}-{status.st_ino}"


def fingerprint(*values: Any) -> str:
    """A short, stable digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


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
