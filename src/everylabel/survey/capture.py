"""Where and when each image was taken, and in which burst. `fit`, `votes` and `predict` all find that here."""

import pandas as pd

from everylabel.common.file_names import has_images
from everylabel.common.messages import and_more, log, progress
from everylabel.features.image_set import ImageSet
from everylabel.survey.folders import with_cameras
from everylabel.survey.times import read_stamp

CAPTURE = ["group", "sequence", "time"]
LONGEST_PAUSE = pd.Timedelta(seconds=5)  # camera traps take the frames of a burst up to about three seconds apart
MOST_FRAMES = 64  # a longer run is a time lapse
MOST_IN_A_SECOND = 10  # camera traps take up to ten frames at a trigger, and two to five a second


def complete_capture(images: ImageSet, stated: pd.DataFrame, cameras: pd.Series, *, with_exif: bool) -> pd.DataFrame:
    """Fills in the `CAPTURE` columns where the tables have left them empty. `cameras` are those of the folders."""
    lacks_clock = ~stated.time.str.contains(":")
    stamps = _stamps(images, stated.index[lacks_clock & with_exif]).reindex(stated.index, fill_value="")
    times = stamps.time.where(stamps.time != "", stated.time)
    is_one_folder = cameras.nunique() == 1 and not times.any()  # such as photos/, which tells nothing
    is_folder_per_burst = cameras.nunique() > 1 and (cameras.factorize()[0] == stated.sequence.factorize()[0]).all()
    groups = stated.group if is_one_folder or is_folder_per_burst else with_cameras(stated.group, cameras)

    # Where a table names bursts, the images that it gives a time and no burst stand alone.
    is_open = (stated.sequence == "") & (lacks_clock | (not stated.sequence.any()))
    devices = groups.where(stated.group != "", cameras) + "\n" + stamps.device
    found = find_bursts(pd.Series(images.names, stated.index, object), devices, times.where(is_open, ""))
    return pd.DataFrame({"group": groups, "sequence": stated.sequence.where(~is_open, found), "time": times})


def _stamps(images: ImageSet, rows: pd.Index) -> pd.DataFrame:
    if images.feature_rows is not None and not has_images(images.root):
        rows = rows[:0]
    files = progress([images.root / images.names[row] for row in rows], "Reading the times of the photographs")
    return pd.DataFrame(map(read_stamp, files), rows, ["time", "device"], object)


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
