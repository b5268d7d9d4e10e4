"""Imports point against the flow of data, and only code that trains pays for torch."""

import ast
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from support.generated import write_table
from support.project import REPOSITORY

PACKAGE = REPOSITORY / "src" / "everylabel"
# A part may import only from the lines above its own.
LAYERS = [
    "common",
    "hierarchy",
    "annotations",
    "metrics",
    "features",
    "survey",
    "noise",
    "inference",
    "methods",
    "training",
    "counts budget",
    "report studies",
    "model",
    "review exchange",
    "api",
    "cli",
    "__init__ __main__",
]
LAYER = {part: height for height, line in enumerate(LAYERS) for part in line.split()}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way_and_never_to_snakemake():
    faults = []
    for path in sorted(PACKAGE.rglob("*.py")):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for package, part, *_ in (f"{name}.".split(".") for name in imported_modules(path)):
            if package == "snakemake" or (package == "everylabel" and part != own and LAYER[part] >= LAYER[own]):
                faults.append(f"{path.relative_to(PACKAGE)} imports {package}.{part}")
    assert faults == []


def test_the_two_halves_do_not_import_each_other():
    studies, survey = {"studies", "budget"}, {"model", "counts", "exchange", "review", "report"}
    for own, other in ((studies, survey), (survey, studies)):
        paths = [path for part in own for path in (PACKAGE / part).rglob("*.py")]
        imported = {name.split(".")[1] for path in paths for name in imported_modules(path) if "everylabel." in name}
        assert imported & own
        assert not imported & other


def modules_after(code):
    report = "; import sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code + report], cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


def test_parsing_the_snakefile_imports_nothing_heavy():
    loaded = modules_after(
        "from snakemake.cli import args_to_api, parse_args; assert args_to_api(*parse_args(['--list-rules'])[::-1])"
    )
    assert "everylabel.studies.plan" in loaded
    assert not loaded & {"torch", "matplotlib", "sklearn", "scipy"}  # the slurm plugin itself brings pandas


def test_verifying_needs_only_what_make_verify_installs():
    loaded = modules_after("import everylabel.studies.records.verify, everylabel.cli.studies")
    assert not loaded & {"torch", "matplotlib", "sklearn", "snakemake", "nltk", "PIL", "networkx", "yaml", "jinja2"}
    installed = re.search(r"--constraint \$\(LOCK\) (numpy .*)", (REPOSITORY / "Makefile").read_text())[1]
    allowed = {*installed.replace("-", "_").split(), *sys.stdlib_module_names, "pydantic_core", "everylabel"}
    for module in (name for name in loaded if name.startswith("everylabel.")):
        source = Path(find_spec(module).origin).read_text()
        assert set(re.findall(r"(?m)^(?:from|import) (\w+)", source)) <= allowed, module


def test_fitting_and_predicting_on_given_features_need_no_torch(tmp_path):
    data, model = write_table(tmp_path / "data", features=True), tmp_path / "model"
    code = f"import everylabel; everylabel.fit('{data}', '{model}'); everylabel.predict('{model}', '{data}')"
    assert "torch" not in modules_after(code)


def test_help_is_quick():
    assert not modules_after("import everylabel.cli") & {"torch", "pandas", "sklearn"}
