"""A digest of the code that a step runs, so that editing it reruns that step and no other."""

import hashlib
import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(r"^from everylabel\.([\w.]+) import", re.MULTILINE)
# These shape no result. Settings reach a step as parameters, and a package's __init__ only lists what it has.
_NOT_COUNTED = {
    "__init__",
    "errors",
    "files",
    "log",
    "progress",
    "resources",
    "settings",
    "spreadsheet",
    "steps",
    "text",
}


@cache
def code_digest(script: Path, *modules: str) -> str:
    """Over a script, further modules of the library such as "methods.chillax", and all that these import at the top."""
    counted = {"": script.read_text(encoding="utf-8")}
    pending = [*modules, *_IMPORT.findall(counted[""])]
    while pending:
        if (module := pending.pop()) not in counted:
            path = _PACKAGE.joinpath(*module.split("."))
            path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
            source = path.read_text(encoding="utf-8")
            counted[module] = "" if path.stem in _NOT_COUNTED else source
            pending += _IMPORT.findall(source) if path.stem != "settings" else []
    return hashlib.sha256("".join(counted[module] for module in sorted(counted)).encode()).hexdigest()[:20]
