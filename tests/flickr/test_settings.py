from pathlib import Path

import pytest
from pydantic import ValidationError

from everylabel.studies.flickr.settings import FlickrSettings

CACHE = Path("cache")


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FLICKR_API_KEY", raising=False)
    monkeypatch.setenv("EVERYLABEL_DATA", "shelf")
    (tmp_path / "shelf").mkdir()
    return tmp_path / "shelf"


def paths(**settings):
    return [file.path for file in FlickrSettings(**settings).inputs(CACHE)]


def test_a_name_is_looked_up_here_before_the_data_folder_and_read_once(data):
    for path in (data / "a.csv", data / "b.csv", data / "c[1].csv", data.parent / "a.csv"):
        path.touch()
    assert paths(source="files", files=["a.csv", "b*.csv", "b.csv", "c[1].csv"]) == [
        "a.csv",
        "shelf/b.csv",
        "shelf/c[1].csv",
    ]
    assert "no file d.csv, here or in shelf/" in FlickrSettings(source="files", files=["a.csv", "d.csv"]).missing(CACHE)


def test_without_a_key_no_other_source_stands_in(data, monkeypatch):
    (data / "yfcc100m_dataset.sql").touch()
    settings = FlickrSettings(source="api")
    assert all(part in settings.missing(CACHE) for part in ("FLICKR_API_KEY", "source: yfcc100m", "65.6 GB"))
    monkeypatch.setenv("FLICKR_API_KEY", "k")
    assert not settings.missing(CACHE)


def test_a_finished_crawl_needs_no_key(data):
    settings = FlickrSettings(source="api")
    settings.api.crawl_file(data).parent.mkdir(parents=True)
    settings.api.crawl_file(data).touch()
    assert not settings.missing(data)
    assert FlickrSettings(source="api", api={"records": 5}).missing(data)


def test_yfcc100m_is_downloaded_only_if_asked_for_and_absent(data):
    assert "`download: true`" in FlickrSettings(source="yfcc100m").missing(CACHE)
    assert paths(source="yfcc100m", download=True)[0].startswith("cache/downloads/")
    for name in ("-0.bz2", "-0", "-1.bz2"):
        (data / f"yfcc100m_dataset{name}").touch()
    assert paths(source="yfcc100m", download=True) == ["shelf/yfcc100m_dataset-0.bz2", "shelf/yfcc100m_dataset-1.bz2"]


@pytest.mark.parametrize(
    ("api", "kind"), [({}, "paper"), ({"last_day": "2019-01-31"}, "proxy"), ({"url": "http://127.0.0.1:1/"}, "proxy")]
)
def test_only_flickrs_own_2019_counts_as_the_papers_data(api, kind):
    assert FlickrSettings(source="api", api=api).origin()[2] == kind


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"files": "a.csv"}, "source"),
        ({"source": "files"}, "needs the key `files`"),
        ({"source": "api", "files": "a.csv"}, "reads no `files`"),
        ({"source": "api", "download": True}, "goes with `source: yfcc100m`"),
        ({"source": "api", "api": {"url": "http://127.0.0.1/?api_key=k"}}, "without a query"),
        ({"source": "api", "api": {"first_day": "2020-01-01"}}, "lies after last_day"),
    ],
)
def test_keys_that_contradict_each_other(settings, message):
    with pytest.raises(ValidationError, match=message):
        FlickrSettings(**settings)
