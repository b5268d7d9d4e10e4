# What a run says and notes at its start, on its way and at its end.

import atexit
import time

from everylabel.common.files import write_json
from everylabel.studies.records.provenance import rule_graph

RULE_GRAPH = f"{LOGS}/rules.json"
STARTED = time.time()
CHATTER = (
    "Using shell",
    "Rules claiming",
    "Conda env",
    "Activating conda",
    "Select jobs",
    "Execute ",
    "Complete log",
    "Elapsed time",
)
PROGRESS_LINES = 10


def refuse_what_cannot_run():
    if PLAN.refusal():
        stop(PLAN.refusal())


def own_name(job):
    """That of its rule in these files, whatever an importer calls it."""
    return next((name for name, proxy in rules._rules.items() if proxy.rule is job.rule), job.name)


def plan_of_target():
    """A preflight gives that of the whole study, which it is a trial for."""
    if PREFLIGHT:
        return "\n".join(["Plan of the whole study:", *PREFLIGHT.workload.of_whole_study()])
    jobs = [
        Job(
            own_name(job),
            job.wildcards.get("dataset", ""),
            list(job.output),
            workflow.dag.needrun(job),
            method_in(job.wildcards.get("method", "")),
        )
        for job in workflow.dag.jobs
    ]
    targets = ", ".join(sorted(map(str, workflow.dag_settings.targets))) or "the whole study"
    lines = WORKLOAD.of_jobs(jobs)
    return "\n".join([f"Plan of {targets}:", *(lines or ["  Nothing to train or download."])])


def end_dry_run_with_plan(record):
    """No handler runs in a dry run. Snakemake logs its count of jobs once it has planned them, and that is the cue."""
    if str(getattr(record, "event", "")) == "run_info" and workflow.dryrun:
        atexit.unregister(announce)  # the count comes twice
        atexit.register(announce, "\n".join(filter(None, [plan_of_target(), PLAN.refusal()])))
    return True


if workflow.is_main_process:
    logger.addFilter(end_dry_run_with_plan)


def note_rule_graph():
    """For the report. Only the running workflow knows its jobs, and a job cannot ask it."""
    jobs = [(own_name(job), [own_name(need) for need in needs]) for job, needs in workflow.dag.dependencies.items()]
    write_json(Path(RULE_GRAPH), rule_graph(jobs))


def is_worth_a_line(record):
    """With `--quiet rules`, Snakemake would still list every rule, and print three lines for each job."""
    event = str(getattr(record, "event", ""))
    if event == "progress":
        return PROGRESS_LINES * record.done // record.total > PROGRESS_LINES * (record.done - 1) // record.total
    is_chatter = event in ("job_finished", "job_started", "run_info") or str(record.msg).startswith(CHATTER)
    return not is_chatter or workflow.dryrun


if any(own.name == "RULES" for own in workflow.output_settings.quiet or ()):
    logger.addFilter(is_worth_a_line)


def announce_results():
    for line in PLAN.closing_words():
        announce(line)


def repeat_errors():
    """A step's own message would otherwise lie far above Snakemake's last lines, or on another machine."""
    for line in PLAN.errors_since(STARTED):
        announce(line)


def add_handlers_to_importer():
    """Snakemake runs only the handlers of the main Snakefile. Those of a module would have to be called from there."""
    for name in ("onstart", "onsuccess", "onerror"):

        def both(log, theirs=getattr(workflow, f"_{name}"), ours=globals()[name]):
            ours()
            theirs(log)

        setattr(workflow, f"_{name}", both)
