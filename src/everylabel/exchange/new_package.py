"""A Camtrap DP package for a survey that came from none: its cameras, its images and people's labels of them."""

import mimetypes
from datetime import timedelta, timezone
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from everylabel.common.file_names import is_address
from everylabel.common.files import fingerprint, write_text
from everylabel.common.messages import InputError
from everylabel.counts.records import Records
from everylabel.exchange.results import Result, Results, json_text, left_out_of, table_text
from everylabel.hierarchy.conventions import OTHER, UNUSABLE_CLASS, kind_of
from everylabel.hierarchy.names import without_qualifier
from everylabel.survey.reading import read_mixed
from everylabel.survey.sources import Sources

PEOPLE = "Homo sapiens"
_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
_COLUMNS = {  # readers of the format expect them all, in this order
    "deployments": "deploymentID locationID locationName latitude longitude coordinateUncertainty deploymentStart "
    "deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight cameraDepth cameraTilt cameraHeading "
    "detectionDistance timestampIssues baitUse featureType habitat deploymentGroups deploymentTags deploymentComments",
    "media": "mediaID deploymentID captureMethod timestamp filePath filePublic fileName fileMediatype exifData "
    "favorite mediaComments",
    "observations": "observationID deploymentID mediaID eventID eventStart eventEnd observationLevel observationType "
    "cameraSetupType scientificName count lifeStage sex behavior individualID individualPositionRadius "
    "individualPositionAngle individualSpeed bboxX bboxY bboxWidth bboxHeight classificationMethod classifiedBy "
    "classificationTimestamp classificationProbability observationTags observationComments",
}


def type_and_name(node: str, results: Results) -> tuple[str, str]:
    """The observationType and the scientificName of a class."""
    name = (results.path_in_tool(node) or [without_qualifier(node.removesuffix(OTHER))])[-1]
    above = results.lineage(node)[:-1] if node in results.tree.nodes else []
    if (kind := kind_of(*above, name)) != "animal":
        return "human" if kind == "person" else kind, PEOPLE if name == PEOPLE else ""
    return ("unknown", "") if name == UNUSABLE_CLASS else ("animal", "" if name == "animal" else name)


def start_package(results: Results, folder: Path) -> tuple[list[Result], list[str]]:
    """Writes the package into `folder`, without the model's observations. Gives its images, and an account."""
    records = results.records()
    deployments = _located(records)
    mixed = read_mixed(Sources(results.survey), results.tree)
    frames = records.frames.drop_duplicates("image").join(deployments[["name", "utc_offset"]], on="deployment")
    taken = {frame.image: (frame.name, _stamp(frame.time, frame.utc_offset)) for frame in frames.itertuples()}
    rows = {name: Result.unjudged(name) for name in mixed.image} | {row.image: row for row in results.rows}
    rows = {name: row for name, row in rows.items() if name in taken}
    labels = [(row.image, row.given) for row in rows.values() if row.given]
    labels += [label for label in zip(mixed.image, mixed.species, strict=True) if label[0] in rows]
    described = cache(lambda node: type_and_name(node, results))
    tables = {
        "deployments": [_deployment(own) for own in deployments.itertuples()],
        "media": [_medium(row, *taken[name]) for name, row in rows.items()],
        "observations": [
            observation(f"label-{number}", rows[name].key, *taken[name], *described(node), method="human")
            for number, (name, node) in enumerate(dict.fromkeys(labels), start=1)
        ],
    }
    for name, table in tables.items():
        write_text(folder / f"{name}.csv", table_text(pd.DataFrame(table, columns=_COLUMNS[name].split()), ","))
    taxa = sorted({own["scientificName"] for own in tables["observations"]} - {""})
    write_text(folder / "datapackage.json", json_text(_descriptor(results, deployments, taxa)))

    account = ["Before you publish, correct the contributors and the project in datapackage.json, which are guesses."]
    if deployments.utc_offset.isna().any():
        account.append("Times are marked as UTC where deployments.csv has no utc_offset, as in 1 or -5. Add that.")
    return list(rows.values()), account + left_out_of(records)


def _located(records: Records) -> pd.DataFrame:
    """The deployments, each with a `name` of its own."""
    own = records.deployments
    lacking = own.camera[own.latitude.isna() | own.longitude.isna()]
    if len(lacking) or own.empty:
        raise InputError(
            "A Camtrap DP package needs its cameras' places. Give the survey a deployments.csv with the columns "
            f'camera, start, end, latitude, longitude and utc_offset, and a row for "{next(iter(lacking), "each")}".'
        )
    numbered = own.camera + " #" + (own.groupby("camera").cumcount() + 1).astype(str)
    return own.assign(name=numbered.where(own.camera.duplicated(keep=False), own.camera))


def _stamp(time: pd.Timestamp, utc_offset: float) -> str:
    return time.tz_localize(timezone(timedelta(hours=0 if pd.isna(utc_offset) else utc_offset))).isoformat()


def _deployment(own: Any) -> dict[str, Any]:
    return {
        "deploymentID": own.name,
        "locationID": own.camera,
        "locationName": own.camera,
        "latitude": own.latitude,
        "longitude": own.longitude,
        "deploymentStart": _stamp(own.start, own.utc_offset),
        "deploymentEnd": _stamp(own.end, own.utc_offset),
        "deploymentComments": "Times are local, in an unknown zone." if pd.isna(own.utc_offset) else "",
    }


def _medium(row: Result, deployment: str, time: str) -> dict[str, str]:
    file = Path(row.file)
    path = file.relative_to(file.anchor).as_posix()
    if path.startswith((".", "~")) or ".." in path:  # which the standard forbids
        path = f"media/{fingerprint(row.file)}{file.suffix}"
    return {
        "mediaID": row.key,
        "deploymentID": deployment,
        "timestamp": time,
        "filePath": row.url or (row.file if is_address(row.file) else path),
        "filePublic": "true",  # until the model's observations are added
        "fileName": file.name,
        "fileMediatype": mimetypes.guess_type(file.name)[0] or "image/jpeg",
    }


def observation(
    identifier: str, medium: str, deployment: str, time: str, kind: str, name: str, *, method: str
) -> dict[str, str]:
    """A row of observations.csv about one image."""
    return {
        "observationID": identifier,
        "deploymentID": deployment,
        "mediaID": medium,
        "eventStart": time,
        "eventEnd": time,
        "observationLevel": "media",
        "observationType": kind,
        "scientificName": name,
        "classificationMethod": method,
    }


def _descriptor(results: Results, deployments: pd.DataFrame, taxa: list[str]) -> dict[str, Any]:
    places = deployments[["longitude", "latitude"]].drop_duplicates().to_numpy().tolist()
    return {
        "profile": f"{_STANDARD}/camtrap-dp-profile.json",
        "resources": [
            {
                "name": name,
                "path": f"{name}.csv",
                "profile": "tabular-data-resource",
                "schema": f"{_STANDARD}/{name}-table-schema.json",
            }
            for name in _COLUMNS
        ],
        "created": results.fitted.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "contributors": [{"title": "unknown"}],
        "project": {
            "title": results.survey.resolve().name,
            "samplingDesign": "opportunistic",  # of the standard's designs, that which claims least
            "captureMethod": ["activityDetection"],
            "individualAnimals": False,
            "observationLevel": ["media"],
        },
        "spatial": {"type": "MultiPoint", "coordinates": places},
        "temporal": {"start": f"{deployments.start.min():%Y-%m-%d}", "end": f"{deployments.end.max():%Y-%m-%d}"},
        "taxonomic": [{"scientificName": name} for name in taxa],
    }
