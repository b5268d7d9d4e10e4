"""Times each command and each public function on a generated input, and on one ten times as large.

    python benchmarks/speed.py [--only PATTERN] [--images 5000] [--keep FOLDER]

Times are seconds of the processor, on one thread. A command is a process of its own, with its start and its imports.
Commands build on earlier ones, so PATTERN chooses whole parts: survey, votes, photographs, studies or functions.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
FACTOR = 10
PHOTOGRAPHS, SEEDS = 12, 2  # of the small inputs
ENVIRONMENT = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
EXPORTS = ("camtrapr", "camtrap-dp", "megadetector", "label-studio", "ecotaxa")


class Cost(NamedTuple):
    work: str
    seconds: float
    megabytes: float | None = None


def run(folder: Path, *arguments: str | Path) -> tuple[float, float, str]:
    """Runs Python, and gives its seconds, its peak memory and what it printed."""
    with TemporaryFile("w+") as errors:
        options = {"cwd": folder, "env": ENVIRONMENT, "stdout": subprocess.PIPE, "stderr": errors, "text": True}
        with subprocess.Popen([sys.executable, *arguments], **options) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{shlex.join(map(str, arguments))} failed:\n{printed}{errors.read()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, printed


def command(folder: Path, work: str, arguments: str, program: str = "everylabel") -> Cost:
    return Cost(work, *run(folder, "-m", program, *shlex.split(arguments))[:2])


def call(folder: Path, module: str, code: str) -> str:
    """In a process of its own, since a command's peak memory starts from that of this one."""
    return run(folder, "-c", f"import sys; sys.path.append({str(HERE)!r}); from {module} import *; {code}")[2]


def timed_calls(folder: Path, code: str) -> Iterator[Cost]:
    for line in call(folder, "speed_functions", code).splitlines():
        work, _, seconds = line.rpartition("\t")
        yield Cost(work, float(seconds))


def survey(folder: Path, scale: int, images: int) -> Iterator[Cost]:
    call(folder, "generated", f"write_survey(Path('survey'), {scale * images})")
    yield command(folder, "`fit --check`", "fit survey --check")
    yield command(folder, "`fit --method marginal`", "fit survey --out head --method marginal")
    yield command(folder, "`fit`", "fit survey --out model")
    yield command(folder, "`convert` of a detector's output", "convert detector.json --out survey")
    yield command(folder, "`fit --next 100 --audit 100`, with that", "fit survey --out model --next 100 --audit 100")
    yield from timed_calls(folder, "review(Path('survey'), Path('model'))")
    yield command(folder, "`fit --next 100 --for`, after answers", "fit survey --out model --next 100 --for species-0")
    yield command(folder, "`predict`", "predict model survey --out predicted.csv")
    for tool in EXPORTS:
        yield command(folder, f"`export --format {tool}`", f"export survey --model model --out {tool} --format {tool}")
    for tool, source in {
        "Camtrap DP": "camtrap-dp",
        "Label Studio": "label-studio/tasks.json",
        "EcoTaxa": "ecotaxa",
    }.items():
        yield command(folder, f"`convert` from {tool}", f"convert {source} --out 'from {tool}'")


def votes(folder: Path, scale: int, images: int) -> Iterator[Cost]:
    call(folder, "generated", f"write_votes(Path('votes'), {scale * images})")
    yield command(folder, "`votes --next 100`", "votes votes --out consensus --next 100")
    yield command(folder, "`votes --votes-only`", "votes votes --out consensus --votes-only")


def photographs(folder: Path, scale: int, _: int) -> Iterator[Cost]:
    call(folder, "generated", f"write_photographed_survey(Path('photographs'), {scale * PHOTOGRAPHS})")
    # Both caches start empty, but for the weights.
    weights = Path(call(folder, "speed_functions", "print(downloaded_weights())").strip())
    for cache in ("fitted", "predicted"):
        (folder / cache).mkdir()
        (folder / cache / "weights").symlink_to(weights)
    yield command(folder, "`fit`", "fit photographs --out of-photographs --cache fitted")
    yield command(folder, "`fit` again", "fit photographs --out of-photographs")
    yield command(folder, "`fit --names`, after that", "fit photographs --out of-photographs --names")
    yield command(folder, "`fit --names` again", "fit photographs --out of-photographs")
    yield command(folder, "`predict`", "predict of-photographs photographs --cache predicted")
    yield command(folder, "`predict` again", "predict of-photographs photographs --cache predicted")


def studies(folder: Path, scale: int, _: int) -> Iterator[Cost]:
    yield command(folder, "`init`, which has no input", "init project")
    for study in ("demo", "paper"):
        seeds = ",".join(map(str, range(scale * SEEDS)))
        arguments = f"--dry-run --quiet all --cores 1 --configfile config/{study}.yaml --config seeds=[{seeds}]"
        yield command(folder / "project", f"`snakemake --dry-run` of `{study}`", arguments, "snakemake")
    record = shlex.quote(str(HERE.parent / "results/reference/birds100-finetune"))
    yield command(folder, f"`verify` of 1 and {FACTOR} records", f"verify {f'{record} ' * scale}")


def functions(folder: Path, scale: int, images: int) -> Iterator[Cost]:
    return timed_calls(folder, f"library({scale * images})")


PARTS: dict[Callable[[Path, int, int], Iterator[Cost]], str] = {
    survey: "A survey of {images:,} frames with features",
    votes: "Two votes on each of {images:,} images",
    photographs: f"{PHOTOGRAPHS} JPEGs of 12 megapixels",
    studies: f"Studies with {SEEDS} seeds",
    functions: "Functions, on {images:,} images or classes",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", metavar="PATTERN")
    parser.add_argument(
        "--images", type=int, default=5000, help="of the small input; at least 1000, to leave `review` questions"
    )
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="a new folder for the inputs, to profile them later"
    )
    options = parser.parse_args()
    print(f"| Work | Seconds | At {FACTOR} times the size | Ratio | Peak MB there |\n| --- | --: | --: | --: | --: |")
    with TemporaryDirectory() as scratch:
        folders = {scale: (options.keep or Path(scratch)).absolute() / str(scale) for scale in (1, FACTOR)}
        for folder in folders.values():
            folder.mkdir(parents=True, exist_ok=True)
        for part, title in PARTS.items():
            if not re.search(options.only, part.__name__):
                continue
            print(f"| **{title.format(images=options.images)}** | | | | |", flush=True)
            for small, large in zip(
                *(part(folder, scale, options.images) for scale, folder in folders.items()), strict=True
            ):
                peak = f"{large.megabytes:,.0f}" if large.megabytes else ""
                ratio = large.seconds / small.seconds
                print(
                    f"| {small.work} | {shown(small.seconds)} | {shown(large.seconds)} | {ratio:.1f} | {peak} |",
                    flush=True,
                )


def shown(seconds: float) -> str:
    return f"{seconds:.1f}" if seconds >= 1 else f"{seconds:.2g}"


if __name__ == "__main__":
    main()
