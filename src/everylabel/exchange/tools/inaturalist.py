"""iNaturalist's observations: its CSV export, or the JSON of its API, which has each person's identification."""

import re
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

from everylabel.common.messages import InputError
from everylabel.exchange.labels import Export, Files, Label, read_rows
from everylabel.exchange.taxa import taxon
from everylabel.hierarchy.lineages import GENUS, RANK, RANK_NAMES, SPECIES, Lineage

TITLE = "iNaturalist"
_OWN_COLUMNS = ("iconic_taxon_name", "quality_grade", "image_url", "taxon_id")
HEADERS = [["scientific_name", *pair] for pair in combinations(_OWN_COLUMNS, 2)]
_RANK_COLUMNS = {f"taxon_{rank}_name": rank for rank in RANK if "hybrid" not in rank}
_COLUMNS = ("id", "image_url", "common_name", "iconic_taxon_name", "time_observed_at", "observed_on", *_RANK_COLUMNS)
_CHORDATES = ("Aves", "Mammalia", "Reptilia", "Amphibia", "Actinopterygii")
# The coarse group that every export has, whatever columns were chosen.
_ICONIC = {
    **{name: {"kingdom": name} for name in ("Animalia", "Plantae", "Fungi", "Protozoa", "Chromista")},
    **{name: {"kingdom": "Animalia", "phylum": "Chordata", "class": name} for name in _CHORDATES},
    **{name: {"kingdom": "Animalia", "phylum": "Arthropoda", "class": name} for name in ("Insecta", "Arachnida")},
    "Mollusca": {"kingdom": "Animalia", "phylum": "Mollusca"},
}
_NO_PHOTO = "the observation has no photograph"
_NO_NAME = "the file has only the id of its taxon; ask the API for the fields name and rank too"


def has_json(value: Any) -> bool:
    first = next(iter(_observations(value)), None)
    return (
        isinstance(first, dict) and len({"identifications", "photos", "observation_photos", "taxon"} & set(first)) > 1
    )


def read(files: Files, question: str | None) -> Export:
    in_json = [
        (f"{file.name}, observation {observation.get('id', number)}", observation)
        for file, value in files.items()
        for number, observation in enumerate([] if value is None else _observations(value), start=1)
    ]
    # Version 2 of the API gives only the fields that were asked for, so a taxon may be a bare id in most places.
    known: dict[int, dict[str, Any]] = {}
    for step in (step for _, observation in in_json for step in _taxa(observation) if step.get("name")):
        known[step["id"]] = known.get(step["id"], {}) | step
    labels = [label for place, observation in in_json for label in _identifications(place, observation, known)]
    detailed = {str(observation.get("id")) for _, observation in in_json}
    rows = [label for file in files if files[file] is None for label in _rows(file, detailed)]
    notes = []
    if rows:
        notes.append("A CSV export has each observation's first photograph and present taxon, but not who chose it.")
    if in_json:
        notes.append("Each identification labels every photograph of its observation.")
    return Export(f"{len(in_json) + len(rows):,} observations", labels + rows, notes)


def _observations(value: Any) -> list[Any]:
    """The observations in a page of the API, in a list of pages or of observations, or a single one."""
    if isinstance(value, list):
        return [observation for item in value for observation in _observations(item)]
    return value["results"] if isinstance(value, dict) and isinstance(value.get("results"), list) else [value]


def _taxa(observation: dict[str, Any]) -> Iterator[dict[str, Any]]:
    named = [said.get("taxon") for said in (observation, *(observation.get("identifications") or ()))]
    for own in filter(None, (*named, observation.get("community_taxon"))):
        yield from (step for step in (*(own.get("ancestors") or ()), own) if "id" in step)


def _taxon_of(said: dict[str, Any], known: dict[int, dict[str, Any]]) -> dict[str, Any]:
    """The taxon of an observation or identification, with all that the file says of it anywhere."""
    own = said.get("taxon") or ({"id": said["taxon_id"]} if said.get("taxon_id") else {})
    return known.get(own.get("id", -1), {}) | own


