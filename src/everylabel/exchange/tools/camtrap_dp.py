"""A Camera Trap Data Package: media.csv, observations.csv, and the taxa in datapackage.json.

It is written back with a machine's observation added for each image.
"""

import csv
import io
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from everylabel.common.cells import refuse, without_blanks
from everylabel.common.file_names import is_file
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import column_key, find_sheet, is_unnamed, read_sheet
from everylabel.common.text import read_text, read_users_json, reading_as
from everylabel.exchange.labels import NO_IMAGE, NO_SCORE, UNIDENTIFIED, UNLABELLED, Export, Files, Label, read_rows
from everylabel.exchange.new_package import start_package
from everylabel.exchange.photographs import stays_within
from everylabel.exchange.results import Results, Written, json_text, table_text
from everylabel.exchange.taxa import taxon
from everylabel.hierarchy.conventions import OTHER, UNUSABLE_CLASS, kind_of
from everylabel.hierarchy.lineages import RANK, SPECIES, TOP, Lineage
from everylabel.hierarchy.names import parse_scientific, without_qualifier
from everylabel.report.people import LEAST_SCORE
from everylabel.survey.model_outputs import OWN_SOURCE

TITLE = "Camtrap DP"
HEADERS = [["observationID", "observationType"], ["mediaID", "filePath"]]
PEOPLE = "Homo sapiens"
DESCRIPTOR = "datapackage.json"
TABLES = ("deployments", "media", "observations")
_MEDIA = ("deploymentid", "timestamp", "filename", "filemediatype", "capturemethod", "eventid", "sequenceid")
_OBSERVATIONS = (
    *("observationid", "mediaid", "deploymentid", "eventid", "sequenceid", "eventstart", "eventend", "count"),
    *("scientificname", "classifiedby", "classificationmethod", "bboxx", "bboxy", "bboxwidth", "bboxheight"),
    *("classificationprobability", "classificationconfidence"),  # from version 1.0, and before
)
_RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species", "subspecies")  # the standard's
# Without these, a row would not say what was seen or that a machine saw it. A table that lacks them gets them.
_NEEDED = ("observationID", "mediaID", "scientificName", "classificationMethod", "classifiedBy")

Events = dict[str, list[Any]]  # by mediaID, the rows of observations.csv that are about its events


def has_json(value: Any) -> bool:
    return isinstance(value, dict) and "resources" in value and "camtrap" in str(value.get("profile")).lower()


class Package:
    """The files of a package, which may lack its datapackage.json."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.descriptor_file = next((file for file in folder.iterdir() if file.name.lower() == DESCRIPTOR), None)
        self.descriptor = read_users_json(self.descriptor_file) if self.descriptor_file else {}
        self.resources = {entry.get("name"): entry for entry in self.descriptor.get("resources", [])}
        self.tables = {name: path for name in dict.fromkeys([*TABLES, *self.resources]) if (path := self._find(name))}

    def _find(self, name: str) -> Path | None:
        stated = self.folder / str(self.resources.get(name, {}).get("path"))
        is_here = stated.is_file() and stated.resolve().is_relative_to(self.folder.resolve())
        return stated if is_here else find_sheet(self.folder, name)

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Gives the path of a table. Within the block, it is read in the encoding that the package declares."""
        if not (path := self.tables.get(name)):
            raise InputError(f"The package lacks its {name}.csv. Put that file beside the others.")
        declared = self.resources.get(name, {}).get("encoding", "utf-8")
        with reading_as(None if declared.lower() == "utf-8" else declared):
            yield path

    def table(self, name: str, columns: list[str], others: tuple[str, ...]) -> pd.DataFrame:
        """These columns of a table, with missing values empty, except in classifiedBy: Nan is a person."""
        with self.reading(name) as path:
            sheet = read_rows(path, columns, others)
        sheet = without_blanks(sheet).assign(**sheet.filter(["classifiedby"]))
        return sheet.assign(eventid=sheet.eventid.mask(sheet.eventid == "", sheet.sequenceid))  # its name before 1.0

    def exact_table(self, name: str, column: str) -> tuple[pd.DataFrame, dict[str, str], str]:
        """A table under its own headers, those by their keys, and the path under which it is written again.

        If it is as its tool wrote it, even the spaces around its cells are kept.
        """
        with self.reading(name) as path:
            sheet = read_sheet(path, [column])
            text = "" if path.suffix.lower() == ".xlsx" else read_text(path)
        header = [sheet.attrs["typed"][own] for own in sheet]
        exact = list(filter(None, csv.reader(io.StringIO(text, newline=""))))
        is_as_written = exact[:1] == [header] and list(map(len, exact[1:])) == [len(header)] * len(sheet)
        table = pd.DataFrame(exact[1:] if is_as_written else sheet.to_numpy(), columns=header, dtype=object)
        keys = {column_key(own.lower()): own for own in header}
        return table, keys, path.relative_to(self.folder).with_suffix(".csv").as_posix()


