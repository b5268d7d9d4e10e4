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
SCHEMES = ("http://", "https://")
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
    faults = Counter[str]()
    with requests.Session() as session:
        fetcher = _Fetcher(session, folder, speed)
        for url in progress(wanted, "Fetching images", total=len(urls), initial=len(have)):
            if reason := fetcher.why_not_to_ask(url):
                faults[reason] += 1
            elif fault := fetcher.fetch(url):
                faults[fault] += 1
                failed.add(fingerprint(url))
    if failed:
        write_text(folder / _FAILED, "\n".join(sorted(failed)))
    return faults


class _Fetcher:
    """Keeps the number of requests and their bytes within the limits, and leaves alone the servers that refuse."""

    def __init__(self, session: requests.Session, folder: Path, speed: float):
        session.headers["User-Agent"] = USER_AGENT
        self.session, self.folder, self.speed, self.next_start = session, folder, speed, 0.0
        files = (path.stat() for path in folder.glob("[!.]*"))
        self.bytes_today = sum(file.st_size for file in files if file.st_mtime > time.time() - _DAY)
        self.stopped, self.failures = dict[str, str](), Counter[str]()  # by server: why, and how many in a row

    def why_not_to_ask(self, url: str) -> str:
        if not url.lower().startswith(SCHEMES):
            return f"addresses with {url.partition(':')[0]}:// need their storage's own program"
        if self.bytes_today >= self.speed * BYTES_PER_DAY:
            return f"{self.speed * BYTES_PER_DAY / 1e9:g} GB have been fetched within a day; run this again tomorrow"
        try:
            return self.stopped.get(urlsplit(url).netloc, "")
        except ValueError:
            return "the address is malformed"

    def fetch(self, url: str) -> str:
        """Downloads an image, and says what went wrong, if anything."""
        server, content = urlsplit(url).netloc, io.BytesIO()
        try:
            with self._patient_request(url, server) as reply:
                is_shut_out = reply.status_code in (*_FORBIDDEN, *_BUSY)
                fault = self._save(reply, content, url) if reply.ok else f"the server answered {reply.status_code}"
        except requests.RequestException as error:
            is_shut_out = isinstance(error, requests.ConnectionError | requests.Timeout)
            fault = "the server could not be reached" if is_shut_out else "the download failed"
        self.bytes_today += content.tell()
        self.next_start += max(0, content.tell() / BYTES_PER_SECOND - 1 / REQUESTS_PER_SECOND) / self.speed
        self.failures[server] = self.failures[server] + 1 if is_shut_out else 0
        fault = self.stopped.get(server, fault)
        if self.failures[server] >= _FAILURES_IN_A_ROW:
            self.stopped.setdefault(server, f"fetching stopped after {fault} {_FAILURES_IN_A_ROW} times in a row")
        return fault

    def _patient_request(self, url: str, server: str) -> requests.Response:
        """Waits for as long as a busy server asks, and tries again. One that wants fewer requests is stopped."""
        for attempt in range(1, _ATTEMPTS + 1):
            time.sleep(max(0, self.next_start - time.monotonic()))
            self.next_start = time.monotonic() + 1 / (self.speed * REQUESTS_PER_SECOND)
            reply = self.session.get(url, stream=True, timeout=_TIMEOUT)
            if (status := reply.status_code) not in _BUSY:
                break
            reply.close()
            wait, is_refusal = _FIRST_WAIT * 2.0 ** (attempt - 1), status == _TOO_MANY_REQUESTS
            with suppress(InvalidHeader, KeyError):
                wait, is_refusal = Retry().parse_retry_after(reply.headers["Retry-After"]), True
            if is_refusal and (attempt == _ATTEMPTS or wait > _LONGEST_WAIT):
                when = f"in {wait / 60:,.0f} minutes or later" if wait > _LONGEST_WAIT else "later"
                self.stopped[server] = f"the server answered {status} and wants fewer requests; run this again {when}"
                break
            if attempt < _ATTEMPTS:
                log.info("The server is busy (%d). Waiting %.0f s.", status, wait)
                time.sleep(wait)
        return reply

    def _save(self, reply: requests.Response, content: io.BytesIO, url: str) -> str:
        """Reads the reply into `content` and saves it, or says why not."""
        for chunk in reply.iter_content(2**16):
            content.write(chunk)
            if content.tell() > _LARGEST:
                return f"the file is larger than {_LARGEST >> 20} MB"
        try:
            with Image.open(io.BytesIO(content.getvalue())) as image:
                suffix = {"JPEG": "jpg", "MPO": "jpg"}.get(str(image.format), str(image.format).lower())
        except (OSError, Image.DecompressionBombError):
            return "the address gives no image, but perhaps a page to log in"
        with atomic(self.folder / f"{fingerprint(url)}.{suffix}") as partial:
            partial.write_bytes(content.getvalue())
        return ""
