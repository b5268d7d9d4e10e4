"""The folder that `convert` writes. It remembers its export, and a later conversion may replace it."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter

from everylabel.common.archives import as_folder
from everylabel.common.files import OutputFolder, atomic, damage_reported, has_written, read_versioned
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import find_sheet, frame_text, read_sheet, write_csv
from everylabel.common.text import reading_as
from everylabel.exchange.labels import Region, folder_prefixes

ACCOUNT, RECORD, ORIGINAL = "account.txt", "conversion.json", "original.zip"
FORMAT_VERSION = 1  # of the record
# The sheets to which each source adds its own rows.
BY_SOURCE = {"suggestions": ["image", "label", "score", "source"], "boxes": ["image", *Region._fields, "source"]}
_MARK = b"Tables of an export, kept by everylabel convert"  # the archive's comment, by which we know it for ours


@dataclass
class Origin:
    """What results need to go back into the export that a survey came from."""

    tool: str
    files: list[str]  # in the archive
    keys: dict[str, str]  # the tool's id for each image of labels.csv
    paths: dict[str, list[str]]  # for each node that the tool knows, its names from the top down to that
    sources: list[str]  # those whose suggestions and boxes came with the export
    question: str | None = None  # as the user gave them
    encoding: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "Origin | None":
        if not (folder / RECORD).exists():
            return None
        with damage_reported(folder / RECORD, "Remove it, and run `everylabel convert` again."):
            return TypeAdapter(cls).validate_python(read_versioned(folder / RECORD, FORMAT_VERSION))

    @contextmanager
    def tables(self, folder: Path) -> Iterator[dict[str, Path]]:
        """Gives the tables that the survey came from. Within the block they are read as they were then encoded."""
        if not (folder / ORIGINAL).exists():
            raise InputError(
                f"{folder} has lost its {ORIGINAL}, which holds the export. Run `everylabel convert` again."
            )
        with as_folder(folder / ORIGINAL) as unpacked, reading_as(self.encoding):
            yield {name: unpacked / name for name in self.files}


class ConvertedFolder:
    def __init__(self, path: Path):
        """Refuses at once if writing there would cost the user a file."""
        self.path, self.stems = path, ["hierarchy", "labels", "images", "left_out", "mixed"]
        # People type this table themselves, or add their clocks' corrections to ours. It then stays as it is.
        deployments = find_sheet(path, "deployments") if path.is_dir() else None
        if not deployments or has_written("convert", deployments):
            self.stems.append("deployments")
        self._texts = OutputFolder(path, "convert", [ACCOUNT, RECORD, *(f"{stem}.csv" for stem in self.stems)])
        if (archive := path / ORIGINAL).exists() and not _is_our_archive(archive):
            raise InputError(
                f"{archive} is your own, and `everylabel convert` needs that name. Rename it, or choose another --out."
            )
        self._earlier_origin, self._earlier = Origin.read(path), {stem: _read_earlier(path, stem) for stem in BY_SOURCE}

    def write(
        self, account: str, sheets: Mapping[str, pd.DataFrame], origin: Origin | None, originals: list[Path]
    ) -> None:
        """Writes those of the `sheets` that have rows, the record of their `origin`, and the export's own tables."""
        texts = {f"{stem}.csv": frame_text(sheets[stem]) for stem in self.stems if len(sheets[stem])}
        self._keep_originals(originals)
        if origin:
            for stem, earlier in self._earlier.items():
                added = self._added_rows(earlier, origin)
                if len(sheets[stem]) or not added.equals(earlier):
                    _replace_rows(self.path / f"{stem}.csv", added, sheets[stem], sheets[stem])
            texts[RECORD] = json.dumps({"version": FORMAT_VERSION, **vars(origin)}, indent=1, ensure_ascii=False) + "\n"
        self._texts.write(texts | {ACCOUNT: account + "\n"})

    def _added_rows(self, sheet: pd.DataFrame, origin: Origin) -> pd.DataFrame:
        """The rows that were added since the last conversion. They follow their images, which fetching renames."""
        if (earlier := self._earlier_origin) is None:
            return sheet
        names = {key: name for name, key in origin.keys.items()}
        images = [names.get(earlier.keys[name], "") if name in earlier.keys else name for name in sheet.image]
        sheet = sheet.assign(image=pd.Series(images, sheet.index, dtype=object))
        return sheet[(sheet.image != "") & ~sheet.source.isin(earlier.sources)]

    def _keep_originals(self, files: list[Path]) -> None:
        """Copies the export's tables. An archive keeps them from being taken for the folder's own."""
        if not files:
            (self.path / ORIGINAL).unlink(missing_ok=True)
            return
        with (
            atomic(self.path / ORIGINAL) as partial,
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
        ):
            archive.comment = _MARK
            for file, folder in folder_prefixes(files).items():
                archive.write(file, folder + file.name)


def add_rows(survey: Path, suggestions: pd.DataFrame, boxes: pd.DataFrame) -> None:
    """Adds models' rows to a survey's suggestions.csv and boxes.csv, and changes no other file."""
    new = {"suggestions": suggestions} | ({"boxes": boxes} if len(boxes) else {})
    earlier = {stem: _read_earlier(survey, stem) for stem in new}
    for stem, sheet in new.items():
        _replace_rows(survey / f"{stem}.csv", earlier[stem], sheet, suggestions)


def _read_earlier(folder: Path, stem: str) -> pd.DataFrame:
    """The rows that a folder has already in one of `BY_SOURCE`, with any further columns."""
    path, columns = find_sheet(folder, stem) if folder.is_dir() else None, BY_SOURCE[stem]
    if path is None:
        return pd.DataFrame(columns=columns, dtype=object)
    if path.name != f"{stem}.csv":
        raise InputError(f"Nothing can be added to {path}. Save it as {stem}.csv, and move the other away.")
    sheet = read_sheet(path, columns[:3])
    return sheet.reindex(columns=list(dict.fromkeys([*columns, *sheet])), fill_value="")


def _replace_rows(path: Path, earlier: pd.DataFrame, new: pd.DataFrame, seen: pd.DataFrame) -> None:
    """What a source now says of an image that it has `seen` replaces what it said before. All other rows stay."""
    replaced = {pair for sheet in (new, seen) for pair in zip(sheet.image, sheet.source, strict=True)}
    stays = [pair not in replaced for pair in zip(earlier.image, earlier.source, strict=True)]
    whole = pd.concat([earlier.loc[stays].astype(object), new.astype(object)])
    if len(whole):
        write_csv(path, whole)
    else:
        path.unlink(missing_ok=True)


def _is_our_archive(path: Path) -> bool:
    with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
        return archive.comment == _MARK
    return False
