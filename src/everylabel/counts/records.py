"""Sightings, the independent records that are made of them, and the cameras' effort.

sightings.csv has the animals that each frame may show, so that records can be made from it for any number of minutes. A
record is one species at one camera, for as long as no gap between its frames exceeds those.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.cells import as_numbers
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import name_key, read_sheet
from everylabel.counts import MINUTES, SIGHTINGS
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import BLANK, UNUSABLE_CLASS, names_people
from everylabel.hierarchy.labels import is_blank
from everylabel.inference import Posterior
from everylabel.survey import Survey
from everylabel.survey.deployments import ONLY_CAMERA

TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
_SHORTEST = pd.Timedelta(minutes=1)  # camtrapR refuses a camera that ends when it starts
COLUMNS = ["image", "group", "time", "species", "probability", "confirmed", "individuals"]
RIVAL = 0.1  # a species with this share of the likeliest one's probability is still a candidate for the frame
_MOST_CANDIDATES = 5


@dataclass(frozen=True)
class Records:
    # A row per record: camera, deployment, species, start, end, frames, individuals, probability, confirmed, and
    # `image`, its best frame.
    table: pd.DataFrame
    deployments: pd.DataFrame  # as `in_deployments` gives them
    frames: pd.DataFrame  # the sightings within those, with corrected times
    minutes: float
    untimed: int  # images that have no time of day, and so make no record
    outside: int  # images from before or after their camera's deployment, likewise

    @property
    def days(self) -> float:
        return float(self.deployments.days.sum())

    @property
    def unstated_cameras(self) -> list[str]:
        """The cameras whose effort is taken from their frames."""
        return self.deployments.camera[~self.deployments.are_stated].unique().tolist()


def is_animal(tree: Hierarchy) -> NDArray[np.bool_]:
    """Per node, whether it lies outside the classes of empty frames, people, vehicles and unusable images."""
    is_other = np.array(list(map(_names_no_animal, tree.nodes)))
    is_other |= is_blank(tree, np.arange(len(tree)))
    is_other[0] = False
    return np.asarray(tree.ancestors @ is_other.astype(float) == 0)


def _names_no_animal(name: str) -> bool:
    return name_key(name) in BLANK or name == UNUSABLE_CLASS or names_people(name, or_vehicles=True)


def sighting_sheet(tree: Hierarchy, survey: Survey, posterior: Posterior) -> pd.DataFrame:
    """A row per frame and candidate. A frame that probably shows no animal has one row, without a species.

    A frame is confirmed if a person has named the class that the fit finds likeliest. It then has no other candidate.
    """
    nodes, given = tree.leaf_nodes[posterior.columns], survey.annotations
    is_confirmed = np.zeros(len(nodes), bool)
    is_confirmed[given.image[given.label == nodes[given.image, 0]]] = True
    of_animals = posterior.probabilities * is_animal(tree)[nodes]
    of_others = (posterior.probabilities - of_animals).sum(axis=1)
    shows_animal = np.where(is_confirmed, of_animals[:, 0] > 0, of_others < 0.5)

    is_candidate = (of_animals > RIVAL * of_animals.max(axis=1, keepdims=True)) & shows_animal[:, None]
    is_candidate &= is_candidate.cumsum(axis=1) <= np.where(is_confirmed, 1, _MOST_CANDIDATES)[:, None]
    rows, places = np.nonzero(is_candidate)
    candidates = pd.DataFrame(
        {
            "species": np.array(tree.nodes, object)[nodes[rows, places]],
            "probability": of_animals[rows, places].astype(float).round(4),
        },
        rows,
    )
    frames = survey.metadata.reset_index(drop=True).assign(confirmed=np.where(is_confirmed, "true", "false"))
    mixed = survey.mixed[~survey.mixed.species.map(_names_no_animal).astype(bool)]
    sheet = pd.concat([frames.join(candidates), mixed.assign(probability=1.0, confirmed="true")])
    return sheet[COLUMNS].fillna({"species": ""}).astype({"individuals": "Int64"}).reset_index(drop=True)


def read_sightings(model: Path) -> pd.DataFrame:
    if not (model / SIGHTINGS).exists():
        raise InputError(
            f"{model} has no {SIGHTINGS}, since no image had a time of day or an earlier release fitted it. If the "
            "photographs carry no times, give labels.csv a column time. Then fit again."
        )
    sheet = read_sheet(model / SIGHTINGS, COLUMNS)[COLUMNS].reset_index(drop=True)
    return sheet.assign(
        probability=as_numbers(sheet.probability),
        confirmed=sheet.confirmed.str.lower(),
        individuals=pd.to_numeric(sheet.individuals, errors="coerce").round().astype("Int64"),
    )


def find_records(sightings: pd.DataFrame, stated: pd.DataFrame, minutes: float = MINUTES) -> Records:
    """`sightings` is as in sightings.csv, and `stated` as in deployments.csv."""
    frames, deployments = in_deployments(sightings, stated)
    seen = frames[frames.species != ""].assign(confirmed=lambda own: own.confirmed == "true")
    seen = _decided(seen.assign(visit=chains(seen, ["camera"], minutes)))
    seen = seen.assign(record=chains(seen, ["camera", "species"], minutes))

    best_last = seen.sort_values(["confirmed", "probability", "individuals"], na_position="first", kind="stable")
    table = best_last.groupby("record").agg(
        camera=("camera", "last"),
        deployment=("deployment", "last"),
        species=("species", "last"),
        start=("time", "min"),
        end=("time", "max"),
        frames=("image", "nunique"),
        individuals=("individuals", "max"),
        probability=("probability", "max"),  # a species was there at least as probably as any one frame shows it
        confirmed=("confirmed", "any"),
        image=("image", "last"),
    )
    timed = sightings.image[as_moments(sightings.time).notna()].nunique()
    untimed, outside = sightings.image.nunique() - timed, timed - frames.image.nunique()
    return Records(table.reset_index(drop=True), deployments, frames, minutes, untimed, outside)


def chains(frames: pd.DataFrame, keys: list[str], minutes: float) -> pd.Series:
    """A number for each row, shared by those with the same `keys` that follow each other within the `minutes`."""
    ordered = frames.sort_values([*keys, "time"])
    goes_on = ordered.groupby(keys).time.diff() <= pd.Timedelta(minutes=minutes)
    return (~goes_on).cumsum().reindex(frames.index)


def _decided(seen: pd.DataFrame) -> pd.DataFrame:
    """For each frame, the candidate that its visit supports most.

    A confirmed species comes first, and then that with the most probability in all frames. It takes every frame that
    has it as a candidate, and the frames that are left decide again. So a second species needs a frame that is clearly
    not of the first. A confirmed row always stays, since people may name two species in one frame.
    """
    kept = seen.index[seen.confirmed].tolist()
    for_visit = defaultdict(list)
    for row in seen[["visit", "image", "species", "probability", "confirmed"]].itertuples():
        for_visit[row.visit].append(row)
    for rows in for_visit.values():
        named, undecided = {row.species for row in rows if row.confirmed}, [row for row in rows if not row.confirmed]
        while undecided:
            support: dict[str, float] = defaultdict(float)
            for row in undecided:
                support[row.species] += row.probability
            *_, winner = max((species in named, total, species) for species, total in support.items())
            taken = {row.image: row.Index for row in undecided if row.species == winner}
            kept += taken.values()
            undecided = [row for row in undecided if row.image not in taken]
    return seen.loc[sorted(kept)]


def in_deployments(frames: pd.DataFrame, stated: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `frames` that lie within a deployment, with their `camera`, `deployment` and corrected `time`, and the
    deployments, with times in `start` and `end`, their `days`, and whether those `are_stated`.

    `frames` has `group` and `time` as text. A camera that is not `stated` runs from its first frame to its last.
    """
    frames = frames.assign(camera=frames.group.replace("", ONLY_CAMERA), time=as_moments(frames.time))
    frames = frames.dropna(subset="time")
    others = pd.DataFrame({"camera": sorted(set(frames.camera) - set(stated.camera))}, dtype=object)
    rows = pd.concat([stated, others], ignore_index=True).fillna({"start": "", "end": "", "clock_correction": 0})

    # A date alone admits the frames of that whole day.
    windows = rows[["camera"]].assign(
        deployment=rows.index,
        opens=_at(rows.start, "00:00:00"),
        closes=_at(rows.end, "23:59:59"),
        correction=pd.to_timedelta((3600 * rows.clock_correction).round(), unit="s"),
    )
    pairs = frames.reset_index(drop=True).reset_index(names="frame").merge(windows, on="camera")
    pairs["time"] += pairs.correction
    pairs = pairs[~(pairs.time < pairs.opens) & ~(pairs.time > pairs.closes)].drop_duplicates("frame")

    # For the effort it means noon, as in camtrapR, unless a frame shows that the camera ran for longer.
    seen = pairs.groupby("deployment").time
    start = pd.concat([_at(rows.start, "12:00:00"), seen.min()], axis=1).min(axis=1)
    end = pd.concat([_at(rows.end, "12:00:00"), seen.max()], axis=1).max(axis=1)
    rows = rows.assign(are_stated=(rows.start != "") & (rows.end != ""), start=start, end=end)
    rows = rows.dropna(subset=["start", "end"]).sort_values(["camera", "start"])
    rows["end"] = rows.end.where(rows.end > rows.start, rows.start + _SHORTEST)
    return pairs[[*frames, "deployment"]], rows.assign(days=(rows.end - rows.start) / pd.Timedelta(days=1))


def as_moments(times: pd.Series) -> pd.Series:
    """NaT for a time without its clock."""
    return pd.to_datetime(times, format=TIME_FORMAT, errors="coerce").astype("datetime64[ns]")


def _at(times: pd.Series, clock: str) -> pd.Series:
    return as_moments(times.map(lambda time: time if ":" in time else f"{time} {clock}"))
