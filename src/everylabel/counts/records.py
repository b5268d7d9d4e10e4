"""Independent records, and the cameras' effort.

A record is one species at one camera, for as long as no gap between its frames exceeds some minutes.
"""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from everylabel.common.messages import InputError
from everylabel.counts import MINUTES, MOST_MINUTES
from everylabel.survey.deployments import ONLY_CAMERA

TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
_SHORTEST = pd.Timedelta(minutes=1)  # camtrapR refuses a camera that ends when it starts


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


def require_minutes(minutes: float) -> None:
    if not 0 <= minutes <= MOST_MINUTES:
        raise InputError(f"--minutes is {minutes:g}. Give a number from 0 up to a year's, such as {MINUTES}.")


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
    """Of each frame's candidates, the one that its visit supports most.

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