def read(files: Files, question: str | None) -> Export:
    folder = next(iter(files)).parent
    if others := [file for file in files if file.parent != folder]:
        raise InputError(f"There are packages in both {folder.name} and {others[0].parent.name}. Give one of them.")
    package = Package(folder)
    media, observations = package.table("media", ["mediaid", "filepath"], _MEDIA), _observations(package)
    events, of_media = observations[observations.mediaid == ""], observations[observations.mediaid != ""]
    own_rows, event_rows = defaultdict(list), _events_of(media, events, of_media)
    for row in of_media.itertuples():
        own_rows[row.mediaid].append(row)

    labels, used = [], set()
    for medium in media.itertuples():
        own, of_events = own_rows.get(medium.mediaid, []), event_rows.get(medium.mediaid, [])
        # A person's event speaks for the images that no person has classified, and a model's likewise.
        classifiers = {row.is_machine for row in own if row.kind != "unclassified"}
        taken = [row for row in of_events if row.is_machine not in classifiers]
        used |= {row.Index for row in taken}
        image = _image(medium, [*own, *of_events])
        labels += [_observed(image, row) for row in (*own, *taken)] or [image]
    for row in of_media[~of_media.mediaid.isin(media.mediaid)].itertuples():
        labels.append(Label(row.place, row.mediaid, row.mediaid, left_out=f"its image is not in {media.index.name}"))
    notes = []
    if used:
        notes.append(f"{len(used):,} observations of events label each image of their event, whatever that one shows.")
    if unused := len(events) - len(used):
        notes.append(f"{unused:,} observations of events are not used: their images have their own, or are not listed.")
    source = f"{len(observations):,} observations of {len(media):,} media files"
    originals = list(filter(None, [package.descriptor_file, *package.tables.values()]))
    deployments = package.tables.get("deployments")
    return Export(source, labels, notes, originals, deployments=(deployments, []) if deployments else None)


def _observations(package: Package) -> pd.DataFrame:
    """observations.csv, with each row's `kind`, `lineage`, `common_name`, `individuals` and whether it `is_machine`."""
    rows = package.table("observations", ["observationtype"], _OBSERVATIONS).rename(columns={"count": "individuals"})
    taxa = {entry.get("scientificName"): entry for entry in package.descriptor.get("taxonomic") or []}
    person = PEOPLE if (rows.scientificname == PEOPLE).any() else "human"

    @cache
    def lineage(kind: str, name: str) -> Lineage:
        if kind == "human" or name == PEOPLE:
            return ((SPECIES, person),)
        if kind == "animal" or name:
            entry = taxa.get(name, {})
            higher = {rank: entry[rank] for rank in RANK if isinstance(entry.get(rank), str)}
            steps = taxon(higher, name, entry.get("taxonRank") or "")
            return ((TOP, "animal"), *(step for step in steps if step[1] != "Animalia"))
        return () if kind in ("unknown", "unclassified", "") else ((TOP, "blank" if kind == "empty" else kind),)

    rows["kind"] = rows.observationtype.str.lower()
    rows["is_machine"] = rows.classificationmethod.str.lower() == "machine"
    english = [(taxa.get(name, {}).get("vernacularNames") or {}).get("eng", "") for name in rows.scientificname]
    return rows.assign(lineage=list(map(lineage, rows.kind, rows.scientificname)), common_name=english)


