"""A Camtrap DP package for a survey that came from none: its cameras and images, as yet without observations."""

import mimetypes
import unicodedata
from datetime import timedelta, timezone
from pathlib import Path
from typing import Any

import pandas as pd

from everylabel.common.file_names import is_address
from everylabel.common.files import fingerprint, write_text
from everylabel.common.messages import InputError
from everylabel.exchange.results import Result, Results, json_text, left_out_of, table_text
from everylabel.survey.reading import read_mixed
from everylabel.survey.sources import Sources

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


def start_package(results: Results, folder: Path) -> tuple[list[tuple[str, str]], list[str]]:
    """Writes the package into `folder`, and limits the results to its images.

    Gives people's labels, each as a mediaID and a node, and an account.
    """
    records = results.records()
    deployments = _deployments(records.deployments)
    mixed = read_mixed(Sources(results.survey), results.tree)
    frames = records.frames.drop_duplicates("image").join(deployments[["deploymentID", "utc_offset"]], on="deployment")
    taken = {frame.image: (frame.deploymentID, _stamp(frame.time, frame.utc_offset)) for frame in frames.itertuples()}
    rows = {name: Result.unjudged(name) for name in mixed.image} | {row.image: row for row in results.rows}
    # The keys become mediaIDs, which must be as they will be read from media.csv.
    rows = {name: row._replace(key=unicodedata.normalize("NFC", row.key)) for name, row in rows.items()}
    results.rows = [row for row in rows.values() if row.image in taken]
    labels = [(row.key, row.given) for row in results.rows if row.given]
    labels += [(rows[name].key, node) for name, node in zip(mixed.image, mixed.species, strict=True) if name in taken]
    tables = {"deployments": deployments, "media": [_medium(row, *taken[row.image]) for row in results.rows]}
    for name, columns in _COLUMNS.items():
        write_text(folder / f"{name}.csv", table_text(pd.DataFrame(tables.get(name), columns=columns.split()), ","))
    write_text(folder / "datapackage.json", json_text(_descriptor(results, deployments)))

    account = ["Before you publish, correct the contributors and the project in datapackage.json, which are guesses."]
    if deployments.utc_offset.isna().any():
        account.append("Times are marked as UTC where deployments.csv has no utc_offset, as in 1 or -5. Add that.")
    return list(dict.fromkeys(labels)), account + left_out_of(records)


def _deployments(own: pd.DataFrame) -> pd.DataFrame:
    """The deployments, with the standard's columns beside ours."""
    lacking = own.camera[own.latitude.isna() | own.longitude.isna()]
    if len(lacking) or own.empty:
        raise InputError(
            "A Camtrap DP package needs its cameras' places. Give the survey a deployments.csv with the columns "
            f'camera, start, end, latitude, longitude and utc_offset, and a row for "{next(iter(lacking), "each")}".'
        )
    numbered = own.camera + " #" + (own.groupby("camera").cumcount() + 1).astype(str)
    return own.assign(
        deploymentID=numbered.where(own.camera.duplicated(keep=False), own.camera),
        locationID=own.camera,
        locationName=own.camera,
        deploymentStart=list(map(_stamp, own.start, own.utc_offset)),
        deploymentEnd=list(map(_stamp, own.end, own.utc_offset)),
        deploymentComments=own.utc_offset.isna().map({True: "Times are local, in an unknown zone.", False: ""}),
    )


def _stamp(time: pd.Timestamp, utc_offset: float) -> str:
    return time.tz_localize(timezone(timedelta(hours=0 if pd.isna(utc_offset) else utc_offset))).isoformat()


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


def _descriptor(results: Results, deployments: pd.DataFrame) -> dict[str, Any]:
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
        "taxonomic": [],
    }
