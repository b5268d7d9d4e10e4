"""The folder that `convert` writes, which a later conversion may replace."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from everylabel.common.errors import InputError
from everylabel.common.file_names import is_address
from everylabel.common.outputs import OutputFolder
from everylabel.common.spreadsheet import find_sheet, frame_text, read_sheet
from everylabel.exchange.labels import Export, Label
from everylabel.exchange.origin import RECORD, Origin, keep_originals, require_own_archive
from everylabel.exchange.suggestions import BY_SOURCE, read_earlier, replace_rows
from everylabel.exchange.tidying import Said
from everylabel.survey.deployments import as_deployments
from everylabel.survey.questions import SEVERAL_IN_IMAGE
from everylabel.survey.sources import Sheet

ACCOUNT = "account.txt"
SHEETS = ("hierarchy", "labels", "images", "left_out", "mixed")


class ConvertedFolder:
    def __init__(self, path: Path):
        """Refuses at once if writing there would cost the user a file."""
        self.path = path
        self._texts = OutputFolder(path, "convert", [ACCOUNT, RECORD, *(f"{name}.csv" for name in SHEETS)])
        # People type this table themselves, or add their clocks' corrections to ours.
        deployments = find_sheet(path, "deployments") if path.is_dir() else None
        self.has_own_deployments = bool(deployments and not self._texts.has_written(deployments))
        self._texts.names += ["deployments.csv"] * (not self.has_own_deployments)
        require_own_archive(path)
        self._earlier_origin, self._earlier = Origin.read(path), {stem: read_earlier(path, stem) for stem in BY_SOURCE}

    def write(
        self, account: str, sheets: Mapping[str, pd.DataFrame], origin: Origin | None, originals: list[Path]
    ) -> None:
        """`sheets` has each of `SHEETS` and `BY_SOURCE`. Empty ones are not written."""
        names = [*SHEETS, *["deployments"] * (not self.has_own_deployments)]
        texts = {f"{name}.csv": frame_text(sheets[name]) for name in names if len(sheets[name])}
        keep_originals(originals, self.path)
        if origin:
            for stem, earlier in self._earlier.items():
                added = self._added_rows(earlier, origin)
                if len(sheets[stem]) or not added.equals(earlier):
                    replace_rows(self.path / f"{stem}.csv", added, sheets[stem], sheets[stem])
            texts[RECORD] = origin.text()
        self._texts.write(texts | {ACCOUNT: account + "\n"})

    def _added_rows(self, sheet: pd.DataFrame, origin: Origin) -> pd.DataFrame:
        """Those that were added since the last conversion. They follow their images, which fetching renames."""
        if (earlier := self._earlier_origin) is None:
            return sheet
        names = {key: name for name, key in origin.keys.items()}
        images = [names.get(earlier.keys[name], "") if name in earlier.keys else name for name in sheet.image]
        sheet = sheet.assign(image=pd.Series(images, sheet.index, dtype=object))
        return sheet[(sheet.image != "") & ~sheet.source.isin(earlier.sources)]


def label_sheet(kept: list[Said], names: Mapping[str, str]) -> pd.DataFrame:
    """labels.csv. An image has one group and one sequence, whichever of its rows gives them."""
    groups = {label.key: label.group for label, _ in kept if label.group}
    sequences = {label.key: label.sequence for label, _ in kept if label.sequence}
    # Each camera may count its bursts from 1.
    sites = Counter(sequence for sequence, _ in {(sequence, groups.get(key)) for key, sequence in sequences.items()})
    if any(count > 1 for count in sites.values()):
        sequences = {key: f"{groups.get(key, '')}/{sequence}" for key, sequence in sequences.items()}
    rows = [
        {
            "image": names[label.key],
            "label": node,
            "annotator": label.annotator if node else "",
            "group": groups.get(label.key, ""),
            "sequence": sequences.get(label.key, ""),
            "split": label.split,
            "time": label.time,
            "count": label.individuals,
            **dict(label.image_ids + label.row_ids),
        }
        for label, node in kept
    ]
    return _without_empty_columns(pd.DataFrame(rows, dtype=object).fillna(""), required=2)


def image_sheet(images: list[Label], names: Mapping[str, str], original_names: Mapping[str, str]) -> pd.DataFrame:
    """images.csv."""
    rows = [
        (names[label.key], label.image if is_address(label.image) else "", original_names.get(label.key, ""))
        for label in images
    ]
    return _without_empty_columns(pd.DataFrame(rows, columns=["image", "url", "file_name"], dtype=object), required=1)


def fate_sheet(fates: Sequence[tuple[Label, str, str]]) -> pd.DataFrame:
    """left_out.csv, or the same for the rows that were merged."""
    rows = [(label.place, label.image, node, reason) for label, node, reason in fates]
    return pd.DataFrame(rows, columns=["source", "image", "label", "reason"], dtype=object)


def mixed_sheet(left_out: Sequence[tuple[Label, str, str]]) -> pd.DataFrame:
    """mixed.csv: of each image that shows several species, those that at least half of its voters saw."""
    rows = pd.DataFrame(
        [
            (label.image, node, label.group, label.time, label.individuals, label.key, label.verdict)
            for label, node, reason in left_out
            if reason == SEVERAL_IN_IMAGE and node and not label.source
        ],
        columns=["image", "label", "group", "time", "count", "key", "verdict"],
        dtype=object,
    )
    votes, voters = (rows.groupby(keys).verdict.transform("nunique") for keys in (["key", "label"], "key"))
    return rows[2 * votes >= voters].drop_duplicates(["key", "label"]).drop(columns=["key", "verdict"])


def deployment_sheet(export: Export, cameras: set[str]) -> tuple[pd.DataFrame, list[str]]:
    """deployments.csv, and lines for the account.

    It has only the `cameras` that the survey has images of. The others' videos or images are missing from it, so
    their days would pass for days on which nothing came.
    """
    if not export.deployments:
        return pd.DataFrame(), []
    path, columns = export.deployments
    try:
        table = read_sheet(path, ["deployment_id", *columns])
        is_seen = table.deployment_id.isin(cameras - {""})
        sheet = as_deployments(Sheet(table[is_seen], path), table.deployment_id[is_seen])
    except InputError as error:
        return pd.DataFrame(), [f"Warning: the export's deployments are not used. {error}"]
    unseen = f" Left out: {(~is_seen).sum():,} of which the survey has no image." * (not is_seen.all())
    return sheet.dropna(axis=1, how="all"), [
        f"Deployments: {len(sheet):,}, for the cameras' effort and places.{unseen}"
    ]


def _without_empty_columns(sheet: pd.DataFrame, required: int) -> pd.DataFrame:
    return sheet.drop(columns=[column for column in sheet.columns[required:] if (sheet[column] == "").all()])