def _lineage(own: dict[str, Any], known: dict[int, dict[str, Any]]) -> Lineage:
    if own.get("rank") == "stateofmatter" or not own.get("name"):  # "Life"
        return ()
    ids = own.get("ancestor_ids") or map(int, re.findall(r"\d+", own.get("ancestry") or ""))
    above = [_taxon_of({"taxon": step}, known) for step in own.get("ancestors") or [{"id": key} for key in ids]]
    higher = {step.get("rank", ""): step["name"] for step in above if step.get("name")}
    return _named(_ICONIC.get(own.get("iconic_taxon_name", ""), {}) | higher, own["name"], own.get("rank", ""))


def _named(higher: dict[str, str], name: str, rank: str) -> Lineage:
    """A complex has the name of one of its species, and a section that of its genus."""
    if GENUS < RANK.get(rank, 0) < SPECIES:
        higher, name = higher | {rank: name}, ""
    steps = taxon(higher, name, rank)
    return tuple((level, f"{cell} {RANK_NAMES[level]}" if GENUS < level < SPECIES else cell) for level, cell in steps)


def _identifications(place: str, observation: dict[str, Any], known: dict[int, dict[str, Any]]) -> Iterator[Label]:
    attached = (entry.get("photo") or {} for entry in observation.get("observation_photos") or ())
    photos = [*(observation.get("photos") or ()), *attached]
    addresses = filter(None, (photo.get("medium_url") or photo.get("url") for photo in photos))
    urls = list({_photo(url): url for url in addresses}.values())
    own = str(observation.get("id") or observation.get("uuid") or place)
    opinions = observation.get("identifications") or []
    if not any(_taxon_of(said, known).get("name") for said in opinions):
        opinions = [{"taxon": _taxon_of(observation, known)}]
    for url in urls or [""]:
        # The API names a thumbnail of 75 pixels.
        image = re.sub(r"/square(\.\w*)(\?.*)?$", r"/medium\1", url) or own
        for said in opinions:
            named, user = _taxon_of(said, known), said.get("user") or {}
            annotator = str(user.get("login") or user.get("id") or "")
            if said.get("current") is False or said.get("hidden"):
                reason = "the identification was withdrawn or hidden"
            else:
                reason = _NO_PHOTO if not url else _NO_NAME if named and not named.get("name") else ""
            yield Label(
                *(place, _photo(image), image, _lineage(named, known), annotator, own, annotator),
                left_out=reason,
                common_name=named.get("preferred_common_name") or "",
                sequence=own,  # its photographs show one organism, and share their identifications
                time=observation.get("time_observed_at") or observation.get("observed_on") or "",
                image_ids={"observation_id": own},
                row_ids={"identification_id": str(said.get("id") or "")},
            )


def _rows(file: Path, detailed: set[str]) -> Iterator[Label]:
    sheet = read_rows(file, ["scientific_name"], _COLUMNS)
    if "image_url" not in sheet.attrs["typed"]:
        raise InputError(f"{file.name} has no column image_url. Export it again with that column ticked.")
    has_species = (sheet.taxon_species_name != "").any()
    for row in sheet.to_dict("records"):
        name, url = row["scientific_name"], row["image_url"]
        higher = {rank: row[column] for column, rank in _RANK_COLUMNS.items() if row[column]}
        higher = _ICONIC.get(row["iconic_taxon_name"], {}) | higher
        if has_species and not row["taxon_species_name"] and re.fullmatch(r"\w+ [a-z-]+", name):
            name = name.partition(" ")[0]  # a complex, which has the name of one of its species
        lineage = _named(higher, "" if name == "Life" else name, "")
        reason = "the JSON has its identifications" if row["id"] in detailed else "" if url else _NO_PHOTO
        image = url or row["id"]
        yield Label(
            *(row["place"], _photo(image), image, lineage),
            left_out=reason,
            common_name=row["common_name"],
            time=row["time_observed_at"] or row["observed_on"],
            image_ids={"observation_id": row["id"]},
        )


def _photo(url: str) -> str:
    """A photograph's key. It has several addresses, and may show the species of several observations."""
    return match[0] if (match := re.search(r"/photos/\d+/", url)) else url
