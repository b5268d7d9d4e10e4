"""Where and when each image was taken, and in which burst. `fit`, `votes` and `predict` all find that here."""

import pandas as pd

from everylabel.common.file_names import image_files
from everylabel.common.progress import progress
from everylabel.features.image_set import ImageSet
from everylabel.survey.bursts import find_bursts
from everylabel.survey.folders import with_cameras
from everylabel.survey.times import read_stamp

CAPTURE = ["group", "sequence", "time"]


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
    if images.feature_rows is not None and next(image_files(images.root), None) is None:
        rows = rows[:0]
    files = progress([images.root / images.names[row] for row in rows], "Reading the times of the photographs")
    return pd.DataFrame(map(read_stamp, files), rows, ["time", "device"], object)