def _image(medium: Any, rows: list[Any]) -> Label:
    event = next((row.eventid for row in (medium, *rows) if row.eventid), "")
    start = next((row.eventstart for row in rows if not row.mediaid), "")  # stands in where events have no ids
    return Label(
        medium.place,
        medium.mediaid,
        medium.filepath or medium.filename,
        group=medium.deploymentid,
        left_out="" if medium.filemediatype.lower().startswith("image") or not medium.filemediatype else NO_IMAGE,
        file_name=medium.filename,
        sequence=event or start,
        time=medium.timestamp,
        image_ids={"mediaID": medium.mediaid, "eventID": event},
    )


def _observed(image: Label, row: Any) -> Label:
    """The image with what a row of observations says of it."""
    label = image._replace(
        place=row.place,
        lineage=row.lineage,
        annotator="" if is_unnamed(row.classifiedby) else row.classifiedby,
        why_empty=UNIDENTIFIED if row.kind == "unknown" else UNLABELLED,
        common_name=row.common_name,
        individuals=row.individuals,
        row_ids={"observationID": row.observationid},
    )
    if row.is_machine:  # people add to each other's observations, so all of theirs share one verdict
        score = row.classificationprobability or row.classificationconfidence or NO_SCORE
        label = label.by_model(label.annotator or "machine", score)
    box = row.bboxx, row.bboxy, row.bboxwidth, row.bboxheight
    return label.with_box(box) if row.bboxx and row.mediaid else label


def _events_of(media: pd.DataFrame, events: pd.DataFrame, of_media: pd.DataFrame) -> Events:
    """An image's event is named in its own row, or in an observation of it. Otherwise its time tells."""
    stated = {row.mediaid: row.eventid for table in (of_media, media) for row in table.itertuples() if row.eventid}
    by_id = defaultdict(list)
    for row in events.itertuples():
        by_id[row.deploymentid, row.eventid].append(row)
    sites = zip(media.mediaid, media.deploymentid, strict=True)
    found = {key: by_id[site, stated[key]] for key, site in sites if (site, stated.get(key)) in by_id}
    others = media[~media.mediaid.isin(set(found))]
    if media.eventid.any() or events.empty or others.empty:
        return found
    try:
        return _events_by_time(events, others) | found
    except InputError:
        if not others.mediaid.isin(of_media.mediaid[~of_media.is_machine & (of_media.kind != "unclassified")]).all():
            raise
        return found  # a person has labelled each, so times that cannot be read cost only the bursts


def _events_by_time(events: pd.DataFrame, media: pd.DataFrame) -> Events:
    """An event holds the media of its deployment from its start to its end.

    A camera may take a time-lapse frame in the middle of a burst, so that two events hold it. It then belongs to the
    event of its own kind. A time-lapse event is one that starts and ends with such a frame.
    """
    is_lapse = media.capturemethod.str.lower().str.replace(" ", "") == "timelapse"
    media = media.assign(time=_seconds(media.timestamp), is_lapse=is_lapse).sort_values("time")
    lapses = {(frame.deploymentid, frame.time) for frame in media[media.is_lapse].itertuples()}
    by_deployment: Any = {name: list(own.itertuples()) for name, own in media.groupby("deploymentid")}
    of_own_kind, of_other_kind = defaultdict[str, list[Any]](list), defaultdict[str, list[Any]](list)
    time = attrgetter("time")
    for row in events.assign(start=_seconds(events.eventstart), end=_seconds(events.eventend)).itertuples():
        frames = by_deployment.get(row.deploymentid, [])
        is_lapse_event = {(row.deploymentid, row.start), (row.deploymentid, row.end)} <= lapses
        for frame in frames[bisect_left(frames, row.start, key=time) : bisect_right(frames, row.end, key=time)]:
            (of_own_kind if frame.is_lapse == is_lapse_event else of_other_kind)[frame.mediaid].append(row)
    return {**of_other_kind, **of_own_kind}


