"""YAML that loads, and cannot be meant."""

import pytest
from support.project import Project
from support.studies import read_study

from everylabel import InputError
from everylabel.studies.loading import load_study


def nested(template):
    return "k0: &k0 {a: 1}\n" + "".join(
        f"k{level}: &k{level} {template.replace('@', f'*k{level - 1}')}\n" for level in range(1, 25)
    )


FAULTY = {
    "repeated": ("seeds: [0]\ndatasets: [digits]\nseeds: [1]", 'line 3: the key "seeds" is on line 1 already'),
    "repeated inside": ("datasets:\n  digits:\n  'digits':", 'line 3: the key "digits" is on line 2 already'),
    "repeated in json": ('{"seeds": [0],\n "seeds": [1]}', 'line 2: the key "seeds"'),
    "map in itself": ("datasets: &all\n  digits: *all", "line 1: this value contains itself"),
    "list in itself": ("datasets: [digits]\nseeds: &s [*s]", "line 2: this value contains itself"),
    "lists": (nested("[@, @, @]"), "over 100,000 values"),
    "maps": (nested("{a: @, b: @, c: @}"), "over 100,000 values"),
    "merges": (nested("{<<: [@, @, @]}"), "over 100,000 values"),
    "deep": ("seeds: " + "[" * 600 + "]" * 600, "more than 30 deep"),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_it_is_refused_in_a_study_and_in_one_that_is_extended(tmp_path, fault):
    text, message = FAULTY[fault]
    (path := tmp_path / "faulty.yaml").write_text(text)
    (tmp_path / "child.yaml").write_text("extends: faulty")
    for read in (lambda: load_study({}, [path]), lambda: read_study(tmp_path / "child.yaml")):
        with pytest.raises(InputError, match=f"faulty.yaml.*{message}"):
            read()


def test_ordinary_aliases_and_merges_still_work(tmp_path):
    text = "datasets:\n  digits: &own {seeds: [3], methods: [hex]}\n  birds100: {<<: *own, seeds: [4]}"
    (tmp_path / "mine.yaml").write_text(text)
    birds = read_study(tmp_path / "mine.yaml").datasets["birds100"]
    assert (birds.seeds, birds.methods) == ([4], ["hex"])


def test_it_is_refused_before_snakemake_itself_would_hang_on_it(tmp_path):
    (tmp_path / "maps.yaml").write_text(FAULTY["maps"][0])
    output = Project(tmp_path).snakemake("table2", "--configfile", "maps.yaml", succeeds=False, prefix=["timeout", 120])
    assert output.startswith("error: maps.yaml, line ")
    assert output.count("\n") == 1
