# Loads the study, and holds what all rules share.

import json
import shlex
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

SOURCES = Path(str(workflow.current_basedir)).parent.parent / "src"
if (SOURCES / "everylabel").is_dir():  # a checkout runs its own library
    sys.path.insert(0, str(SOURCES))
elif not find_spec("everylabel"):
    sys.exit(f"error: This workflow needs its library. Install everylabel {WORKFLOW_VERSION} beside Snakemake.")

import everylabel
from everylabel.common.resources import PROJECT_ROOT as PROJECT, VERSION
from everylabel.common.code_digest import code_digest
from everylabel.common.messages import ERROR_PREFIX, InputError
from everylabel.methods.own import method_in
from everylabel.studies.datasets.jobs import DataJobs
from everylabel.studies.imprecise.jobs import BEFORE_TRAINING, TARGETS, ImpreciseJobs
from everylabel.studies.loading import as_imported, as_written, load_study
from everylabel.studies.plan import Plan, one_of
from everylabel.studies.settings import PRETRAINING
from everylabel.studies.variants import VARIANTS, Preflight, current_variant, with_one_percent_wrong
from everylabel.studies.workload import Job, Workload
from everylabel.studies.imprecise.settings import RUN_TABLES

IS_MODULE = not workflow.modifier.is_main_snakefile()
STUDY_FILES = [Path(file) for file in workflow.overwrite_configfiles or ()]
COMMAND_LINE = workflow.config_settings.config or {}
GIVEN = dict(config)
if not IS_MODULE:
    config.clear()  # or `snakemake --report` would show paths and links
elif config is workflow.modifier.parent_modifier.globals["config"]:
    STUDY_FILES = STUDY_FILES or [Path(file) for file in workflow.configfiles]
    GIVEN = as_imported(GIVEN, STUDY_FILES)
else:  # the importer's files and command line speak of more than the study
    STUDY_FILES, COMMAND_LINE, GIVEN = [], {}, as_imported(GIVEN, [])


def announce(text):
    print(text, file=sys.stderr, flush=True)


def stop(reason):
    announce(f"{ERROR_PREFIX}{reason}")
    sys.exit(1)


if VERSION != WORKFLOW_VERSION:
    stop(f"This workflow is of everylabel {WORKFLOW_VERSION}, and the library of {VERSION}. Install the same version.")
# Snakemake itself knows its targets only once the rules are read.
NAMED_TARGETS = [name for name in VARIANTS if workflow.modifier.modify_rulename(name) in sys.argv[1:]]
VARIANT, STAMP = current_variant(NAMED_TARGETS if workflow.is_main_process else [])
try:
    STUDY = load_study(GIVEN, STUDY_FILES, COMMAND_LINE)
    STUDY = with_one_percent_wrong(STUDY) if VARIANT == "one_percent" else STUDY
except InputError as error:
    stop(error)
PREFLIGHT = Preflight(STUDY, STAMP) if VARIANT == "preflight" else None
STUDY = PREFLIGHT.trial if PREFLIGHT else STUDY

PLAN = Plan(STUDY, lambda: workflow.dryrun)  # which is known only once the rules are read
DATASETS = PLAN.datasets
WORKLOAD = Workload(PLAN)
CACHE = PLAN.cache
DATA_JOBS = DataJobs(PLAN)
IMPRECISE = ImpreciseJobs(PLAN)
BATCHES = IMPRECISE.batches()
OUT = PLAN.out
LOGS = PLAN.logs
NOISY = IMPRECISE.noisy_labels("{dataset}", ["{seed}"], ["{setting}"])[0]
DATA = f"{OUT}/data/{{dataset}}"
# Checkpoints and finished runs, by fingerprint. No rule declares them, so Snakemake never deletes them.
STORE = f"{OUT}/_runs" if PREFLIGHT else "results/_runs"
ENVIRONMENT = str(PROJECT / "envs" / "everylabel.yaml")
HAS_LARGE_DATA = DATA_JOBS.has_large_data

if workflow.is_main_process:
    announce(f'Study "{STUDY.name}". Results go to {OUT}/.')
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
    method=r"[\w.-]+",
    seed=r"\d+",
    setting=r"[^/]+",
    part=r"train|test|all",


def code(script, *modules, without=()):
    """As a parameter, this reruns a step when its script or the code behind it changes."""
    return code_digest(PROJECT / "scripts" / f"{script}.py", *modules, without=without)


def lift_default_rate_limit():
    """Snakemake 9.27 starts an endless timer per finished job for its default limit, which soon fills a whole core."""
    limiter = getattr(workflow.scheduler, "job_rate_limiter", None)
    if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None
