"""Finds the frames that one trigger of a camera took, from their times."""

import numpy as np
import pandas as pd

from everylabel.annotations.table import Indices
from everylabel.common.errors import and_more
from everylabel.common.log import log

LONGEST_PAUSE = pd.Timedelta(seconds=5)  # camera traps take the frames of a burst up to about three seconds apart
MOST_FRAMES = 64  # a longer run is a time lapse
MOST_IN_A_SECOND = 10  # camera traps take up to ten frames at a trigger, and two to five a second


def find_bursts(names: pd.Series, cameras: pd.Series, times: pd.Series) -> pd.Series:
    """For each image, the name of the first frame of its burst. Empty if it stands alone, or has no time of day.

    The frames of one camera are a burst while each follows the last within a few seconds.
    """
    moments = pd.to_datetime(times, format="%Y-%m-%d %H:%M:%S", errors="coerce")
    frames = pd.DataFrame({"name": names, "camera": cameras, "time": moments}).dropna()
    frames = _with_running_clock(frames).sort_values(["camera", "time", "name"])
    starts_a_run = (frames.camera != frames.camera.shift()) | (frames.time.diff() > LONGEST_PAUSE)
    runs = frames.name.groupby(starts_a_run.cumsum())
    first_frames = runs.transform("first")[runs.transform("size").between(2, MOST_FRAMES)]
    return first_frames.reindex(names.index, fill_value="").astype(object)


def _with_running_clock(frames: pd.DataFrame) -> pd.DataFrame:
    """A clock has stopped if it gives too many frames the same second, or all of a camera's the same time of day."""
    in_same_second = frames.groupby(["camera", "time"]).name.transform("size")
    times_of_day = (frames.time - frames.time.dt.normalize()).groupby(frames.camera).transform("nunique")
    has_stopped = (in_same_second > MOST_IN_A_SECOND) | ((times_of_day == 1) & (in_same_second > 1))
    if len(stopped := frames[has_stopped]):
        log.warning(
            'warning: The clock seems to have stopped at %s for "%s", so its time makes no burst.%s',
            *(stopped.time.iloc[0], stopped.name.iloc[0], and_more(len(stopped), "such image")),
        )
    return frames[~has_stopped]


def burst_numbers(images: pd.DataFrame) -> Indices:
    """A number per row, which the frames of a burst share. An image without a `sequence` gets a negative one of its
    own. Cameras number their bursts alike, so a sequence holds only within its `group`."""
    numbers = images.groupby(["group", "sequence"], sort=False).ngroup().to_numpy(np.int64)
    return np.where(images.sequence == "", -1 - np.arange(len(images)), numbers)
