"""`make demo` from empty results and an empty cache, against `python -c "import torch"`. Wants an idle machine."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from studies import REPOSITORY
from timing import Row, print_table

from everylabel.studies.project import init

MOST_IMPORTS, MOST_LINES = 35, 60


def timed(*command: str, folder: Path) -> tuple[float, float, str]:
    """Seconds on the clock and of the processor, and all that was printed."""
    started, used = time.monotonic(), sum(os.times()[2:4])
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout)
    return time.monotonic() - started, sum(os.times()[2:4]) - used, done.stdout


def rows(folder: Path) -> Iterator[Row]:
    init(folder)
    flags = re.findall(r"/snakemake (--cores.*)", (REPOSITORY / "Makefile").read_text())[0].split()
    imports = [timed(sys.executable, "-c", "import torch", folder=folder) for _ in range(3)]
    *demo, output = timed(sys.executable, "-m", "snakemake", *flags, folder=folder)
    imports += [timed(sys.executable, "-c", "import torch", folder=folder) for _ in range(2)]
    clock, processor = (median(own[kind] for own in imports) for kind in (0, 1))
    ratio, lines = demo[0] / clock, len(output.splitlines())
    result = f"{ratio:.1f} times as long ({demo[0]:.0f} s against {clock:.2f} s)"
    work = f"`make demo` on {os.cpu_count()} cores"
    yield Row(work, "`import torch`", result, f"at most {MOST_IMPORTS}", ratio <= MOST_IMPORTS)
    yield Row("Its processor time", "`import torch`", f"{demo[1] / processor:.1f} times as long ({demo[1]:.0f} s)")
    yield Row("Its output", "", f"{lines} lines", f"at most {MOST_LINES}", lines <= MOST_LINES)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print_table("The demo", rows(Path(scratch)))
