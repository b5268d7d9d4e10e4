"""`convert --fetch`, against a server on this machine and with a clock that only pretends to wait."""

import io
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from everylabel import InputError
from everylabel.exchange import fetching
from everylabel.exchange.convert import convert
from everylabel.model.fit import FitOptions, check


def photograph(name):
    content = io.BytesIO()
    Image.new("L", (8, 8), sum(name.encode()) % 256).save(content, "PNG")
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.asked.append((name, self.server.now, self.headers["User-Agent"]))
        status, headers, content = self.server.reply(name) or (200, {}, photograph(name))
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked, running.now, running.reply = [], 1.0, lambda name: None

        def sleep(seconds):
            running.now += seconds

        def fetch(names, **options):
            running.asked.clear()
            urls = [f"http://127.0.0.1:{running.server_port}/{name}" for name in names]
            votes = pd.DataFrame({"image": urls, "label": np.resize(["owl", "bat"], len(urls))})
            votes.to_csv(tmp_path / "votes.csv", index=False)
            return convert(tmp_path / "votes.csv", tmp_path / "out", **{"fetch": True} | options)

        running.fetch, running.names = fetch, lambda: "".join(name for name, *_ in running.asked)
        running.gaps = lambda: np.diff([now for _, now, _ in running.asked]).tolist()
        clock = SimpleNamespace(sleep=sleep, monotonic=lambda: running.now, time=time.time)
        monkeypatch.setattr(fetching, "time", clock)
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_addresses_are_kept_and_fetching_goes_on_where_it_stopped(tmp_path, server):
    urls, out = server.fetch("abc", fetch=False).images.image.tolist(), tmp_path / "out"
    assert server.asked == []
    with pytest.raises(InputError, match=r"only web addresses: 3.*--fetch"):
        check(out, FitOptions())
    (out / "suggestions.csv").write_text(f"image,label,score\n{urls[1]},owl,0.5\n")

    server.reply = {"b": (200, {}, b"<html>Log in</html>"), "c": (404, {}, b"")}.get
    account = server.fetch("abc").account
    assert "1, since the server answered 404" in account
    assert "1, since the address gives no image" in account
    server.reply = lambda name: None
    images = server.fetch("abc").images
    assert server.names() == "bc"
    assert [(out / name).read_bytes() for name in images.image] == list(map(photograph, "abc"))
    assert images.url.tolist() == urls
    assert pd.read_csv(out / "suggestions.csv").image.tolist() == [images.image[1]]
    check(out, FitOptions())


@pytest.mark.parametrize("speed", [1, 10])
def test_requests_and_bytes_are_paced_and_carry_our_name(server, speed):
    server.reply = {"b": (200, {}, photograph("b").ljust(3_000_000))}.get
    server.fetch("abcd", fetch_speed=speed)
    assert server.gaps() == pytest.approx([0.5 / speed, 3 / speed, 0.5 / speed])
    assert all(agent.startswith("everylabel") for *_, agent in server.asked)


def test_a_days_limit_holds_across_runs(server, monkeypatch):
    monkeypatch.setattr(fetching, "BYTES_PER_DAY", 1.5 * len(photograph("a")))
    for asked in ("ab", ""):
        assert "run this again tomorrow" in server.fetch("abcd").account
        assert server.names() == asked


@pytest.mark.parametrize("is_date", [False, True])
def test_a_server_that_asks_for_patience_gets_it(server, is_date):
    replies = [(429, {"Retry-After": formatdate(time.time() + 100, usegmt=True) if is_date else "100"}, b"")]
    server.reply = lambda name: replies.pop() if replies else None
    assert "2 on this disk" in server.fetch("ab").account
    assert server.names() == "aab"
    assert 70 < server.gaps()[0] <= 100


@pytest.mark.parametrize(
    ("status", "headers", "asked", "message"),
    [
        (429, {}, "abbb", "7, since the server answered 429 and wants fewer requests; run this again later"),
        (503, {"Retry-After": "3600"}, "ab", "run this again in 60 minutes or later"),
        (403, {}, "abcdef", "2, since fetching stopped after the server answered 403 5 times in a row"),
    ],
)
def test_a_server_that_refuses_is_asked_no_more(server, status, headers, asked, message):
    server.reply = lambda name: None if name == "a" else (status, headers, b"")
    assert message in server.fetch("abcdefgh").account
    assert server.names() == asked


def test_private_images_do_not_stop_every_run_at_the_same_place(server):
    server.reply = lambda name: (403, {}, b"") if name < "f" else None
    server.fetch("abcdefg")
    assert "2 on this disk" in server.fetch("abcdefg").account
