import bz2
import codecs
import gzip
import json
import lzma
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from everylabel.common.messages import InputError
from everylabel.studies.flickr import readers
from everylabel.studies.flickr.readers import Malformed, Record, Video, read_rows

ENCODED = ["Caf%C3%A9+terrace", "%3Cb%3E%22open%3C%2Fb%3E", "polar+bear,black%2C+white", "2009-05-01 10:00:00.0"]
DECODED = Record("Café terrace", '<b>"open</b>', "polar bear\nblack, white", "2009-05-01 10:00:00.0")


@pytest.fixture
def read(tmp_path):
    def read(name, content, layout=None, encoding=None):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_rows(tmp_path / name, layout, encoding))

    return read


def yfcc100m_line(columns, marker="0", fields=ENCODED):
    cells = ["1", "user", "name", fields[3], "1241172000", "Canon", *fields[:3], *[""] * 13, marker]
    return "\t".join(["7", "hash"] * (columns == 25) + cells) + "\n"


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("columns", [23, 25])
def test_yfcc100m_in_either_layout(read, columns, compress):
    text = yfcc100m_line(columns) + "cut\toff\n\n" + yfcc100m_line(columns, marker="1")
    rows = read("yfcc100m_dataset", compress(text.encode()), "yfcc100m")
    assert rows == [DECODED, Malformed(2, "2 tab-separated columns, not 23 or 25"), Video(4)]


@pytest.mark.parametrize("has_marker", [False, True])
def test_yfcc100m_as_sqlite_is_read_and_left_alone(tmp_path, has_marker):
    path = tmp_path / "what? #1.sql"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            f"CREATE TABLE yfcc100m_dataset (title, description, usertags, datetaken{', marker' * has_marker})"
        )
        rows = [ENCODED + [0] * has_marker, [1984, None, "", None] + [1] * has_marker]
        database.executemany(f"INSERT INTO yfcc100m_dataset VALUES (?, ?, ?, ?{', ?' * has_marker})", rows)
    assert list(read_rows(path, "yfcc100m")) == [DECODED, Video(2) if has_marker else Record("1984", "", "", "")]
    assert list(tmp_path.iterdir()) == [path]


def test_json_lines_count_bad_rows_by_line_and_keep_the_rest(read):
    lines = [
        "[1, 2]",
        '{"Title": "Fox 🦊", "description": null, "tags": ["red fox", 2019], "Date Taken": "2019-01-01"}',
        "",
        '{"title": "cut o',
        '{"name": "x"}',
        '{"title": {"a": 1}}',
        '{"title": NaN, "description": {"_content": "x"}, "tags": "red fox"}',
    ]
    rows = read("a.jsonl", "\r\n".join(lines).encode("utf-8-sig"))
    assert [row.line for row in rows if isinstance(row, Malformed)] == [1, 4, 5, 6]
    assert [row for row in rows if isinstance(row, Record)] == [
        Record("Fox 🦊", None, "red fox\n2019", "2019-01-01"),
        Record("", "x", "red\nfox"),
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_and_a_saved_reply(read, indent):
    photos = [{"title": "Fox"}, 5]
    for document in (photos, {"photos": {"photo": photos}, "stat": "ok"}):
        rows = read("a.json", json.dumps(document, indent=indent))
        assert rows == [Record("Fox"), Malformed(1, "item 2: not a JSON object")]


def test_a_document_that_is_nested_too_deeply_is_malformed(read):
    assert read("a.json", "[\n" * 100_000 + "]" * 100_000) == [Malformed(1, "not valid JSON")]


@pytest.mark.parametrize(
    "content",
    [
        'title,tags\nCafé,"fox, den"\n',
        "\ufeffTITLE ;Tags;Notes\r\n\r\nCafé;fox, den\r\n;;\r\nTITLE ;Tags;Notes\r\n",
        "Title\n\ntags\ttitle\nfox, den\tCafé".encode("utf-16"),
        'sep=,\rtitle, tags\rCafé, "fox, den"\r',
    ],
)
def test_csv_as_people_save_it(read, content):
    assert read("a.CSV", content) == [Record("Café", None, "fox, den")]


def test_another_encoding_must_be_named_and_no_codec_handler_is_registered(read):
    with pytest.raises(InputError, match="encoding: cp1252"):
        read("a.csv", "title\nCafé".encode("cp1252"))
    assert read("a.csv", "title\nCafé".encode("cp1252"), encoding="cp1252") == [Record("Café")]
    with pytest.raises(LookupError):
        codecs.lookup_error("cp1252")


def test_an_open_quotation_mark_costs_one_row_and_not_those_below(read):
    rows = read(
        "a.csv", 'title,description\na,"two\nlines"\nb,"open\nc,fine\nd,"quoted"\ne,one,more\nf,"open\ng,last\n'
    )
    assert [row.line if isinstance(row, Malformed) else row.title for row in rows] == ["a", 4, "c", "d", 7, 8, "g"]


def test_descriptions_beyond_the_csv_modules_limit(read):
    long = "word " * 60_000 + "end"
    assert read("a.csv", f"description\n{long}\n")[0].description == long
    assert read("a.tsv", yfcc100m_line(23, fields=["", long, "", ""]), "yfcc100m")[0].description == long


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl.gz", gzip.compress(b'{"title": "x"}\n' * 99, mtime=0)[:-12], "cut off"),
        ("a.xlsx", "PK", "Save it as .jsonl or .csv"),
        ("a.tsv", yfcc100m_line(25), "no header row.*format: yfcc100m"),
        ("a.json", '[\n\n{"title": "x"},\n{"title" 1}]', "line 4: not valid JSON"),
        ("a.jsonl", "{}\n" + "x" * 2000, "line 2: longer than the limit"),
        ("a.json", "[\n" + "{},\n" * 2000, "Save it as JSON lines"),
    ],
)
def test_an_unreadable_file_gets_one_clear_error(read, monkeypatch, name, content, message):
    monkeypatch.setattr(readers, "MAX_ROW", 1000)
    monkeypatch.setattr(readers.csv, "field_size_limit", lambda _: None)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, content)


@pytest.mark.parametrize(
    ("name", "expected"), [("23-columns", {Record: 160}), ("25-columns", {Record: 997, Video: 3})]
)  # by `cut` and `uniq -c` on the last column
def test_real_yfcc100m_rows(real_data, name, expected):
    rows = list(read_rows(real_data(f"flickr/yfcc100m-{name}.tsv"), "yfcc100m"))
    assert Counter(map(type, rows)) == expected
    assert rows[0].title in ("Under the mango trees", "IMG_0520") and rows[0].taken.startswith("20")
