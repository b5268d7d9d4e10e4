# Loads the study, and holds what all rules share.

import json
import re
import shlex
import signal
import sys
import time
from dataclasses import asdict
from functools import cache
from pathlib import Path

PROJECT = Path(workflow.basedir)
if (PROJECT / "src" / "everylabel").is_dir():  # a checkout runs its own library
    sys.path.insert(0, str(PROJECT / "src"))

import everylabel
from everylabel.common.code_digest import code_digest
from everylabel.datasets.formats import FORMATS
from everylabel.datasets.locate import url_variable
from everylabel.common.errors import InputError
from everylabel.methods import METHODS
from everylabel.noise.setting import NoiseSetting
from everylabel.common.log import ERROR_PREFIX
from everylabel.study.loading import load_study
from everylabel.study.plan import Plan
from everylabel.study.settings import PRETRAINING, TABLES

STARTED = time.time()


def say(text):
    print(text, file=sys.stderr, flush=True)


def stop(reason):
    say(f"{ERROR_PREFIX}{reason}")
    sys.exit(1)


try:
    STUDY = load_study(config, [Path(file) for file in workflow.overwrite_configfiles or ()])
except InputError as error:
    stop(error)
config.clear()  # or `snakemake --report` would show paths and links

PLAN = Plan(STUDY)
CACHE = PLAN.cache
OUT = f"results/{STUDY.name}"
LOGS = f"{OUT}/logs"
DATA = f"{OUT}/data/{{dataset}}"
# Checkpoints and finished runs, by fingerprint. No rule declares them, so Snakemake never deletes them.
STORE = "results/_runs"
ENVIRONMENT = str(PROJECT / "envs" / "everylabel.yaml")
HAS_LARGE_DATA = any(entry.train_images > 20_000 for entry in PLAN.entries.values())
# Each rules file adds a function that lists its results: those that can be made with the data at hand.
RESULTS = []

if workflow.is_main_process:
    say(PLAN.overview())
else:
    # SLURM's warning of the time limit reaches every process of a job, and would kill the Snakemake inside it. Its
    # children inherit this, and training then sets a handler of its own.
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    # With --verbose, the SLURM plugin writes a job's whole environment into its log, keys and personal links included.
    logger.addFilter(lambda record: not str(record.msg).startswith("environment: "))


def shell_prefix():
    """Lets every job find the scripts, the library and this Python, with no environment activated."""
    library = Path(everylabel.__file__).parent
    exports = {"SCRIPTS": shlex.quote(str(PROJECT / "scripts"))}
    uses_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
    if not uses_conda:
        exports["PATH"] = f'{shlex.quote(str(Path(sys.executable).parent))}:"$PATH"'
    if library.parent == PROJECT / "src":
        exports["PYTHONPATH"] = shlex.quote(str(library.parent))
    elif uses_conda:  # a link, since the rest of site-packages must not shadow conda's packages
        link = Path(".snakemake", "library", "everylabel").absolute()
        link.parent.mkdir(parents=True, exist_ok=True)
        if link.resolve() != library.resolve():
            link.unlink(missing_ok=True)
            link.symlink_to(library)
        exports["PYTHONPATH"] = shlex.quote(str(link.parent))
    prefix = f"set -euo pipefail; export {' '.join(f'{name}={value}' for name, value in exports.items())}; "
    return prefix.replace("{", "{{{{").replace("}", "}}}}")


shell.prefix(shell_prefix())


wildcard_constraints:
    dataset=r"[^/]+",
    method=r"\w+",
    seed=r"\d+",
    setting=r"[^/]+",
    part=r"train|test|all",
    table="|".join(TABLES),


def code(script, *modules):
    """As a parameter, this reruns a step when its script or the library code behind it changes."""
    return code_digest(PROJECT / "scripts" / f"{script}.py", *modules)


def is_planned(reason_missing):
    """A dry run plans everything. Call this only from input functions."""
    return workflow.dryrun or not reason_missing


def all_results():
    return [path for list_results in RESULTS for path in list_results()]


REFUSALS = []


def named_target(files, *, absent="", missing=()):
    """The input of a target that is asked for by name. It is an error if the study lacks it, or its data."""
    if reasons := [absent] if absent else [reason for reason in missing if not is_planned(reason)]:
        REFUSALS.extend(reasons)
        return [f"{OUT}/cannot-be-made"]
    return files


def refuse_what_cannot_run():
    if REFUSALS:
        stop(" ".join(dict.fromkeys(REFUSALS)))


def lift_default_rate_limit():
    """Snakemake 9.27 starts an endless timer per finished job for its default limit, which soon fills a whole core."""
    limiter = getattr(workflow.scheduler, "job_rate_limiter", None)
    if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


def say_where_results_are():
    made = [folder for folder in ("tables/", "figures/", "runs.csv", "report.html") if Path(OUT, folder).exists()]
    if made:
        say(f'Results of the study "{STUDY.name}":\n' + "\n".join(f"  {OUT}/{name}" for name in made))
    for reason in PLAN.all_missing():
        say(f"Not run: {reason}")


def repeat_errors():
    """A step's own message would otherwise lie far above Snakemake's last lines, or on another machine."""
    fresh = [path for path in Path(LOGS).rglob("*.log") if path.stat().st_mtime >= STARTED]
    lines = [line for path in fresh for line in path.read_text(errors="replace").splitlines()]
    for line in dict.fromkeys(line for line in lines if line.startswith(ERROR_PREFIX)):
        say(line)


include: "inputs.smk"
