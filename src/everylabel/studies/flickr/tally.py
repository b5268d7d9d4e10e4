"""Counts depths over a stream of records, in memory that does not grow with their number."""

import re
import string
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from zlib import crc32

import numpy as np

from everylabel.common.errors import InputError
from everylabel.studies.flickr.depth import DEPTHS, DepthFinder, unpack
from everylabel.studies.flickr.photos import Malformed, Record, Row
from everylabel.studies.flickr.settings import FIELDS
from everylabel.studies.flickr.text import plain_text
from everylabel.studies.flickr.variants import VARIANTS

# An album's photos share a caption, up to its numbering. Such texts share a group, and the bootstrap draws groups.
GROUPS = 200
MOST_LISTED = 1000  # malformed rows of one file; if as many come before any record, it is not in its format
_NOT_LETTERS = (string.digits + string.punctuation + string.whitespace).encode()
_MOST_PENDING = 200_000
_DAY = re.compile(r"\s*(\d{4})[-/.:](\d\d?)[-/.:](\d\d?)")


@dataclass
class FileCounts:
    name: str
    records: int = 0
    videos: int = 0
    malformed: int = 0
    listed: list[Malformed] = field(default_factory=list)


class Tally:
    def __init__(self, finder: DepthFinder, keep_one_in: int = 1):
        self.files: list[FileCounts] = []
        self.records = 0  # that were analysed
        self.with_field = [0] * len(FIELDS)
        self.with_text = [0] * len(FIELDS)
        self.images = np.zeros((len(FIELDS), len(VARIANTS), GROUPS, DEPTHS), np.int64)
        self._finder, self._keep_one_in = finder, keep_one_in
        self._pending: Counter[tuple[int, int, int]] = Counter()
        self._taken: Counter[str] = Counter()

    def add_file(self, name: str, rows: Iterable[Row]) -> FileCounts:
        counts = FileCounts(name)
        for row in rows:
            if isinstance(row, Record):
                if counts.records % self._keep_one_in == 0:
                    self._add(row)
                counts.records += 1
            elif isinstance(row, Malformed):
                counts.malformed += 1
                if counts.malformed <= MOST_LISTED:
                    counts.listed.append(row)
                elif not counts.records:
                    break
            else:
                counts.videos += 1
        if not counts.records:
            line, problem = counts.listed[0] if counts.listed else (1, "no photos")
            raise InputError(f"{name}, line {line}: {problem}. No row was usable; check the file and its `format`.")
        self._settle()
        self.files.append(counts)
        return counts

    def days(self) -> Counter[date]:
        """Only dates that start with the year: 01/02/2019 could be either of two days."""
        days: Counter[date] = Counter()
        for text, count in self._taken.items():
            if parts := _DAY.match(text):
                with suppress(ValueError):  # such as 0000-00-00
                    days[date(*map(int, parts.groups()))] += count
        return days

    def _add(self, record: Record) -> None:
        self.records += 1
        if record.taken:
            self._taken[record.taken.lstrip()[:10]] += 1
        for position, given in enumerate(record[:3]):
            if given is not None:
                self.with_field[position] += 1
                if given and (text := plain_text(given)):
                    self.with_text[position] += 1
                    if packed := self._finder.packed_depths(text):
                        letters = text.encode("ascii", "ignore").translate(None, _NOT_LETTERS)
                        self._pending[position, crc32(letters) % GROUPS, packed] += 1
        if len(self._pending) > _MOST_PENDING:
            self._settle()

    def _settle(self) -> None:
        if not self._pending:
            return
        positions, groups, packed = zip(*self._pending, strict=True)
        unpacked = {value: unpack(value) for value in set(packed)}
        depths = np.array([unpacked[value] for value in packed])
        rows, variants = np.nonzero(depths >= 0)
        cells = (np.array(positions)[rows], variants, np.array(groups)[rows], depths[rows, variants])
        np.add.at(self.images, cells, np.array(list(self._pending.values()))[rows])
        self._pending.clear()
