"""From an archive or a folder to the dataset in it: checks and unpacks the one, and looks through wrapping folders."""

import hashlib
import re
import shutil
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock

from everylabel.common.files import atomic
from everylabel.common.messages import InputError, log, progress

_CLASS_TAR = re.compile(r"n\d{8}\.tar")  # ILSVRC's training archive is a tar of these
_SCRATCH = "everylabel-unpacked-"
_ENCRYPTED = 0x1  # among a zip member's flags
_NAME_IS_UTF8 = 0x800  # likewise
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
# Photographs do not shrink when they are packed, and tables do to a thirtieth.
MAX_GROWTH, ALWAYS_UNPACKED = 100, 10**9  # times the archive's size, and bytes beside that
_IN_USE = ".unpacking"  # a file that is locked for as long as its folder is being filled
_SEARCH_DEPTH = 3
_MOST_SEARCHED = 50  # subfolders of one folder


@dataclass(frozen=True)
class Archive:
    name: str
    url: str | None = None
    checksum: str | None = None
    size: int = 0  # bytes, roughly; 0 if unknown
    into: str = ""  # the subfolder that it unpacks to


def verify_checksum(path: Path, checksum: str) -> None:
    algorithm, expected = checksum.lower().split(":")
    digest = hashlib.new(algorithm)
    bar = progress(None, f"Checking {path.name}", total=path.stat().st_size, unit="B", unit_scale=True)
    with bar, path.open("rb") as stream:
        while chunk := stream.read(2**22):
            digest.update(chunk)
            bar.update(len(chunk))
    if digest.hexdigest() != expected:
        raise InputError(
            f"{path} has the checksum {algorithm}:{digest.hexdigest()}, not {checksum}. Get the file again or, if it "
            "is meant to differ, give its `checksum` in the study."
        )


def unpack(archives: Sequence[tuple[Path, Archive]], target: Path) -> None:
    """`target` comes to exist only once all is in it."""
    _clear_abandoned(target.parent)
    if target.exists():
        return
    for path, archive in archives:
        if archive.checksum:
            verify_checksum(path, archive.checksum)
    with atomic(target) as partial:
        partial.mkdir()
        with _in_use(partial):
            for path, archive in archives:
                (partial / archive.into).mkdir(parents=True, exist_ok=True)
                _extract(path, partial / archive.into)
            # Fails if another process took this folder for abandoned, before the lock was on it.
            (partial / _IN_USE).stat()
        (partial / _IN_USE).unlink(missing_ok=True)


def _clear_abandoned(folder: Path, prefix: str = ".partial-") -> None:
    """A killed job leaves all that it had unpacked, which can be most of a scratch quota.

    The next job may run on another node, so a lock tells what is in use, and not the process id that `atomic` goes by.
    """
    for partial in filter(Path.is_dir, folder.glob(f"{prefix}*")):
        with suppress(OSError):  # it may be in use, be another user's, or just have been finished
            with FileLock(partial / _IN_USE, timeout=0):
                log.info("Removing %s, which an interrupted job left.", partial)
            shutil.rmtree(partial)


@contextmanager
def _in_use(folder: Path) -> Iterator[None]:
    """Marks a folder as that of a living process. Some file systems of clusters have no locks."""
    (folder / _IN_USE).touch()
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(folder / _IN_USE, timeout=0))
        yield


