"""Asks flickr.photos.search for a page, through passing faults. No message holds the key, or an address with it."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

import requests

from everylabel.common.messages import InputError, log
from everylabel.studies.flickr.settings import KEY_VARIABLE

ATTEMPTS = 10  # with waits of 1, 2, 4, ... seconds: over eight minutes in all
_ATTEMPTS_UNANSWERED = 4  # where the server has never answered, the fault is hardly a passing one
_LONGEST_WAIT = 3600  # seconds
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


class _PassingFault(Exception):
    def __init__(self, cause: str, wait: float = 0):
        super().__init__(cause)
        self.wait = wait


class Client:
    """Retries are made here and not by urllib3: faults also come as HTTP 200, and each try counts for the limit."""

    def __init__(self, url: str, key: str, take_turn: Callable[[], None], sleep: Callable[[float], None] = time.sleep):
        self._url, self._key, self._take_turn, self._sleep = url, key.strip(), take_turn, sleep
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
                cause, wait = str(fault), min(max(fault.wait, 2 ** (attempt - 1)), _LONGEST_WAIT)
            if attempt >= (ATTEMPTS if self._was_answered else _ATTEMPTS_UNANSWERED):
                raise InputError(
                    f"The Flickr API failed {attempt} times in a row ({cause}). Check the connection and run again: "
                    "the crawl goes on where it stopped."
                )
            log.warning("The Flickr API failed (%s). Trying again in %d s.", cause, wait)
            self._sleep(wait)

    def _ask(self, query: dict[str, str]) -> list[Any]:
        try:
            # A redirect could hand the key to another host.
            reply = self._session.get(self._url, params=query, timeout=_TIMEOUT, allow_redirects=False)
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
