"""What a converted folder remembers of its export, so that results can go back into that."""

import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from everylabel.common.errors import InputError
from everylabel.common.files import atomic, damage_reported, read_versioned

RECORD, ORIGINAL = "conversion.json", "original.zip"
FORMAT_VERSION = 1
_MARK = b"Tables of an export, kept by everylabel convert"  # the archive's comment, by which we know it for ours


@dataclass(frozen=True)
class Origin:
    tool: str
    files: list[str]  # in the archive
    keys: dict[str, str]  # the tool's id for each image of labels.csv
    paths: dict[str, list[str]]  # for each node that the tool knows, its names from the top down to that
    sources: list[str]  # those whose suggestions and boxes came with the export
    question: str | None = None  # as the user gave them
    encoding: str | None = None

    def text(self) -> str:
        return json.dumps({"version": FORMAT_VERSION, **vars(self)}, indent=1, ensure_ascii=False) + "\n"

    @classmethod
    def read(cls, folder: Path) -> "Origin | None":
        if not (folder / RECORD).exists():
            return None
        with damage_reported(folder / RECORD, "Remove it, and run `everylabel convert` again."):
            return TypeAdapter(cls).validate_python(read_versioned(folder / RECORD, FORMAT_VERSION))


def archive_names(files: list[Path]) -> list[str]:
    """Their paths from the lowest folder that holds them all."""
    top = os.path.commonpath([file.absolute().parent for file in files]) if files else ""
    return [file.absolute().relative_to(top).as_posix() for file in files]


def require_own_archive(folder: Path) -> None:
    path = folder / ORIGINAL
    if not path.exists():
        return
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if archive.comment == _MARK:
                return
    raise InputError(
        f"{path} is your own, and `everylabel convert` needs that name. Rename it, or choose another --out."
    )


def keep_originals(files: list[Path], folder: Path) -> None:
    """The export's tables, byte for byte. An archive keeps them from being taken for the folder's own."""
    if not files:
        (folder / ORIGINAL).unlink(missing_ok=True)
        return
    with (
        atomic(folder / ORIGINAL) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
    ):
        archive.comment = _MARK
        for file, name in zip(files, archive_names(files), strict=True):
            archive.write(file, name)
