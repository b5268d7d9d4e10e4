"""What the step that writes the report asks for."""

import json
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from everylabel.studies.layout import Layout
from everylabel.studies.records.provenance import public_settings


def contents(layout: Layout) -> str:
    """What the results must hold, given what the study can run, as JSON."""
    of_kinds = {key: value for jobs in layout.kinds for key, value in jobs.contents().items()}
    return json.dumps(of_kinds | {"not_run": layout.plan.not_run(), "is_excerpt": False})


def shown_figures(layout: Layout) -> list[str]:
    pictures = [Path(path) for path in layout.results() if path.endswith(".png")]
    return [path.stem for path in pictures if path.parent == Path(layout.out, "figures")]


def rebuilding_command(files: Sequence[Path], changes: Mapping[str, Any], target: str = "") -> str:
    """The command for these study files and keys on the command line, without the paths of this machine."""
    names = [_public_name(file) for file in files]
    keys = [f"{key}={json.dumps(value)}" for key, value in public_settings(dict(changes)).items() if key != "cache"]
    options = ["--configfile", *names] * bool(names) + ["--config", *keys] * bool(keys)
    return shlex.join(["snakemake", *[target] * bool(target), "--cores", "all", *options])


def _public_name(file: Path) -> str:
    return f"config/{file.name}" if file.parent.name == "config" else file.name


def study_files(written: Mapping[Path, Mapping[str, Any]]) -> str:
    """What each file says as JSON, by the name under which a record keeps it. The first of two namesakes keeps it."""
    named: dict[str, Any] = {}
    for file, content in written.items():
        name = _public_name(file)
        named[f"extended/{len(named)}/{name}" if name in named else name] = public_settings(dict(content))
    return json.dumps(named, default=str)


def rule_graph(jobs: Iterable[tuple[str, Iterable[str]]]) -> dict[str, Any]:
    """The rules with their edges, from each job's rule and the rules of the jobs that it needs."""
    shown = [(rule, needs) for rule, needs in jobs if rule not in ("all", "record", "cut_record")]
    edges = sorted({(need, rule) for rule, needs in shown for need in needs})
    return {"jobs": dict(sorted(Counter(rule for rule, _ in shown).items())), "edges": edges}
