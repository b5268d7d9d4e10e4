"""A Camera Trap Data Package: media.csv, observations.csv, and the taxa in datapackage.json."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.common.errors import InputError
from everylabel.common.spreadsheet import BLANKS, find_sheet, is_unnamed, read_sheet
from everylabel.common.text import read_users_json, reading_as
from everylabel.datasets.exports.export import TOP, UNIDENTIFIED, UNLABELLED, Export, Label, taxon
from everylabel.hierarchy.lineages import RANK, SPECIES, Lineage

TITLE = "Camtrap DP"
_PEOPLE = "Homo sapiens"
_MEDIA = ("deploymentid", "timestamp", "filename", "filemediatype", "eventid", "sequenceid")
_OBSERVATIONS = (
    *("mediaid", "deploymentid", "eventid", "sequenceid", "eventstart", "eventend"),
    *("scientificname", "classifiedby", "classificationmethod"),
)


def has_header(keys: set[str]) -> bool:
    return {"observationid", "observationtype"} <= keys or {"mediaid", "filepath"} <= keys


def has_json(value: Any) -> bool:
    return isinstance(value, dict) and "resources" in value and "camtrap" in str(value.get("profile")).lower()


def read(files: list[Path], question: str | None) -> Export:
    folder = files[0].parent
    if others := [file for file in files if file.parent != folder]:
        raise InputError(f"There are packages in both {folder.name} and {others[0].parent.name}. Give one of them.")
    with reading_as("utf-8"):
        package = read_users_json(folder / "datapackage.json") if (folder / "datapackage.json").exists() else {}
    media, media_file = _table(folder, package, "media", ["mediaid", "filepath"], _MEDIA)
    observations, file = _table(folder, package, "observations", ["observationtype"], _OBSERVATIONS)
    taxa = {entry.get("scientificName"): entry for entry in package.get("taxonomic") or []}
    person = _PEOPLE if (observations.scientificname == _PEOPLE).any() else "human"

    @cache
    def lineage(kind: str, name: str) -> Lineage:
        if kind == "human" or name == _PEOPLE:
            return ((SPECIES, person),)
        if kind == "animal" or name:
            entry = taxa.get(name, {})
            higher = {rank: entry[rank] for rank in RANK if isinstance(entry.get(rank), str)}
            steps = taxon(higher, name, entry.get("taxonRank") or "")
            return ((TOP, "animal"), *(step for step in steps if step[1] != "Animalia"))
        return () if kind in ("unknown", "unclassified", "") else ((TOP, "blank" if kind == "empty" else kind),)

    seen = defaultdict(list)
    for row in observations[observations.mediaid != ""].itertuples():
        seen[row.mediaid].append(row)
    events = observations[observations.mediaid == ""]
    # An event speaks for images without observations, and a person's also for those that only a model has seen.
    classified = observations[observations.observationtype.str.lower() != "unclassified"]
    by_models = set(classified.mediaid[classified.classificationmethod.str.lower() == "machine"])
    by_people = classified.mediaid[classified.classificationmethod.str.lower() != "machine"]
    used = set()
    for row, key in _media_of_events(events, media[~media.mediaid.isin(by_people)], file, media_file):
        if key in by_models and row.classificationmethod.lower() == "machine":
            continue
        seen[key].append(row)
        used.add(row.Index)

    labels = []
    for medium in media.itertuples():
        is_image = medium.filemediatype.lower().startswith("image") or not medium.filemediatype
        image = Label(
            f"{media_file}, line {medium.Index}",
            medium.mediaid,
            medium.filepath or medium.filename,
            group=medium.deploymentid,
            left_out="" if is_image else "it is a video or a sound",
            file_name=medium.filename,
        )
        labels += [
            image._replace(
                place=f"{file}, line {row.Index}",
                lineage=lineage(row.observationtype.lower(), row.scientificname),
                annotator=row.classifiedby,
                # People add to each other's observations; a model gives an opinion of its own.
                verdict=f"machine {row.classifiedby}" if row.classificationmethod.lower() == "machine" else "",
                why_empty=UNIDENTIFIED if row.observationtype.lower() == "unknown" else UNLABELLED,
                common_name=(taxa.get(row.scientificname, {}).get("vernacularNames") or {}).get("eng", ""),
            )
            for row in seen.get(medium.mediaid, ())
        ] or [image]
    listed = set(media.mediaid)
    labels += [
        Label(f"{file}, line {row.Index}", key, key, left_out=f"its image is not in {media_file}")
        for key, rows in seen.items()
        for row in rows
        if key not in listed
    ]
    notes = []
    if used:
        notes.append(f"{len(used):,} observations of events label each image of their event, whatever that one shows.")
    if unused := len(events) - len(used):
        notes.append(f"{unused:,} observations of events are not used: their images have their own, or are not listed.")
    return Export(f"{len(observations):,} observations of {len(media):,} media files", labels, notes)


def _table(
    folder: Path, package: dict[str, Any], name: str, columns: list[str], others: tuple[str, ...]
) -> tuple[pd.DataFrame, str]:
    resource: dict[str, Any] = next((entry for entry in package.get("resources", []) if entry.get("name") == name), {})
    stated = folder / str(resource.get("path"))
    is_here = stated.is_file() and stated.resolve().is_relative_to(folder.resolve())
    if not (path := stated if is_here else find_sheet(folder, name)):
        raise InputError(f"The package lacks its {name}.csv. Put that file beside the others.")
    declared = resource.get("encoding", "utf-8")
    with reading_as(None if declared.lower() == "utf-8" else declared):
        sheet = read_sheet(path, columns, only=others)
    for column in sheet:
        is_missing = is_unnamed if column == "classifiedby" else lambda cell: cell.lower() in BLANKS
        sheet[column] = sheet[column].mask(sheet[column].isin(set(filter(is_missing, sheet[column].unique()))), "")
    return sheet, path.name


def _media_of_events(
    events: pd.DataFrame, media: pd.DataFrame, file: str, media_file: str
) -> Iterator[tuple[Any, str]]:
    """An event holds the media of its deployment from its start to its end, unless they name it."""
    if events.empty or media.empty:
        return
    for column in ("eventid", "sequenceid"):
        if (media[column] != "").any():
            members = media.groupby(["deploymentid", column]).mediaid.agg(list).to_dict()
            for row in events[events[column] != ""].itertuples():
                yield from ((row, key) for key in members.get((row.deploymentid, getattr(row, column)), ()))
            return
    media = media.assign(time=_times(media.timestamp, media_file)).sort_values("time")
    by_deployment = {name: (own.time.to_numpy(), own.mediaid.tolist()) for name, own in media.groupby("deploymentid")}
    spans = zip(events.itertuples(), _times(events.eventstart, file), _times(events.eventend, file), strict=True)
    for row, start, end in spans:
        times, keys = by_deployment.get(row.deploymentid, ([], []))
        yield from ((row, key) for key in keys[np.searchsorted(times, start) : np.searchsorted(times, end, "right")])


def _times(cells: pd.Series, file: str) -> pd.Series:
    """In seconds."""
    times = pd.to_datetime(cells, utc=True, format="ISO8601", errors="coerce")
    if len(wrong := cells[times.isna() | ~cells.str.contains(r"(?:Z|UTC|[+-]\d\d:?\d\d)$")]):
        raise InputError(
            f'{file}, line {wrong.index[0]}: the time "{wrong.iloc[0]}" is not like 2020-05-30T04:57:37+02:00, so '
            "events cannot be matched with their images. Use the file as it was exported."
        )
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
