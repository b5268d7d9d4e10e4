"""Verified downloads that go on where they were cut off. No message holds the address: it may be a personal link."""

import time
from pathlib import Path

import requests
import urllib3

from everylabel.common.archives import verify_checksum
from everylabel.common.files import write_text
from everylabel.common.messages import InputError, log, progress
from everylabel.common.resources import USER_AGENT

_FRUITLESS_ATTEMPTS = 4  # in a row
_FIRST_WAIT = 2  # seconds; it doubles
_TIMEOUT = 60  # seconds of silence


def download(url: str, target: Path, checksum: str | None) -> None:
    part = target.with_name(f".{target.name}.part")
    part.parent.mkdir(parents=True, exist_ok=True)
    _fetch(url, part, target.name, is_checked=bool(checksum))
    _version_file(part).unlink(missing_ok=True)
    try:
        if checksum:
            verify_checksum(part, checksum)
    except InputError:
        part.unlink()
        raise InputError(
            f"The download of {target.name} does not have the checksum {checksum}, and was discarded. Check the link; "
            "if the publisher has changed the file, give its new `checksum` in the study."
        ) from None
    part.replace(target)


def _fetch(url: str, part: Path, name: str, *, is_checked: bool) -> None:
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
            return _append_rest(session, url, part, name, is_checked=is_checked)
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


def _version_file(part: Path) -> Path:
    """The file that says which version of the server's file the part is the start of."""
    return part.with_name(f"{part.name}.version")


def _version(reply: requests.Response) -> str:
    """What If-Range accepts: an ETag unless it is weak, or else the time of the last change."""
    tag = reply.headers.get("ETag", "")
    return tag if tag and not tag.startswith("W/") else reply.headers.get("Last-Modified", "")


def _append_rest(session: requests.Session, url: str, part: Path, name: str, *, is_checked: bool) -> None:
    """Starts again if the file has changed. Where the server cannot tell, only a checksum makes it safe to go on."""
    version = _version_file(part).read_text(encoding="utf-8") if _version_file(part).exists() else ""
    have = _size(part) if version or is_checked else 0
    headers = {"Accept-Encoding": "identity"}
    if have:
        headers |= {"Range": f"bytes={have}-"} | ({"If-Range": version} if version else {})
    with session.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as reply:
        is_rest = reply.status_code in (requests.codes.partial_content, requests.codes.range_not_satisfiable)
        if have and is_rest and version and _version(reply) not in ("", version):  # it has ignored If-Range
            part.unlink()
            raise requests.RequestException
        if have and reply.status_code == requests.codes.range_not_satisfiable:
            return  # it was whole
        if not reply.ok:
            raise InputError(
                f"The server answered {reply.status_code} for {name}. Check the link, or put the file into the data "
                "folder yourself."
            )
        have = have if reply.status_code == requests.codes.partial_content else 0
        if not have:
            part.unlink(missing_ok=True)
            write_text(_version_file(part), _version(reply))
        total = have + int(reply.headers.get("Content-Length", 0))
        bar = progress(None, name, total=total or None, initial=have, unit="B", unit_scale=True)
        with bar, part.open("ab" if have else "wb") as stream:
            while chunk := reply.raw.read1(2**20, decode_content=True):  # unlike iter_content, loses nothing at a cut
                bar.update(stream.write(chunk))
