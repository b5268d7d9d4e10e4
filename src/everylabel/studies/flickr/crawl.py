"""Collects photos evenly over a period, in a way that can be killed at any moment and go on.

The period is cut into slices of about a page each. Every slice gives its first page before any gives its second, so
sparse slices are made up for by all the others. `total` and `pages` are not trusted: a slice ends with the first page
that brings nothing new to it, and if it came near the cap on results, its two halves take its place.
"""

import gzip
import json
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime, timedelta
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import Any

from everylabel.common.files import atomic, require_version
from everylabel.common.messages import InputError, log, progress
from everylabel.studies.flickr.client import Client
from everylabel.studies.flickr.photos import Record, from_json
from everylabel.studies.flickr.settings import Api

FORMAT_VERSION = 1
_MOST_PER_PAGE = 500
_NEAR_THE_CAP = 3000  # of 4,000 results; pages may come short
_FEWEST_SLICES = 52
_HOUR = 3600
_GOLDEN_RATIO = 0.6180339887  # its multiples visit the slices so that a round is spread evenly wherever it stops
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS slices (
    id INTEGER PRIMARY KEY, first INTEGER, last INTEGER, page INTEGER DEFAULT 1, turn REAL, is_open INTEGER DEFAULT 1
);
CREATE INDEX IF NOT EXISTS queue ON slices (is_open, turn);
CREATE TABLE IF NOT EXISTS seen (slice INTEGER, photo TEXT, PRIMARY KEY (slice, photo)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS photos (id TEXT PRIMARY KEY, record TEXT);
CREATE TABLE IF NOT EXISTS requests (time REAL);
CREATE INDEX IF NOT EXISTS recent ON requests (time);
PRAGMA user_version = {FORMAT_VERSION};
"""


def crawl(
    api: Api, key: str, out: Path, *, now: Callable[[], float] = time.time, sleep: Callable[[float], None] = time.sleep
) -> int:
    """Writes the photos to `out` as compressed JSON lines, and returns their number. The state lies beside it."""
    state = out.with_name("state.sqlite")
    state.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(state, timeout=0)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            require_version(state, database.execute("PRAGMA user_version").fetchone()[0], FORMAT_VERSION)
            database.executescript(_SCHEMA)
            count = _Crawl(api, key, database, now, sleep).run()
            with atomic(out) as partial, gzip.open(partial, "wt", compresslevel=3, encoding="utf-8") as stream:
                stream.writelines(f"{record}\n" for (record,) in database.execute("SELECT record FROM photos"))
    except sqlite3.DatabaseError as error:
        raise InputError(f"{state}: {error}. Wait if another crawl is using it; if it is damaged, delete it.") from None
    return count


class _Crawl:
    def __init__(
        self, api: Api, key: str, database: sqlite3.Connection, now: Callable[[], float], sleep: Callable[[float], None]
    ):
        self.api, self.database, self.now, self.sleep = api, database, now, sleep
        self.client = Client(api.url, key, self._take_turn, sleep)
        self.start = datetime.combine(api.first_day, datetime.min.time())  # slices count seconds from here
        self.seconds = ((api.last_day - api.first_day).days + 1) * 24 * _HOUR
        self.slices = min(max(ceil(api.records / _MOST_PER_PAGE), _FEWEST_SLICES), self.seconds)
        self.per_page = min(ceil(api.records / self.slices), _MOST_PER_PAGE)
        self.count: int = self._value("SELECT count(*) FROM photos")

    def run(self) -> int:
        if self._value("SELECT count(*) FROM slices"):
            log.info("Going on from %s photos.", f"{self.count:,}")
        else:
            bounds = pairwise(self.seconds * index // self.slices for index in range(self.slices + 1))
            with self.database:
                for index, (first, end) in enumerate(bounds):
                    self._open_slice(first, end - 1, index * _GOLDEN_RATIO % 1)
        queue = "SELECT id, first, last, page, turn FROM slices WHERE is_open = 1 ORDER BY turn LIMIT 1"
        with progress(None, "Flickr", total=self.api.records, initial=self.count, unit=" photos") as bar:
            while self.count < self.api.records and (waiting := self.database.execute(queue).fetchone()):
                bar.update(self._read_page(*waiting))
        if not self.count:
            self.database.executescript("DELETE FROM slices; DELETE FROM seen;")  # so that the next run asks again
            raise InputError(f"Flickr has no photos from {self.api.first_day} to {self.api.last_day}. Check the days.")
        if self.count < self.api.records:
            log.warning("The period holds only %s of the %s photos.", f"{self.count:,}", f"{self.api.records:,}")
        return self.count

    def _read_page(self, number: int, first: int, last: int, page: int, turn: float) -> int:
        """Returns how many photos it added."""
        begins, ends = (self.start + timedelta(seconds=seconds) for seconds in (first, last))
        photos = _usable(self.client.search(begins, ends, page, self.per_page), begins, ends)
        before = self.count
        with self.database:  # the page and the step past it are stored together or not at all
            seen = [(number, photo) for photo in photos]
            if self.database.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?)", seen).rowcount > 0:
                self._store(photos)
                self.database.execute("UPDATE slices SET page = page + 1, turn = turn + 1 WHERE id = ?", [number])
            else:
                self.database.execute("UPDATE slices SET is_open = 0 WHERE id = ?", [number])
                given = self.database.execute("DELETE FROM seen WHERE slice = ?", [number]).rowcount
                if given >= _NEAR_THE_CAP and first < last:
                    self._open_slice(first, (first + last) // 2, turn + 1)
                    self._open_slice((first + last) // 2 + 1, last, turn + 1)
        return self.count - before

    def _store(self, photos: dict[str, Record]) -> None:
        days = str(self.api.first_day), str(self.api.last_day)
        for photo, record in photos.items():
            if self.count < self.api.records and (not record.taken or days[0] <= record.taken[:10] <= days[1]):
                row = photo, json.dumps({"id": photo, **record._asdict()})
                self.count += self.database.execute("INSERT OR IGNORE INTO photos VALUES (?, ?)", row).rowcount

    def _open_slice(self, first: int, last: int, turn: float) -> None:
        self.database.execute("INSERT INTO slices (first, last, turn) VALUES (?, ?, ?)", (first, last, turn))

    def _take_turn(self) -> None:
        """Waits until one more request keeps the hourly limit. Those from before a restart count too."""
        query = "SELECT max(time) FROM (SELECT time FROM requests ORDER BY time DESC LIMIT 1 OFFSET ?)"
        oldest = self._value(query, self.api.requests_per_hour - 1)
        if oldest is not None and (wait := min(oldest - self.now(), 0) + _HOUR) > 0:
            if wait > 30:
                log.info("Waiting %d s for the hourly limit.", wait)
            self.sleep(wait)
        with self.database:
            self.database.execute("INSERT INTO requests VALUES (?)", [self.now()])

    def _value(self, query: str, *values: Any) -> Any:
        return self.database.execute(query, values).fetchone()[0]


def _usable(photos: list[Any], begins: datetime, ends: datetime) -> dict[str, Record]:
    """The photos within a day of the slice, by id. With all, a search that ignores dates would never end."""
    earliest, latest = str(begins - timedelta(days=1)), str(ends + timedelta(days=1))
    usable = {}
    for position, photo in enumerate(photos, start=1):
        record = from_json(photo, position)
        if not (isinstance(record, Record) and photo.get("id")):
            log.warning("Photo %d of a page from %s is malformed, and was left out.", position, begins)
        elif not record.taken or earliest <= record.taken <= latest:
            usable[str(photo["id"])] = record
    return usable
