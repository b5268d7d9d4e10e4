"""How long each camera ran, and which frames it took in that time."""

import pandas as pd

from everylabel.survey.deployments import ONLY_CAMERA

TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
_SHORTEST = pd.Timedelta(minutes=1)  # camtrapR refuses a camera that ends when it starts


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