@contextmanager
def as_folder(path: Path) -> Iterator[Path]:
    """A folder as it is, or an archive unpacked for the length of the block."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        yield path
        return
    if not is_archive(path):
        raise InputError(f"{path} is neither a folder nor a tar or zip archive. Give the folder that holds the files.")
    _clear_abandoned(Path(gettempdir()), _SCRATCH)
    with TemporaryDirectory(prefix=_SCRATCH) as scratch, _in_use(Path(scratch)):
        (folder := Path(scratch, "contents")).mkdir()
        _extract(path, folder)
        yield folder


def is_archive(path: Path) -> bool:
    """Whether a file is an archive: by its name, since it may be cut short, or else by its contents."""
    if not path.is_file() or path.suffix.lower() == ".xlsx":
        return False
    with suppress(EOFError, zlib.error):
        return path.name.lower().endswith(_ARCHIVE_SUFFIXES) or zipfile.is_zipfile(path) or tarfile.is_tarfile(path)
    return True


class _Allowance:
    """Refuses an archive before it fills a disk."""

    def __init__(self, archive: Path, folder: Path):
        self.archive, self.folder, self.used = archive, folder, 0
        self.limit = ALWAYS_UNPACKED + MAX_GROWTH * archive.stat().st_size
        self.free = shutil.disk_usage(folder).free

    def take(self, size: int) -> None:
        self.used += size
        if self.used > self.limit:
            raise InputError(
                f"{self.archive} holds at least {self.used / 1e9:,.1f} GB. The limit is {ALWAYS_UNPACKED / 1e9:g} GB "
                f"plus {MAX_GROWTH} times an archive's own size. If you trust it, unpack it and give the folder."
            )
        if 0 < self.free < self.used:  # some network file systems report no free space at all
            raise InputError(
                f"{self.archive} holds at least {self.used / 1e9:,.1f} GB, and the disk of {self.folder.parent} has "
                f"{self.free / 1e9:,.1f} GB free. Unpack it on another disk, and give the folder."
            )


def _extract(path: Path, folder: Path) -> None:
    try:
        if tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                _extract_tar(tar, folder, path.name, _Allowance(path, folder))
        else:
            with zipfile.ZipFile(path) as archive:
                _extract_zip(archive, folder, path)
    except NotImplementedError as error:  # such as Deflate64, which Windows uses for large archives
        raise InputError(f"{path} cannot be unpacked here ({error}). Unpack it, and give the folder.") from None
    except tarfile.FilterError as error:
        raise _would_escape(error.tarinfo.name, path.name) from None
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a whole tar or zip archive ({cause}). Give one, or a folder.") from None
    except OSError as error:
        cause = error.strerror or str(error)
        raise InputError(f"{path} could not be unpacked into {folder.parent} ({cause}).") from None


def _extract_zip(archive: zipfile.ZipFile, folder: Path, path: Path) -> None:
    _Allowance(path, folder).take(sum(member.file_size for member in archive.infolist()))
    for member in progress(archive.infolist(), f"Unpacking {path.name}"):
        member.filename = _meant_name(member)
        _require_inside(member.filename, path.name)
        if member.flag_bits & _ENCRYPTED:
            raise InputError(f"{path} has a password. Unpack it, and give the folder.")
        archive.extract(member, folder)


def _meant_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without the flag that says so, and with its accents apart. PowerShell writes backslashes."""
    name = member.filename
    if not member.flag_bits & _NAME_IS_UTF8:
        with suppress(UnicodeError):  # then it is in code page 437, as zipfile has read it
            name = name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name).replace("\\", "/")


def _extract_tar(tar: tarfile.TarFile, folder: Path, archive_name: str, allowance: _Allowance) -> None:
    for member in progress(tar, f"Unpacking {archive_name}", unit=" files"):
        _require_inside(member.name, archive_name)
        if member.isfile() and _CLASS_TAR.fullmatch(Path(member.name).name):
            with tarfile.open(fileobj=tar.extractfile(member)) as inner:
                _extract_tar(inner, folder / Path(member.name).stem, archive_name, allowance)
        else:
            allowance.take(member.size)
            tar.extract(member, folder, filter="data")


def _require_inside(member: str, archive_name: str) -> None:
    path = PureWindowsPath(member)  # knows both separators
    if path.anchor or ".." in path.parts:
        raise _would_escape(member, archive_name)


def _would_escape(member: str, archive_name: str) -> InputError:
    return InputError(f'{archive_name} holds "{member}", which leads outside its folder. Nothing was kept. Repack it.')


@dataclass(frozen=True)
class FolderKind:
    markers: tuple[str, ...]  # glob patterns, one of which matches in the dataset's own folder
    expected: str = ""  # the same, in words

    def is_root(self, folder: Path) -> bool:
        return any(next(folder.glob(marker), None) for marker in self.markers)

    def find_root(self, folder: Path, shown_as: Path | None = None) -> Path:
        """The dataset's own folder, which archives and people wrap in others."""
        if root := self.search(folder, shown_as):
            return root
        raise InputError(f"{shown_as or folder} does not hold {self.expected}.")

    def search(self, folder: Path, shown_as: Path | None = None) -> Path | None:
        level = [folder]
        for _ in range(_SEARCH_DEPTH + 1):
            roots = [candidate for candidate in level if self.is_root(candidate)]
            if len(roots) > 1:
                names = " and ".join(str(root.relative_to(folder)) for root in roots[:2])
                raise InputError(f"{shown_as or folder} holds several datasets, such as {names}. Give one of them.")
            if roots:
                return roots[0]
            level = [inner for outer in level for inner in _subfolders(outer)[:_MOST_SEARCHED]]
        return None


def sheet_markers(stem: str) -> tuple[str, ...]:
    """Patterns for a spreadsheet of this name, in any letter case."""
    names = (f"{stem}.{suffix}" for suffix in ("csv", "tsv", "xlsx"))
    return tuple("".join(f"[{letter}{letter.upper()}]" for letter in name) for name in names)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__")))


WITH_LABELS = FolderKind(sheet_markers("labels"), "a labels.csv")
WITH_CLASSES = FolderKind(sheet_markers("hierarchy"), "a labels.csv or a hierarchy.csv")
WITH_VOTES = FolderKind(sheet_markers("votes"), "a votes.csv")
