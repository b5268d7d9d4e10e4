"""Downloads the images that an export has only as web addresses, slowly enough not to be blocked.

No message holds an address, which may be a personal link.
"""

import io
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import requests
from PIL import Image
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from everylabel.common.files import atomic, fingerprint, write_text
from everylabel.common.messages import log, progress
from everylabel.common.resources import USER_AGENT

FETCHED = "images/fetched"
# iNaturalist may block for good above 5 GB an hour or 24 GB a day. These limits stay below both.
REQUESTS_PER_SECOND = 2
BYTES_PER_SECOND = 10**6  # 3.6 GB an hour
BYTES_PER_DAY = 20 * 10**9
_DAY = 24 * 3600  # seconds
_ATTEMPTS = 3  # per image, while the server asks for patience
_FIRST_WAIT = 2  # seconds, where the server names no time; it doubles
_LONGEST_WAIT = 120  # seconds
_FAILURES_IN_A_ROW = 5  # after which a server is asked no more
_TIMEOUT = 30  # seconds of silence
_LARGEST = 2**27  # bytes
_FAILED = ".failed"  # lists the images that earlier runs could not get
_TOO_MANY_REQUESTS, _BUSY, _FORBIDDEN = 429, (429, 500, 502, 503, 504), (401, 403)
_UNREACHABLE = "the server could not be reached"


class _StopAsking(Exception):
    """A server must be left alone for now. The message says why."""


class _Pace:
    """Spaces out requests, so that neither their number nor their bytes pass the limits."""

    def __init__(self, speed: float, bytes_today: int):
        self.speed, self.bytes_left, self.next_start = speed, speed * BYTES_PER_DAY - bytes_today, 0.0

    def start_request(self) -> None:
        time.sleep(max(0, self.next_start - time.monotonic()))
        self.next_start = time.monotonic() + 1 / (self.speed * REQUESTS_PER_SECOND)

    def count(self, size: int) -> None:
        self.bytes_left -= size
        self.next_start += max(0, size / BYTES_PER_SECOND - 1 / REQUESTS_PER_SECOND) / self.speed


def already_fetched(urls: Iterable[str], out: Path) -> dict[str, str]:
    """The name in `out` of each address's file, where it is there."""
    files = {path.stem: f"{FETCHED}/{path.name}" for path in (out / FETCHED).glob("[!.]*")}
    return {url: files[stem] for url in urls if files and (stem := fingerprint(url)) in files}


def fetch(urls: Iterable[str], out: Path, speed: float = 1) -> Counter[str]:
    """Downloads the images that are not there yet, each whole or not at all, and counts the others by their cause.

    `speed` multiplies the limits.
    """
    folder, urls = out / FETCHED, list(dict.fromkeys(urls))
    have = already_fetched(urls, out)
    failed = set((folder / _FAILED).read_text().split()) if (folder / _FAILED).exists() else set()
    # Those that failed before go last, or a few private images would stop every run at the same place.
    wanted = sorted((url for url in urls if url not in have), key=lambda url: fingerprint(url) in failed)
    pace, faults = _Pace(speed, _bytes_of_the_last_day(folder)), Counter[str]()
    stopped, in_a_row = dict[str, str](), Counter[str]()  # by server
    with requests.Session() as session:
        session.headers["User-Agent"] = USER_AGENT
        for url in progress(wanted, "Fetching images", total=len(urls), initial=len(have)):
            if fault := _why_not_to_ask(url, stopped, pace):
                faults[fault] += 1
                continue
            server = urlsplit(url).netloc
            try:
                fault = _download(session, url, folder, pace)
            except _StopAsking as refusal:
                fault = stopped[server] = str(refusal)
            is_shut_out = fault in (_UNREACHABLE, *map(_answered, (*_FORBIDDEN, *_BUSY)))
            in_a_row[server] = in_a_row[server] + 1 if is_shut_out else 0
            if in_a_row[server] >= _FAILURES_IN_A_ROW:
                stopped[server] = f"fetching stopped after {fault} {_FAILURES_IN_A_ROW} times in a row"
            if fault:
                faults[fault] += 1
                failed.add(fingerprint(url))
    if failed:
        write_text(folder / _FAILED, "\n".join(sorted(failed)))
    return faults


def _bytes_of_the_last_day(folder: Path) -> int:
    files = (path.stat() for path in folder.glob("[!.]*"))
    return sum(file.st_size for file in files if file.st_mtime > time.time() - _DAY)


def _why_not_to_ask(url: str, stopped: dict[str, str], pace: _Pace) -> str:
    if not url.lower().startswith(("http://", "https://")):
        return f"addresses with {url.partition(':')[0]}:// need their storage's own program"
    if pace.bytes_left <= 0:
        return f"{pace.speed * BYTES_PER_DAY / 1e9:g} GB have been fetched within a day; run this again tomorrow"
    try:
        return stopped.get(urlsplit(url).netloc, "")
    except ValueError:
        return "the address is malformed"


def _answered(status: int) -> str:
    return f"the server answered {status}"


def _download(session: requests.Session, url: str, folder: Path, pace: _Pace) -> str:
    """What went wrong, if anything."""
    content = io.BytesIO()
    try:
        with _patient_request(session, url, pace) as reply:
            if not reply.ok:
                return _answered(reply.status_code)
            for chunk in reply.iter_content(2**16):
                content.write(chunk)
                if content.tell() > _LARGEST:
                    return f"the file is larger than {_LARGEST >> 20} MB"
    except requests.RequestException as error:
        return _UNREACHABLE if isinstance(error, requests.ConnectionError | requests.Timeout) else "the download failed"
    finally:
        pace.count(content.tell())
    try:
        with Image.open(content) as image:
            suffix = {"JPEG": "jpg", "MPO": "jpg"}.get(str(image.format), str(image.format).lower())
    except (OSError, Image.DecompressionBombError):
        return "the address gives no image, but perhaps a page to log in"
    with atomic(folder / f"{fingerprint(url)}.{suffix}") as partial:
        partial.write_bytes(content.getvalue())
    return ""


def _patient_request(session: requests.Session, url: str, pace: _Pace) -> requests.Response:
    """Waits for as long as a busy server asks, and tries again."""
    for attempt in range(1, _ATTEMPTS + 1):
        pace.start_request()
        reply = session.get(url, stream=True, timeout=_TIMEOUT)
        if reply.status_code not in _BUSY:
            return reply
        reply.close()
        wait, is_refusal = _FIRST_WAIT * 2.0 ** (attempt - 1), reply.status_code == _TOO_MANY_REQUESTS
        with suppress(InvalidHeader, KeyError):
            wait, is_refusal = Retry().parse_retry_after(reply.headers["Retry-After"]), True
        if is_refusal and (attempt == _ATTEMPTS or wait > _LONGEST_WAIT):
            when = f"in {wait / 60:,.0f} minutes or later" if wait > _LONGEST_WAIT else "later"
            raise _StopAsking(f"{_answered(reply.status_code)} and wants fewer requests; run this again {when}")
        if attempt < _ATTEMPTS:
            log.info("The server is busy (%d). Waiting %.0f s.", reply.status_code, wait)
            time.sleep(wait)
    return reply
