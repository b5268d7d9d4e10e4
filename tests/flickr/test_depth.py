import gzip
import json
import re
import zipfile
from datetime import date
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from everylabel.common.messages import InputError
from everylabel.common.resources import bundled
from everylabel.hierarchy.wordnet import open_wordnet
from everylabel.studies.flickr.depth import DEPTHS, VARIANTS, plain_text, unpack
from everylabel.studies.flickr.readers import Malformed, Record, Video
from everylabel.studies.flickr.tally import MOST_LISTED, Tally


def depths_of(finder, field):
    found = unpack(finder.packed_depths(plain_text(field)))
    return {name: depth if depth >= 0 else None for name, depth in zip(VARIANTS, found, strict=True)}


@pytest.fixture(scope="module")
def nearest_the_root():
    """Each lemma's least depth, straight from WordNet's files and without NLTK."""
    with zipfile.ZipFile(bundled("wordnet-3.0.zip")) as archive:
        data, index = archive.read("wordnet/data.noun"), archive.read("wordnet/index.noun").decode()

    @cache
    def depth(offset):
        parents = re.findall(rb" @i? (\d{8})", data[offset : data.index(b"|", offset)])
        return 1 + min(depth(int(parent)) for parent in parents) if parents else 0

    entries = (line.split() for line in index.splitlines() if not line.startswith(" "))
    return {words[0]: min(depth(int(offset)) for offset in words[-int(words[2]) :]) for words in entries}


@pytest.mark.parametrize(
    ("caption", "paper", "cleaned"),  # the nouns that each variant should see
    [
        ("Geese on the lake", "goose lake", "goose lake"),
        ("My dog's puppies!", "dog puppy", "dog puppy"),
        ("a day in spring", "a day in spring", "day spring"),
        ("Polar bears", "bear", "polar_bear"),
        ("polar, bear", "bear", "bear"),
        ("polar\nbear", "bear", "bear"),
        ("great blue heron", "great blue heron", "great_blue_heron"),
        ("Day 12, part II", "day 12 part ii", "day part"),
        ("x day", "x day", "day"),
        ("Canon lens, focal length", "canon lens length", ""),
        ("DSC_4081 copy", "copy", ""),
        ("my copy", "copy", "copy"),
        ('<a href="https://example.org/tiger">day</a> &amp;amp; <span>example.org/a/zebra</span>', "day", "day"),
        ("&lt;img src=x&gt;day https://example.org/?q=zebra", "day", "day"),
        ("🐦HERON🐦 東京", "heron", "heron"),
        ("entity", "entity", "entity"),
        ("cafe\u0301 東京 🐦 quickly", "", ""),
        ("", "", ""),
    ],
)
def test_depths_equal_those_read_from_wordnets_own_files(finder, nearest_the_root, caption, paper, cleaned):
    expected = [max(map(nearest_the_root.__getitem__, nouns.split()), default=None) for nouns in (paper, cleaned)]
    found = depths_of(finder, caption)
    assert [found["paper"], found["cleaned"]] == expected


def test_the_papers_camera_terms_are_shallower_under_its_own_rule(finder):
    # The paper gives 10, 8 and 7, which are the depths of the first senses.
    assert [depths_of(finder, term)["phrases"] for term in ("aperture", "lens", "focal length")] == [6, 6, 7]


@pytest.mark.parametrize(
    ("text", "rules"),
    [("was", {"stop_words"}), ("q", {"single_letters"}), ("100", {"numbers"}), ("tripods", {"camera_words"}),
     ("img_1 copy", {"file_names"})],
)  # fmt: skip
def test_each_rule_drops_only_its_own_kind_of_word(finder, text, rules):
    assert {variant for variant, depth in depths_of(finder, text).items() if depth is None} == rules | {"cleaned"}


@given(
    st.lists(st.sampled_from(["in", "a", "7", "lens", "red fox", "entity", "beagle", "zzz", "rock hind"]), max_size=6)
)
def test_a_text_is_as_deep_as_its_deepest_part_in_every_variant(finder, parts):
    each = [depths_of(finder, part) for part in parts]
    deepest = {name: max((own[name] for own in each if own[name] is not None), default=None) for name in VARIANTS}
    assert depths_of(finder, ", ".join(parts)) == deepest


def test_the_deepest_noun_fits_its_lane(finder, nearest_the_root):
    deepest = max(nearest_the_root, key=nearest_the_root.get)
    assert set(depths_of(finder, deepest).values()) == {nearest_the_root[deepest]} == {DEPTHS - 1}


@pytest.mark.parametrize("filler", ["word ", "a.", "<a", "/", "&amp;", "&#1", "1", "a-", "red fox "])
def test_a_very_long_description_is_read_to_its_end(finder, nearest_the_root, filler):
    assert depths_of(finder, filler * 30_000 + " / rock hind")["cleaned"] == nearest_the_root["rock_hind"]


def test_a_tally_tells_absent_from_empty_from_nounless(finder):
    tally = Tally(finder)
    rows = [
        Record("entity", None, "", "2019-03-01 10:00:00"),
        Record("zzz", None, "<br>", "2019/3/1"),
        Malformed(3, "broken"),
        Video(4),
        Record("", None, "entity", "01/02/2019"),
        Record(None, None, None, "0000-00-00"),
    ]
    tally.add_file("a.csv", rows)
    assert tally.files == [{"name": "a.csv", "records": 4, "videos": 1, "malformed": 1}]
    assert tally.malformed == [("a.csv", 3, "broken")]
    assert (tally.with_field, tally.with_text) == ([3, 0, 3], [2, 0, 1])
    assert tally.images[:, 0, :, 0].sum(axis=1).tolist() == tally.images[:, 0].sum(axis=(1, 2)).tolist() == [1, 0, 1]
    assert tally.days == {date(2019, 3, 1): 2}


def test_an_albums_numbered_titles_share_a_group(finder):
    tally = Tally(finder, keep_one_in=2)
    tally.add_file("a.csv", [Record(f"Regatta ({number})") for number in range(100)])
    assert tally.images[0, 0].sum(axis=1).max() == tally.records == 50


def test_a_file_in_another_format_is_refused_without_reading_it_all(finder):
    rows = (Malformed(line, "not valid JSON") for line in range(1, 10**9))
    with pytest.raises(InputError, match=r"a.jsonl, line 1: not valid JSON.*`format`"):
        Tally(finder).add_file("a.jsonl", rows)
    assert next(rows).line == MOST_LISTED + 2


def test_real_text_gets_nearly_the_depths_that_nltks_tokeniser_gives(finder, real_data):
    from nltk import word_tokenize

    wordnet, same = open_wordnet(), []
    for line in gzip.decompress(real_data("flickr/cc-all-fields.jsonl.gz").read_bytes()).splitlines():
        record = json.loads(line)
        for text in filter(None, (record["title"], record["description"], ", ".join(record["tags"]))):
            # NLTK's sentence splitter is a further download; without it, a full stop stays on its word.
            tokens = [token.rstrip(".") for token in word_tokenize(plain_text(text), preserve_line=True)]
            lemmas = [min(forms, key=len) for token in tokens if (forms := wordnet._morphy(token, "n"))]
            depths = [min(sense.min_depth() for sense in wordnet.synsets(lemma, "n")) for lemma in lemmas]
            same.append(max(depths, default=None) == depths_of(finder, text)["paper"])
    assert len(same) > 700 and sum(same) / len(same) > 0.95
