"""Verified downloads that go on where they were cut off. No message holds the address: it may be a personal link."""

import time
from pathlib import Path

import requests
import urllib3

from everylabel.common.errors import InputError
from everylabel.common.log import log
from everylabel.common.progress import progress
from everylabel.datasets.archives import verify_checksum

USER_AGENT = "everylabel (dataset download)"  # Zenodo answers 403 to that of requests
_FRUITLESS_ATTEMPTS = 4  # in a row
_FIRST_WAIT = 2  # seconds; it doubles
_TIMEOUT = 60  # seconds of silence


def download(url: str, target: Path, checksum: str | None) -> None:
    """A file that is there already stays, if it has the checksum."""
    if target.exists() and _has_checksum(target, checksum):
        return
    part = target.with_name(f".{target.name}.part")
    part.parent.mkdir(parents=True, exist_ok=True)
    _fetch(url, part, target.name)
    if not _has_checksum(part, checksum):
        part.unlink()
        raise InputError(
            f"The download of {target.name} does not have the checksum {checksum}, and was discarded. Check the link; "
            "if the publisher has changed the file, give its new `checksum` in the study."
        )
    part.replace(target)


def _has_checksum(path: Path, checksum: str | None) -> bool:
    try:
        if checksum:
            verify_checksum(path, checksum)
    except InputError:
        return False
    return True


def _fetch(url: str, part: Path, name: str) -> None:
    """Goes on for as long as attempts get further than any before."""
    session = requests.Session()
    session.headers["User-Agent"] = USER_AGENT
    retries = urllib3.Retry(connect=1, read=0, status=3, backoff_factor=1, status_forcelist=[429, 500, 502, 503, 504])
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retries))
    furthest, fruitless = _size(part), 0
    while fruitless < _FRUITLESS_ATTEMPTS:
        if furthest and fruitless:  # it has worked before, so the fault may pass
            time.sleep(_FIRST_WAIT * 2 ** (fruitless - 1))
        try:
            return _append_rest(session, url, part, name)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            cause = type(error).__name__
        fruitless = 0 if _size(part) > furthest else fruitless + 1
        furthest = max(furthest, _size(part))
        log.info("The download of %s stopped after %s bytes (%s).", name, f"{_size(part):,}", cause)
    raise InputError(
        f"The download of {name} was cut off or could not start ({cause}). Run again to go on with it, or put the "
        "file into the data folder yourself."
    )


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def _append_rest(session: requests.Session, url: str, part: Path, name: str) -> None:
    have = _size(part)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with session.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as reply:
        if have and reply.status_code == requests.codes.range_not_satisfiable:
            return  # it was whole
        if not reply.ok:
            raise InputError(
                f"The server answered {reply.status_code} for {name}. Check the link, or put the file into the data "
                "folder yourself."
            )
        have = have if reply.status_code == requests.codes.partial_content else 0
        total = have + int(reply.headers.get("Content-Length", 0))
        bar = progress(None, name, total=total or None, initial=have, unit="B", unit_scale=True)
        with bar, part.open("ab" if have else "wb") as stream:
            while chunk := reply.raw.read1(2**20, decode_content=True):  # unlike iter_content, loses nothing at a cut
                bar.update(stream.write(chunk))
