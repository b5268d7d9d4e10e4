"""Counts depths over files of text, in memory that does not grow with their size, and writes the counts."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from everylabel.common.files import write_versioned
from everylabel.common.messages import InputError, and_more, log, progress
from everylabel.common.spreadsheet import write_csv
from everylabel.studies.flickr.depth import DEPTHS, FITTED_VARIANTS, VARIANTS, DepthFinder, plain_text, unpack
from everylabel.studies.flickr.readers import Malformed, Record, Row, read_rows
from everylabel.studies.flickr.results import FORMAT_VERSION, Origin
from everylabel.studies.flickr.settings import FIELDS, FlickrSettings, TextFile

# An album's photos share a caption, up to its numbering. Such texts share a group, and the bootstrap draws groups.
GROUPS = 200
MOST_LISTED = 1000  # malformed rows of one file; if as many come before any record, it is not in its format
_NOT_LETTERS = (string.digits + string.punctuation + string.whitespace).encode()
_DAY = re.compile(r"(\d{4})[-/.:](\d\d?)[-/.:](\d\d?)")


class Tally:
    def __init__(self, finder: DepthFinder, keep_one_in: int = 1):
        self.files: list[dict[str, Any]] = []  # as in `Origin`
        self.malformed: list[tuple[str, int, str]] = []  # file, line and problem
        self.records = 0  # that were analysed
        self.with_field = [0] * len(FIELDS)
        self.with_text = [0] * len(FIELDS)
        self.images = np.zeros((len(FIELDS), len(VARIANTS), GROUPS, DEPTHS), np.int64)
        self.days: Counter[date] = Counter()
        self._finder, self._keep_one_in = finder, keep_one_in

    def add_file(self, name: str, rows: Iterable[Row]) -> None:
        records = videos = malformed = 0
        listed = []
        for row in rows:
            if isinstance(row, Record):
                if records % self._keep_one_in == 0:
                    self._add(row)
                records += 1
            elif isinstance(row, Malformed):
                malformed += 1
                if malformed <= MOST_LISTED:
                    listed.append(row)
                elif not records:
                    break
            else:
                videos += 1
        if not records:
            line, problem = listed[0] if listed else (1, "no photos")
            raise InputError(f"{name}, line {line}: {problem}. No row was usable; check the file and its `format`.")
        log.info("%s: %s records.", name, f"{records:,}")
        if listed:
            others = and_more(malformed, "malformed row")
            log.warning("%s, line %d: %s, so it was left out.%s", name, *listed[0], others)
        self.files.append({"name": name, "records": records, "videos": videos, "malformed": malformed})
        self.malformed += [(name, *row) for row in listed]

    def _add(self, record: Record) -> None:
        self.records += 1
        # Only dates that start with the year count: 01/02/2019 could be either of two days.
        if record.taken and (parts := _DAY.match(record.taken.lstrip())):
            with suppress(ValueError):  # such as 0000-00-00
                self.days[date(*map(int, parts.groups()))] += 1
        for position, given in enumerate(record[:3]):
            if given is not None:
                self.with_field[position] += 1
            if given and (text := plain_text(given)):
                self.with_text[position] += 1
                if packed := self._finder.packed_depths(text):
                    group = crc32(text.encode("ascii", "ignore").translate(None, _NOT_LETTERS)) % GROUPS
                    self.images[position, :, group] += _as_histograms(packed)

    def write(self, settings: FlickrSettings, folder: Path) -> None:
        counts, histograms, groups = [], [], []
        for position, field in enumerate(FIELDS):
            for variant, images in zip(VARIANTS, self.images[position], strict=True):
                counts.append((field, variant, self.with_field[position], self.with_text[position], images.sum()))
                histograms += [(field, variant, depth, total) for depth, total in enumerate(images.sum(axis=0))]
                if variant in FITTED_VARIANTS:
                    groups += [(field, variant, group, *own) for group, own in enumerate(images) if own.any()]
        for name, rows, columns in (
            ("counts", counts, ["field", "variant", "with_field", "with_text", "with_noun"]),
            ("histograms", histograms, ["field", "variant", "depth", "images"]),
            ("groups", groups, ["field", "variant", "group", *(f"depth_{depth}" for depth in range(DEPTHS))]),
            ("malformed", self.malformed, ["file", "line", "problem"]),
        ):
            write_csv(folder / f"{name}.csv", pd.DataFrame(rows, columns=columns))
        title, credit, data = settings.origin()
        dated, days = self.days.total(), _span(self.days)
        origin = Origin(settings.source, title, credit, data, self.records, self._keep_one_in, self.files, dated, days)
        write_versioned(folder / "source.json", FORMAT_VERSION, vars(origin))


def count_depths(files: Sequence[TextFile], keep_one_in: int = 1) -> Tally:
    for file in files:  # a wrong header in the last file should not wait for the first to be analysed
        next(read_rows(Path(file.path), file.format, file.encoding), None)
    tally = Tally(DepthFinder(), keep_one_in)
    for file in files:
        path = Path(file.path)
        tally.add_file(path.name, progress(read_rows(path, file.format, file.encoding), path.name, unit=" rows"))
    return tally


@lru_cache(maxsize=10_000)
def _as_histograms(packed: int) -> np.ndarray:
    """One text's count by variant and depth. A variant in which it has no noun gets none."""
    return np.equal.outer(unpack(packed), range(DEPTHS)).astype(np.int64)


def _span(days: Counter[date]) -> list[str]:
    """The 5% and 95% points. The first and the last date mean nothing, since some clocks are centuries off."""
    if not days:
        return []
    ordered = sorted(days)
    reached = np.cumsum([days[day] for day in ordered])
    return [str(ordered[index]) for index in np.searchsorted(reached, np.array([0.05, 0.95]) * reached[-1])]
