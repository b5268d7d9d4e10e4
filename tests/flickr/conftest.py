import json
import threading
from bisect import bisect_left, bisect_right
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from everylabel.studies.flickr.depth import DepthFinder
from everylabel.studies.flickr.settings import Api


@pytest.fixture(scope="session")
def finder():
    return DepthFinder()


class FakeFlickr:
    """flickr.photos.search with its known traps, on a local port. Its photos are generated."""

    key = "5ecre7c0ffee5ecre7c0ffee"
    nouns = ("heron", "bridge", "tulip", "cake", "harbour", "violin", "glacier")

    def __init__(self):
        self.times = []  # when each photo was taken, in order
        self.requests = []
        self.faults = {}  # by the request's number, from 1: what happens instead of the reply
        self.fixed_reply = None
        self.most_per_page = 500
        fake = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                query = dict(parse_qsl(urlsplit(self.path).query))
                fake.requests.append(query)
                fault = fake.faults.get(len(fake.requests))
                if outcome := fault() if callable(fault) else fault or (200, fake.reply(query)):
                    status, body, *headers = outcome
                    body = body if isinstance(body, bytes) else json.dumps(body).encode()
                    self.send_response(status)
                    for name, value in {"Content-Length": len(body), **dict(headers)}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/services/rest/"

    def add_photos(self, count, start, span):
        first = datetime.fromisoformat(start)
        taken = (first + timedelta(seconds=int(span.total_seconds()) * index // count) for index in range(count))
        self.times = sorted([*self.times, *map(str, taken)])

    def api(self, **settings):
        return Api(url=self.url, **settings)

    def reply(self, query):
        if query["api_key"] != self.key:
            return {"stat": "fail", "code": 100, "message": f"Invalid API Key ({query['api_key']})"}
        if self.fixed_reply:
            return self.fixed_reply
        found = range(
            bisect_left(self.times, query["min_taken_date"]), bisect_right(self.times, query["max_taken_date"])
        )
        if query.get("sort") != "date-taken-asc":  # newest upload first; here, every tenth photo came years late
            found = sorted(found, key=lambda number: (number % 10 > 0, -number))
        per_page = min(int(query["per_page"]), self.most_per_page)
        page = min(int(query["page"]), 4000 // per_page)  # later pages repeat
        photos = [self.photo(number) for number in found[(page - 1) * per_page : page * per_page]]
        return {"photos": {"page": page, "pages": 1, "total": "7", "photo": photos}, "stat": "ok"}

    def photo(self, number):
        noun, album = self.nouns[number % len(self.nouns)], "qx" + "z" * (number % 97)
        return {
            "id": str(number + 1),
            "title": f"{noun} {album}",
            "description": {"_content": f"<b>{noun}</b> {album}"},
            "tags": f"{noun} {album}",
            "datetaken": self.times[number],
        }


@pytest.fixture
def flickr():
    fake = FakeFlickr()
    threading.Thread(target=fake.server.serve_forever, args=[0.01], daemon=True).start()
    yield fake
    fake.server.shutdown()
    fake.server.server_close()
