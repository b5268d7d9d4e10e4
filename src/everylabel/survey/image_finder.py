"""Finds the image that an answer is about by its content, so that renaming or moving images misplaces no answer."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.files import file_digest
from everylabel.common.messages import progress
from everylabel.common.spreadsheet import name_key
from everylabel.features.image_set import feature_chunks
from everylabel.survey import Survey

NOT_FOUND = -1
DIGESTS = ["image_digest", "features_digest"]
_PREFIX = "sha256:"  # keeps a spreadsheet from taking a digest for a number
_DIGITS = 20  # 80 bits, which no two images of a survey share by chance


class ImageFinder:
    """An image has up to two digests: one of its file, and one of its row in features.npy. Either identifies it."""

    def __init__(self, survey: Survey):
        self._images, self._typed = survey.images, survey.names
        self._digests = cache(self._of_file), cache(self._of_features)  # in the order of DIGESTS
        self._rows_by_digest = cache(self._index)

    def digests(self, row: int) -> dict[str, str]:
        """The image's digests by column. One is empty if it has no file, or the survey no features."""
        return {column: digest(row) for column, digest in zip(DIGESTS, self._digests, strict=True)}

    def named(self, name: str) -> int:
        """The row of the image that has this name today."""
        row = self._rows_by_name.get(name)
        return self._rows_by_key.get(name_key(name), NOT_FOUND) if row is None else row

    def rows(self, sheet: pd.DataFrame) -> NDArray[np.int64]:
        """For each row of a sheet with the column `image` and perhaps `DIGESTS`, the image's row or `NOT_FOUND`."""
        cells = sheet.reindex(columns=["image", *DIGESTS], fill_value="").to_numpy().tolist()
        return np.array([self._find(name, digests) for name, *digests in cells], np.int64)

    def _find(self, name: str, wanted: Sequence[str]) -> int:
        named, is_another_image = self.named(name), False
        for kind, digest in enumerate(wanted):
            if not digest:
                continue
            # The name is tried first: that reads one file instead of all, and tells two copies of an image apart.
            present = "" if named == NOT_FOUND else self._digests[kind](named)
            if present == digest:
                return named
            if digest in (rows := self._rows_by_digest(kind)):
                return rows[digest]
            is_another_image |= bool(present)
        return NOT_FOUND if is_another_image else named

    def _index(self, kind: int) -> dict[str, int]:
        rows = progress(range(len(self._typed))[::-1], "Looking for answered images under other names")
        return {self._digests[kind](row): row for row in rows}

    def _of_file(self, row: int) -> str:
        with suppress(OSError, ValueError):
            return _PREFIX + file_digest(self._images.root / self._images.names[row])[:_DIGITS]
        return ""

    def _of_features(self, row: int) -> str:
        if self._images.feature_rows is None:
            return ""
        return self._of_feature_rows[self._images.feature_rows[row]]

    @cached_property
    def _of_feature_rows(self) -> list[str]:
        """The digests of all rows at once, so that the file is not kept open: the user may replace it meanwhile."""
        rows = (row for chunk in feature_chunks(self._images.feature_source) for row in chunk)
        return [_PREFIX + hashlib.sha256(row.tobytes()).hexdigest()[:_DIGITS] for row in rows]

    @cached_property
    def _rows_by_name(self) -> dict[str, int]:
        return {name: row for names in (self._images.names, self._typed) for row, name in enumerate(names)}

    @cached_property
    def _rows_by_key(self) -> dict[str, int]:
        """The rows by loosely spelled names that fit a single image, since a spreadsheet makes 7 of 007."""
        rows = pd.Series(self._rows_by_name).rename(name_key)
        return rows[rows.groupby(level=0).transform("nunique") == 1].to_dict()
