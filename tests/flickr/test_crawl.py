import gzip
import json
import logging
import sqlite3
import traceback
from collections import Counter
from datetime import timedelta

import pytest

from everylabel.common.messages import InputError
from everylabel.studies.flickr.crawl import ATTEMPTS, crawl
from everylabel.studies.flickr.readers import read_rows

YEAR = timedelta(days=365)


class Clock:
    """Time passes only in waits, which take none."""

    def __init__(self):
        self.now, self.waits = 0.0, []

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.waits.append(seconds)
        self.now += seconds


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def run(flickr, clock, tmp_path):
    def run(key=flickr.key, folder="crawl", **settings):
        out = tmp_path / folder / "crawl.jsonl.gz"
        crawl(flickr.api(**settings), key, out, clock)
        return [json.loads(line) for line in gzip.decompress(out.read_bytes()).splitlines()]

    return run


def failure(code, message=""):
    return 200, {"stat": "fail", "code": code, "message": message}


def test_photos_are_spread_over_the_year_however_busy_january_was(flickr, run):
    flickr.add_photos(20_000, "2019-01-01", timedelta(days=20))
    flickr.add_photos(6000, "2018-07-01", 2 * YEAR)
    photos = run(records=1000)
    months = Counter(photo["taken"][:7] for photo in photos)
    assert len({photo["id"] for photo in photos}) == len(photos) == 1000
    assert sorted(months) == [f"2019-{month:02}" for month in range(1, 13)]
    assert max(months.values()) <= 100 and min(months.values()) >= 60
    assert flickr.requests[0].items() >= {"extras": "description,tags,date_taken", "media": "photos"}.items()


def test_photos_that_were_uploaded_late_are_not_favoured(flickr, run):
    flickr.add_photos(20_000, "2019-01-01", YEAR)
    assert sum(int(photo["id"]) % 10 == 1 for photo in run(records=1000)) == pytest.approx(100, abs=15)


@pytest.mark.parametrize("most_per_page", [500, 250])
def test_a_slice_beyond_the_cap_is_split_until_every_photo_is_reached(flickr, run, most_per_page):
    flickr.most_per_page = most_per_page
    flickr.add_photos(4600, "2019-06-01", timedelta(days=2))
    assert sorted(int(photo["id"]) for photo in run(records=26_000)) == list(range(1, 4601))


def test_more_photos_in_one_second_than_the_cap_do_not_trap_the_crawl(flickr, run):
    flickr.add_photos(4100, "2019-01-01", timedelta(0))  # cameras whose clock was never set
    assert len(run(records=26_000, last_day="2019-01-01")) == 4000


def test_passing_faults_are_waited_out_and_lose_nothing(flickr, run, clock, caplog):
    flickr.add_photos(104, "2019-01-01", YEAR)
    clean = run(records=104, folder="clean")
    flickr.requests.clear()
    cut_off = (200, b'{"photos": {"pho', ("Content-Length", 999))
    flickr.faults = {2: failure(105), 3: (503, b""), 4: lambda: None, 5: (200, b"<html>"), 6: cut_off}
    flickr.faults |= {9: (429, b"", ("Retry-After", 77)), 20: failure(0), 30: failure("10"), 40: failure(201)}
    assert run(records=104) == clean
    assert clock.waits == [1, 2, 4, 8, 16, 77, 1, 1, 1]
    assert "ConnectionError" in caplog.text and flickr.key not in caplog.text


def test_a_bad_key_fails_at_once_and_is_not_repeated_in_the_message(flickr, run, clock):
    with pytest.raises(InputError, match=r"refused the API key.*FLICKR_API_KEY") as caught:
        run(key="wr0ngkey")
    assert (len(flickr.requests), clock.waits) == (1, [])
    assert "wr0ngkey" not in str(caught.value)


@pytest.mark.parametrize(
    ("fault", "requests"),
    [(failure(3, "Bad: 5ecre7c0ffee5ecre7c0ffee"), 1), ((302, b"", ("Location", "/moved")), 1), (lambda: None, 4)],
)
def test_no_failure_shows_the_key(flickr, run, caplog, fault, requests):
    caplog.set_level(logging.INFO)
    flickr.faults = dict.fromkeys(range(20), fault)
    with pytest.raises(InputError) as caught:
        run()
    assert len(flickr.requests) == requests
    assert flickr.key not in caplog.text + "".join(traceback.format_exception(caught.value))


def test_a_crawl_that_gave_up_goes_on_without_asking_for_a_page_again(flickr, run, tmp_path):
    flickr.add_photos(520, "2019-01-01", YEAR)
    whole = run(records=520, folder="whole")
    needed = len(flickr.requests)
    flickr.faults = dict.fromkeys(range(needed + 21, needed + 21 + ATTEMPTS), (500, b""))
    with pytest.raises(InputError, match="goes on where it stopped"):
        run(records=520)
    assert not (tmp_path / "crawl" / "crawl.jsonl.gz").exists()
    assert run(records=520) == whole
    assert run(records=520, key="") == whole  # a finished crawl needs neither key nor request
    assert len(flickr.requests) == 2 * needed + ATTEMPTS
    assert flickr.key.encode() not in (tmp_path / "crawl" / "state.sqlite").read_bytes()


def test_no_hour_holds_more_requests_than_the_limit_even_across_a_restart(flickr, run, clock):
    flickr.add_photos(52, "2019-01-01", YEAR)
    times, reply = [], flickr.reply

    def slow_reply(query):
        times.append(clock.now)
        clock.now += 7
        return failure(3)[1] if len(times) == 15 else reply(query)

    flickr.reply = slow_reply
    with pytest.raises(InputError):
        run(records=52, requests_per_hour=20)
    run(records=52, requests_per_hour=20)
    assert {later - earlier for earlier, later in zip(times, times[20:], strict=False)} == {3600}


def test_a_second_crawl_does_not_share_the_state(run, tmp_path):
    (tmp_path / "crawl").mkdir()
    other = sqlite3.connect(tmp_path / "crawl" / "state.sqlite")
    other.execute("BEGIN EXCLUSIVE")
    with pytest.raises(InputError, match="another crawl"):
        run()
    other.close()


def test_a_period_without_photos_is_an_error_and_is_asked_for_again(flickr, run):
    with pytest.raises(InputError, match="no photos from 2019-01-01"):
        run(records=5)
    flickr.add_photos(5, "2019-01-01", YEAR)
    assert len(run(records=5)) == 5


def test_the_client_reads_a_real_reply(flickr, run, real_data, tmp_path):
    saved = real_data("flickr/photos-search-reply.json")
    flickr.fixed_reply = json.loads(saved.read_bytes())
    photos = {photo["id"]: photo for photo in run(records=1000, first_day="1990-01-01", last_day="2025-12-31")}
    assert len(photos) == 30
    for real in flickr.fixed_reply["photos"]["photo"]:
        own = photos[real["id"]]
        assert (own["title"], own["description"]) == (real["title"], real["description"]["_content"])
        assert own["tags"].splitlines() == real["tags"].split()
    assert sorted(read_rows(tmp_path / "crawl" / "crawl.jsonl.gz")) == sorted(read_rows(saved))
