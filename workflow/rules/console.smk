# What a run says and notes at its start, on its way and at its end.

import time

from everylabel.common.files import write_json
from everylabel.records.inputs import rule_graph

RULE_GRAPH = f"{LOGS}/rules.json"
STARTED = time.time()
CHATTER = ("Using shell", "Rules claiming", "Conda env", "Select jobs", "Execute ", "Complete log", "Elapsed time")
PROGRESS_LINES = 10


def refuse_what_cannot_run():
    if LAYOUT.refusal():
        stop(LAYOUT.refusal())


def note_rule_graph():
    """For the report. Only the running workflow knows its jobs, and a job cannot ask it."""
    jobs = [(job.name, [need.name for need in needs]) for job, needs in workflow.dag.dependencies.items()]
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


def say_where_results_are():
    for line in LAYOUT.closing_words():
        say(line)


def repeat_errors():
    """A step's own message would otherwise lie far above Snakemake's last lines, or on another machine."""
    for line in LAYOUT.errors_since(STARTED):
        say(line)
