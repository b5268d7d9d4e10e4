"""What can be checked on Linux of the promise to run on Windows and macOS."""

import re
from pathlib import Path

import everylabel
from everylabel.common.files import link_or_copy

UNIX_ONLY = re.compile(r"^\s*(import|from) (fcntl|pwd|grp|resource|termios|pty|tty|syslog|posix)\b", re.MULTILINE)


def test_the_library_imports_no_module_that_windows_lacks():
    sources = Path(everylabel.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if UNIX_ONLY.search(path.read_text(encoding="utf-8"))] == []


def test_images_are_copied_where_links_are_not_allowed(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError("A required privilege is not held by the client")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.jpg").write_text("a")
    link_or_copy(tmp_path / "photos/a.jpg", tmp_path / "images/b.jpg")
    assert {path.name: path.read_text() for path in (tmp_path / "images").iterdir()} == {"b.jpg": "a"}
