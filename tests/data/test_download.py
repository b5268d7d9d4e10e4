import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from everylabel import InputError
from everylabel.studies.datasets.download import download

CONTENT = bytes(range(256)) * 2000
CHECKSUM = f"md5:{hashlib.md5(CONTENT).hexdigest()}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if "gone" in self.path:
            self.send_error(404)
            return
        if self.headers["User-Agent"].startswith("python-requests"):  # as Zenodo does
            self.send_error(403)
            return
        wanted = self.headers.get("Range") if self.server.serves_ranges else None
        content, version = self.server.versions.pop(0) if self.server.versions else (CONTENT, None)
        if self.server.heeds_if_range and self.headers.get("If-Range", version) != version:
            wanted = None
        start = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted else 0
        self.server.starts.append(start)
        self.send_response(206 if wanted else 200)
        self.send_header("Content-Length", str(len(content) - start))
        if version:
            self.send_header("ETag", version)
        self.end_headers()
        self.wfile.write(content[start : self.server.cuts.pop() if self.server.cuts else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("everylabel.studies.datasets.download._FIRST_WAIT", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.cuts, running.starts, running.serves_ranges = [], [], True
        running.versions, running.heeds_if_range = [], True
        running.url = f"http://127.0.0.1:{running.server_port}/data.tar?token=secret"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_a_download_that_is_cut_off_goes_on(server, tmp_path, serves_ranges):
    server.cuts, server.serves_ranges = [200_000], serves_ranges
    download(server.url, tmp_path / "data.tar", CHECKSUM)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [CONTENT]
    assert (server.starts[1] > 0) == serves_ranges


@pytest.mark.parametrize(
    ("old", "new", "heeds_if_range", "starts"),
    [
        ('"1"', '"1"', True, [0, 1000]),
        ('"1"', '"2"', True, [0, 0]),
        ('"1"', '"2"', False, [0, 1000, 0]),
        (None, None, True, [0, 0]),
    ],
)
def test_a_download_goes_on_only_if_the_file_is_known_to_be_the_same(
    server, tmp_path, old, new, heeds_if_range, starts
):
    before = CONTENT if old and old == new else CONTENT[::-1]
    server.cuts, server.versions, server.heeds_if_range = [1000], [(before, old), *[(CONTENT, new)] * 2], heeds_if_range
    download(server.url, tmp_path / "data.tar", None)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [CONTENT]
    assert server.starts == starts


def test_a_download_goes_on_while_any_bytes_arrive(server, tmp_path):
    server.cuts = [cut for cut in range(12_000, 0, -1000) for _ in range(3)]  # two of three attempts bring nothing
    download(server.url, tmp_path / "data.tar", CHECKSUM)
    assert (tmp_path / "data.tar").read_bytes() == CONTENT
    assert server.starts[-1] == 12_000


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_a_download_that_gets_no_further_leaves_no_file_to_trust(server, tmp_path, serves_ranges):
    server.cuts, server.serves_ranges = [200_000] * 5, serves_ranges
    with pytest.raises(InputError, match="cut off"):
        download(server.url, tmp_path / "data.tar", None)
    assert not (tmp_path / "data.tar").exists()
    download(server.url, tmp_path / "data.tar", CHECKSUM)
    assert (tmp_path / "data.tar").read_bytes() == CONTENT


@pytest.mark.parametrize(("path", "message"), [("data", "does not have the checksum"), ("gone", "answered 404")])
def test_a_failure_keeps_nothing_and_does_not_show_the_link(server, tmp_path, capfd, path, message):
    with pytest.raises(InputError, match=message) as raised:
        download(server.url.replace("data", path), tmp_path / "data.tar", "md5:" + "0" * 32)
    assert list(tmp_path.iterdir()) == []
    assert "secret" not in str(raised.value) + "".join(capfd.readouterr())
