"""Verified downloads that go on where they were cut off. No message holds the address: it may be a personal link."""

from pathlib import Path
from typing import Any

import pooch
import requests
from urllib3.util import Retry

from everylabel.common.errors import InputError
from everylabel.common.progress import progress

_ATTEMPTS = 4
_TIMEOUT = 60  # seconds of silence


def download(url: str, target: Path, checksum: str | None) -> None:
    part = target.with_name(f".{target.name}.part")

    def downloader(url: str, output_file: str, _: Any) -> None:
        _fetch(url, part, target.name)
        part.replace(output_file)

    pooch.get_logger().disabled = True
    try:
        pooch.retrieve(url, checksum, target.name, target.parent, downloader=downloader)
    except InputError:
        raise
    except ValueError:
        raise InputError(
            f"The download of {target.name} does not have the checksum {checksum}, and was discarded. Check the link; "
            "if the publisher has changed the file, give its new `checksum` in the study."
        ) from None


def _fetch(url: str, part: Path, name: str) -> None:
    session = requests.Session()
    retries = Retry(connect=1, read=0, status=3, backoff_factor=1, status_forcelist=[429, 500, 502, 503, 504])
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retries))
    for _ in range(_ATTEMPTS):
        try:
            return _append_rest(session, url, part, name)
        except requests.RequestException as error:
            cause = type(error).__name__
    raise InputError(
        f"The download of {name} was cut off or could not start ({cause}). Run again to go on with it, or put the "
        "file into the data folder yourself."
    )


def _append_rest(session: requests.Session, url: str, part: Path, name: str) -> None:
    have = part.stat().st_size if part.exists() else 0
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
            for chunk in reply.iter_content(2**16):
                bar.update(stream.write(chunk))