def _seconds(cells: pd.Series) -> pd.Series:
    times = pd.to_datetime(cells, utc=True, format="ISO8601", errors="coerce")
    refuse(
        cells[times.isna() | ~cells.str.contains(r"(?:Z|UTC|[+-]\d\d:?\d\d)$")],
        'the time "{}" is not like 2020-05-30T04:57:37+02:00, so events cannot be matched with their images. Use the '
        "file as it was exported.",
    )
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def write(results: Results) -> Written:
    if results.originals:
        return _with_results(results, Package(next(iter(results.originals.values())).parent), [])
    with TemporaryDirectory() as folder:
        given, account = start_package(results, Path(folder))
        written = _with_results(results, Package(Path(folder)), given)
    written.account += account
    return written


def _with_results(results: Results, package: Package, given: list[tuple[str, str]]) -> Written:
    """The package with the model's observations. A new one also gets the `given` labels of people."""
    labels = read({package.folder / DESCRIPTOR: None}, None).labels
    images = {label.key: label for label in labels}
    given = [(key, node) for key, node in given if key in images]
    table, columns, name = package.exact_table("observations", "observationtype")
    table, added = _with_observations(table, columns, results, images, given)
    ours = len(added) - len(given)
    account = [
        f"{name} has {ours:,} new observations, one for each image, with the classificationMethod machine and "
        f"classifiedBy {OWN_SOURCE}. The other {len(table) - ours:,} are as they were.",
        "An image may now have both a person's observation and the model's. Choose one kind before you count.",
        results.strangers(images),
    ]
    written, rewritten = Written({name: table_text(table, ",")}, account), {"observations": name}

    # The survey lacks the images that show a person beside an animal, since those have two classes.
    people = {label.key for label in labels if label.kind in ("person", "vehicle") and label.score >= LEAST_SCORE}
    people |= {result.key for result in results.rows if result.may_show_person}
    media, columns, name = package.exact_table("media", "mediaid")
    public = media.get(column := columns.get("filepublic", "filePublic"), pd.Series("", media.index))
    keys = media[columns["mediaid"]].str.strip().str.normalize("NFC")  # as `read` has them
    to_hide = keys.isin(people) & ~public.str.lower().isin(["false", "0"])
    if to_hide.any():  # as the standard does for privacy
        written.texts[name] = table_text(media.assign(**{column: public.mask(to_hide, "false")}), ",")
        account.append(f"Images that may show a person, and whose filePublic is now false: {to_hide.sum():,}.")
        rewritten["media"] = name

    for resource in (resource for resource in package.tables if resource not in rewritten):
        with package.reading(resource) as path:
            name = path.relative_to(package.folder).as_posix()
            if path.suffix.lower() in (".csv", ".tsv", ".txt", ".json"):
                written.texts[name] = read_text(path)
            else:
                written.links[name] = path
    if package.descriptor:
        written.texts[DESCRIPTOR] = json_text(_descriptor(package, rewritten, added, results, set(written.texts)))
    for result in results.rows:  # the media within the package, as far as the survey has them
        file = images[result.key].image if result.key in images else ""
        if file and stays_within(file) and is_file(results.survey, result.file):
            written.links[Path(file).as_posix()] = results.survey / result.file
    return written


