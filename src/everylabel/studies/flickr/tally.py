"""Counts depths over files of text, in memory that does not grow with their size, and writes the counts."""

import dataclasses
import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd

from everylabel.common.messages import InputError, and_more, log, progress
from everylabel.common.spreadsheet import write_csv
from everylabel.studies.flickr.depth import DEPTHS, DepthFinder, plain_text, unpack
from everylabel.studies.flickr.photos import Malformed, Record, Row
from everylabel.studies.flickr.readers import read_rows
from everylabel.studies.flickr.results import Origin
from everylabel.studies.flickr.settings import FIELDS, FlickrSettings, TextFile
from everylabel.studies.flickr.variants import FITTED_VARIANTS, VARIANTS

# An album's photos share a caption, up to its numbering. Such texts share a group, and the bootstrap draws groups.
GROUPS = 200
MOST_LISTED = 1000  # malformed rows of one file; if as many come before any record, it is not in its format
_NOT_LETTERS = (string.digits + string.punctuation + string.whitespace).encode()
_MOST_PENDING = 200_000
_DAY = re.compile(r"\s*(\d{4})[-/.:](\d\d?)[-/.:](\d\d?)")


@dataclasses.dataclass
class FileCounts:
    name: str
    records: int = 0
    videos: int = 0
    malformed: int = 0
    listed: list[Malformed] = dataclasses.field(default_factory=list)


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
        """Records by day. Only dates that start with the year count: 01/02/2019 could be either of two days."""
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


def count_depths(files: Sequence[TextFile], keep_one_in: int = 1) -> Tally:
    for file in files:  # a wrong header in the last file should not wait for the first to be analysed
        next(read_rows(Path(file.path), file.format, file.encoding), None)
    tally = Tally(DepthFinder(), keep_one_in)
    for file in files:
        path = Path(file.path)
        rows = read_rows(path, file.format, file.encoding)
        counts = tally.add_file(path.name, progress(rows, path.name, unit=" rows"))
        log.info("%s: %s records.", path.name, f"{counts.records:,}")
        if counts.listed:
            others = and_more(counts.malformed, "malformed row")
            log.warning("%s, line %d: %s, so it was left out.%s", path.name, *counts.listed[0], others)
    return tally


def write_counts(tally: Tally, settings: FlickrSettings, folder: Path) -> None:
    counts, histograms, groups = [], [], []
    for position, field in enumerate(FIELDS):
        for variant, images in zip(VARIANTS, tally.images[position], strict=True):
            counts.append((field, variant, tally.with_field[position], tally.with_text[position], images.sum()))
            histograms += [(field, variant, depth, total) for depth, total in enumerate(images.sum(axis=0))]
            if variant in FITTED_VARIANTS:
                groups += [(field, variant, group, *own) for group, own in enumerate(images) if own.any()]
    malformed = [(file.name, *row) for file in tally.files for row in file.listed]
    for name, rows, columns in (
        ("counts", counts, ["field", "variant", "with_field", "with_text", "with_noun"]),
        ("histograms", histograms, ["field", "variant", "depth", "images"]),
        ("groups", groups, ["field", "variant", "group", *(f"depth_{depth}" for depth in range(DEPTHS))]),
        ("malformed", malformed, ["file", "line", "problem"]),
    ):
        write_csv(folder / f"{name}.csv", pd.DataFrame(rows, columns=columns))
    files = [{key: value for key, value in vars(file).items() if key != "listed"} for file in tally.files]
    days = tally.days()
    origin = Origin(
        settings.source, *settings.origin(), tally.records, settings.keep_one_in, files, days.total(), _span(days)
    )
    origin.write(folder)


def _span(days: Counter[date]) -> list[str]:
    """The 5% and 95% points. The first and the last date mean nothing, since some clocks are centuries off."""
    if not days:
        return []
    ordered = sorted(days)
    reached = np.cumsum([days[day] for day in ordered])
    return [str(ordered[index]) for index in np.searchsorted(reached, np.array([0.05, 0.95]) * reached[-1])]
