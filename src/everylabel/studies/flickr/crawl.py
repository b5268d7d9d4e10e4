"""Collects photos evenly over a period, in a way that can be killed at any moment and go on.

The period is cut into slices of about a page each. Every slice gives its first page before any gives its second, so
sparse slices are made up for by all the others. `total` and `pages` are not trusted: a slice ends with the first page
that brings nothing new to it, and if it came near the cap on results, its two halves take its place.

No message holds the key, or an address with it.
"""

import gzip
import json
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import Any

import requests

from everylabel.common.files import atomic, require_version
from everylabel.common.messages import InputError, log, progress
from everylabel.studies.flickr.readers import Record, from_json
from everylabel.studies.flickr.settings import KEY_VARIABLE, Api

FORMAT_VERSION = 1
_MOST_PER_PAGE = 500
_NEAR_THE_CAP = 3000  # of 4,000 results; pages may come short
_FEWEST_SLICES = 52
_HOUR = 3600
_GOLDEN_RATIO = 0.6180339887  # its multiples visit the slices so that a round is spread evenly wherever it stops
ATTEMPTS = 10  # with waits of 1, 2, 4, ... seconds: over eight minutes in all
_ATTEMPTS_UNANSWERED = 4  # where the server has never answered, the fault is hardly a passing one
_TIMEOUT = 60  # seconds of silence
_BAD_KEY = "100"
_PASSING_CODES = {"0", "10", "105", "201"}
_QUERY = {
    "method": "flickr.photos.search",
    "format": "json",
    "nojsoncallback": "1",
    "extras": "description,tags,date_taken",
    "media": "photos",
    "sort": "date-taken-asc",  # the default, newest upload first, favours photos that were uploaded years later
}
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


def crawl(api: Api, key: str, out: Path, clock: Any = time) -> int:
    """Writes the photos to `out` as compressed JSON lines, and returns their number. The state lies beside it.

    `clock` has the functions `time` and `sleep`.
    """
    state = out.with_name("state.sqlite")
    state.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(state, timeout=0)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            require_version(state, database.execute("PRAGMA user_version").fetchone()[0], FORMAT_VERSION)
            database.executescript(_SCHEMA)
            count = _Crawl(api, database, _Client(api, key, database, clock)).run()
            with atomic(out) as partial, gzip.open(partial, "wt", compresslevel=3, encoding="utf-8") as stream:
                stream.writelines(f"{record}\n" for (record,) in database.execute("SELECT record FROM photos"))
    except sqlite3.DatabaseError as error:
        raise InputError(f"{state}: {error}. Wait if another crawl is using it; if it is damaged, delete it.") from None
    return count


class _Crawl:
    def __init__(self, api: Api, database: sqlite3.Connection, client: "_Client"):
        self.api, self.database, self.client = api, database, client
        self.start = datetime.combine(api.first_day, datetime.min.time())  # slices count seconds from here
        self.seconds = ((api.last_day - api.first_day).days + 1) * 24 * _HOUR
        self.slices = min(max(ceil(api.records / _MOST_PER_PAGE), _FEWEST_SLICES), self.seconds)
        self.per_page = min(ceil(api.records / self.slices), _MOST_PER_PAGE)
        self.count: int = database.execute("SELECT count(*) FROM photos").fetchone()[0]

    def run(self) -> int:
        if self.database.execute("SELECT 1 FROM slices").fetchone():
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


class _PassingFault(Exception):
    def __init__(self, cause: str, wait: float = 0):
        super().__init__(cause)
        self.wait = wait


class _Client:
    """Retries are made here and not by urllib3: faults also come as HTTP 200, and each try counts for the limit."""

    def __init__(self, api: Api, key: str, database: sqlite3.Connection, clock: Any):
        self._api, self._key, self._database, self._clock = api, key.strip(), database, clock
        self._session = requests.Session()
        self._was_answered = False

    def search(self, first: datetime, last: datetime, page: int, per_page: int) -> list[Any]:
        """One page of the photos taken from `first` to `last`, both included."""
        if not self._key:
            raise InputError(f"The Flickr API needs a key. Put it in the variable {KEY_VARIABLE}.")
        dates = {"min_taken_date": str(first), "max_taken_date": str(last)}
        query = _QUERY | dates | {"page": str(page), "per_page": str(per_page), "api_key": self._key}
        attempt = 0
        while True:
            attempt += 1
            self._take_turn()
            try:
                return self._ask(query)
            except _PassingFault as fault:
                cause, wait = str(fault), min(max(fault.wait, 2 ** (attempt - 1)), _HOUR)
            if attempt >= (ATTEMPTS if self._was_answered else _ATTEMPTS_UNANSWERED):
                raise InputError(
                    f"The Flickr API failed {attempt} times in a row ({cause}). Check the connection and run again: "
                    "the crawl goes on where it stopped."
                )
            log.warning("The Flickr API failed (%s). Trying again in %d s.", cause, wait)
            self._clock.sleep(wait)

    def _take_turn(self) -> None:
        """Waits until one more request keeps the hourly limit. Those from before a restart count too."""
        query = "SELECT time FROM requests ORDER BY time DESC LIMIT 1 OFFSET ?"
        oldest = self._database.execute(query, [self._api.requests_per_hour - 1]).fetchone()
        if oldest and (wait := min(oldest[0] - self._clock.time(), 0) + _HOUR) > 0:
            if wait > 30:
                log.info("Waiting %d s for the hourly limit.", wait)
            self._clock.sleep(wait)
        with self._database:
            self._database.execute("INSERT INTO requests VALUES (?)", [self._clock.time()])

    def _ask(self, query: dict[str, str]) -> list[Any]:
        try:
            # A redirect could hand the key to another host.
            reply = self._session.get(self._api.url, params=query, timeout=_TIMEOUT, allow_redirects=False)
        except requests.RequestException as error:
            raise _PassingFault(type(error).__name__) from None  # its own text holds the address
        self._was_answered = True
        if reply.status_code == requests.codes.too_many_requests or reply.status_code >= 500:
            wait = reply.headers.get("Retry-After", "")
            raise _PassingFault(f"HTTP {reply.status_code}", float(wait) if wait.isdecimal() else 0)
        if reply.status_code != requests.codes.ok:
            raise InputError(f"The Flickr API answered HTTP {reply.status_code}. Check `flickr.api.url` and the key.")
        try:
            content = reply.json()
        except ValueError:
            raise _PassingFault("a reply that is not JSON") from None
        match content:
            case {"photos": {"photo": list(photos)}}:
                return photos
            case {"stat": "fail", "code": code} if str(code) in _PASSING_CODES:
                raise _PassingFault(f"error {code}")
            case {"stat": "fail", "code": code} if str(code) == _BAD_KEY:
                raise InputError(f"Flickr refused the API key (error {code}). Check the variable {KEY_VARIABLE}.")
            case {"stat": "fail", "code": code}:
                reason = f"error {code}: {content.get('message', '')}".replace(self._key, "<key>")
                raise InputError(f"Flickr refused the search ({reason[:200]}). Check `flickr.api` in the study.")
        raise _PassingFault("a reply without photos")