def _with_observations(
    table: pd.DataFrame, columns: dict[str, str], results: Results, images: dict[str, Label], given: list[Any]
) -> tuple[pd.DataFrame, list[dict[str, str]]]:
    """The table with the new observations, and those. The model's replace earlier ones that nobody has taken over."""
    probability = "classificationConfidence" if "classificationconfidence" in columns else "classificationProbability"
    columns = {name.lower(): name for name in (*_NEEDED, probability)} | columns
    table = table.reindex(columns=list(dict.fromkeys([*table, *columns.values()])), fill_value="")
    is_ours = (table[columns["classifiedby"]] == OWN_SOURCE) & (table[columns["classificationmethod"]] == "machine")
    table = table[~is_ours]

    own_spellings = {" ".join(parse_scientific(name)[0]): name for name in table[columns["scientificname"]].unique()}
    own_spellings |= {name: name for name in own_spellings.values()}
    described = cache(lambda node: _type_and_name(node, results))

    def observation(identifier: str, image: Label, kind: str, name: str) -> dict[str, str]:
        event, name = image.image_ids["eventID"], name and own_spellings.get(name, name)
        row = {"observationID": identifier, "deploymentID": image.group, "mediaID": image.key, "eventID": event}
        row |= {"eventStart": image.time, "eventEnd": image.time, "classificationMethod": "human"}
        row |= {"sequenceID": event, "timestamp": image.time}  # before version 1.0
        return row | {"observationLevel": "media", "observationType": kind, "scientificName": name}

    added = [observation(f"label-{at}", images[key], *described(node)) for at, (key, node) in enumerate(given, start=1)]
    taken, fitted = set(table[columns["observationid"]]), f"{results.fitted:%Y-%m-%dT%H:%M:%SZ}"
    for result in (result for result in results.rows if result.key in images):
        identifier, undecided = f"{OWN_SOURCE}-{result.key}", ("unknown" if result.best_leaf else "unclassified", "")
        while identifier in taken:
            identifier += "+"
        row = observation(identifier, images[result.key], *(described(result.node) if result.node else undecided))
        row |= {"classificationMethod": "machine", "classifiedBy": OWN_SOURCE, "classificationTimestamp": fitted}
        added.append(row | {probability: f"{result.confidence:g}" if result.node else ""})
    rows = pd.DataFrame(added, dtype=object).rename(columns=lambda name: columns.get(name.lower(), name))
    rows = rows.reindex(columns=table.columns, fill_value="")
    return pd.concat([table, rows], ignore_index=True), added


def _type_and_name(node: str, results: Results) -> tuple[str, str]:
    """The observationType and the scientificName of a class."""
    name = (results.path_in_tool(node) or [without_qualifier(node.removesuffix(OTHER))])[-1]
    above = results.lineage(node)[:-1] if node in results.tree.nodes else []
    if (kind := kind_of(*above, name)) != "animal":
        return "human" if kind == "person" else kind, PEOPLE if name == PEOPLE else ""
    return ("unknown", "") if name == UNUSABLE_CLASS else ("animal", "" if name == "animal" else name)


def _descriptor(
    package: Package, rewritten: dict[str, str], added: list[dict[str, str]], results: Results, texts: set[str]
) -> dict[str, Any]:
    """The descriptor must list every scientific name, and say that there are observations of single images."""
    descriptor = package.descriptor
    for resource in descriptor.get("resources", []):
        is_rewritten = resource.get("name") in rewritten
        is_recoded = str(resource.get("path")) in texts and resource.get("encoding", "utf-8").lower() != "utf-8"
        if is_rewritten:
            resource["path"] = rewritten[resource["name"]]
            resource.pop("dialect", None)
        if is_rewritten or is_recoded:
            resource |= {"encoding": "utf-8"} if "encoding" in resource else {}
            for key in ("hash", "bytes"):
                resource.pop(key, None)
    listed = {entry.get("scientificName") for entry in descriptor.get("taxonomic") or []}
    ranks = {without_qualifier(node): rank for node, rank in results.tree.known_ranks().items() if rank in _RANKS}
    for name in sorted({row["scientificName"] for row in added} - listed - {""}):
        entry = {"scientificName": name} | ({"taxonRank": ranks[name]} if name in ranks else {})
        descriptor["taxonomic"] = [*(descriptor.get("taxonomic") or []), entry]
    levels = descriptor.get("project", {}).get("observationLevel")
    if added and isinstance(levels, list) and "media" not in levels:
        levels.append("media")
    return descriptor


WRITERS = {"camtrap-dp": write}
