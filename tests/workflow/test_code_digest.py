"""Which edits change a step's digest, on a copy of the library."""

import re
import shutil
from importlib.util import find_spec

import pytest
from support.project import REPOSITORY

from everylabel import InputError
from everylabel.common import code_digest as digests
from everylabel.methods import create_method
from everylabel.methods.own import load_method
from everylabel.studies.imprecise.jobs import BEFORE_TRAINING

EDIT = "\nprint()\n"  # which runs on import


@pytest.fixture
def library(tmp_path, monkeypatch):
    copy = tmp_path / "everylabel"
    shutil.copytree(REPOSITORY / "src" / "everylabel", copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(digests, "_PACKAGE", copy)
    monkeypatch.chdir(tmp_path)
    yield copy
    forget()


def forget():
    for function in (digests.code_digest, digests._source, digests._read):
        function.cache_clear()


def digest(script, *modules):
    forget()
    without = BEFORE_TRAINING if script in ("finetune", "pretrain") else ()
    return digests.code_digest(REPOSITORY / "scripts" / f"{script}.py", *modules, without=without)


def append(path, text=EDIT):
    path.write_text(path.read_text() + text)


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("step", "module"),
    [
        ("finetune methods.hex", "methods/marginal.py"),  # a helper
        ("pretrain", "training/heads.py"),  # behind an import in a function
        ("features", "features/extraction.py"),
        ("prepare studies.datasets.formats.table", "common/spreadsheet.py"),
        ("hierarchy studies.datasets.formats.table", "hierarchy/taxonomy.py"),
        ("examples_figure", "inference/engine.py"),  # behind a package's export
    ],
)
def test_an_edit_to_what_a_step_imports_changes_its_digest(library, step, module):
    before = digest(*step.split())
    append(library / module)
    assert digest(*step.split()) != before


def test_what_cannot_change_a_run_does_not_retrain_it(library):
    before = digest("finetune", "methods.chillax")
    for other in ("methods/hex", "methods/__init__", "training/settings", "hierarchy/taxonomy", "studies/plan"):
        append(library / f"{other}.py")
    for other in ("hierarchy/conventions", "common/text", "common/slurm", "features/hub"):
        append(library / f"{other}.py")
    chillax = library / "methods" / "chillax.py"
    reworded = chillax.read_text().replace("An output per node", "One output").replace("targets: Tensor", "targets")
    chillax.write_text(reworded.replace("        # Binary", '        log.info("Here.")\n        #') + "# A remark\n")
    graph = library / "hierarchy" / "graph.py"
    graph.write_text(graph.read_text().replace('raise InputError(f"', 'raise InputError(f"Oh: '))
    (library / "training" / "heads.py").rename(library / "common" / "probes.py")
    for path in (library / "training").glob("*.py"):
        path.write_text(path.read_text().replace("training.heads", "common.probes"))
    assert digest("finetune", "methods.chillax") == before


def test_definitions_that_training_does_not_reach_do_not_retrain_it(library):
    before = [digest("finetune", "methods.chillax"), digest("noise")]
    unused = "import math\nfrom everylabel.metrics.soft import CLIP\nFLOOR = 2\n"
    unused += "def unused():\n    return math.e * CLIP * FLOOR\n"
    for path in [library / "hierarchy" / "graph.py", *(library / "training").glob("*.py")]:
        append(path, unused + "class Unused:\n    def read(self):\n        pass\n")
    replace_in(
        library / "hierarchy" / "graph.py", "    def index(", "    @property\n    def girth(self): pass\n    def index("
    )
    assert [digest("finetune", "methods.chillax"), digest("noise")] == before


@pytest.mark.parametrize(
    ("module", "old", "new"),
    [
        ("hierarchy/graph", "def padded_rows(", "def padded_rows(_, "),  # a function of a method's
        ("hierarchy/graph", "def check_indices(self", "def check_indices(self, _"),  # a method
        ("training/heads", "BIAS_INPUT = 0.1", "BIAS_INPUT = 1"),  # a constant, three modules away
        ("training/finetune", "self.head(self.features(images))", "self.head(images)"),  # called only by torch
        ("training/checkpoints", "def restore(self", "def restore(self, _"),  # of an object that the store makes
        ("features/pipeline", "def __len__(self", "def __len__(self, _"),
        ("training/heads", "from math import ceil", "from math import floor as ceil"),
        ("training/heads", "\nclass _Problem", "\n@torch.jit.script\ndef unused(): pass\nclass _Problem"),
    ],
)
def test_an_edit_to_a_definition_that_training_may_reach_retrains_it(library, module, old, new):
    before = digest("finetune", "methods.chillax")
    replace_in(library / f"{module}.py", old, new)
    assert digest("finetune", "methods.chillax") != before


def test_a_method_that_only_a_template_calls_counts(library):
    before = digest("metrics_table")
    replace_in(library / "studies" / "presentation" / "about.py", "def caption(self", "def caption(self, _")
    assert digest("metrics_table") != before


def test_a_table_is_rendered_again_when_a_bundled_file_changes(library, tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "bundled", tmp_path.joinpath)
    (published := tmp_path / "published-results.csv").write_text("1")
    before = digest("table")
    published.write_text("2")
    assert digest("table") != before


@pytest.mark.parametrize("method", ["leaves_only", "random_leaf", "hex", "chillax"])
def test_no_edit_to_the_evaluation_retrains_a_network(library, method):
    before = digest("finetune", f"methods.{method}")
    ranking = library / "training" / "predictions.py"
    for path in [ranking, *(library / "metrics").glob("*.py"), *(library / "studies").rglob("*.py")]:
        append(path)
    assert digest("finetune", f"methods.{method}") == before


@pytest.mark.parametrize("helper", ["mine/helper.py", "beside.py", "everylabel/features/projection.py"])
def test_a_users_method_counts_with_its_helpers(library, tmp_path, helper):
    (tmp_path / "mine").mkdir()
    sources = {"mine/__init__": "", "mine/helper": "def f():\n    import beside", "beside": ""}
    sources["mine/method"] = "from . import helper\nfrom everylabel.features.projection import Projection"
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    before = digest("noise", "mine.method:Mine")
    append(tmp_path / helper)
    assert digest("noise", "mine.method:Mine") != before


def test_the_modules_that_a_digest_leaves_out_exist():
    """One that was moved would count again, and every network would be trained anew."""
    assert [name for name in BEFORE_TRAINING if not find_spec(f"everylabel.{name}")] == []


def test_every_step_has_a_digest_except_those_that_fetch():
    rules = "".join(path.read_text() for path in (REPOSITORY / "workflow" / "rules").glob("*.smk"))
    steps, digested = (set(re.findall(pattern, rules)) for pattern in (r"step\.py (\w+)", r'code\(\s*"(\w+)"'))
    assert {step for step in steps - digested if "preflight" not in step} == {"download", "flickr_crawl"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Mien", {}, 'no subclass of Method "Mien". Did you mean "Mine"'),
        ("Mine", {"rate": 1}, "unexpected keyword argument 'rate'"),
        ("Unfinished", {}, "must define leaf_log_probabilities and loss"),
    ],
)
def test_a_faulty_own_method_is_named(pets, tmp_path, monkeypatch, name, options, message):
    source = "from everylabel.methods import base, marginal\n"
    source += "class Mine(marginal.Marginal): pass\nclass Unfinished(base.Method): pass\n"
    (tmp_path / "faulty_methods.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=message):
        load_method(f"faulty_methods:{name}", pets, options)


def test_only_a_study_can_name_code_to_run(pets):
    with pytest.raises(InputError, match="unknown method"):
        create_method("os:system", pets)
