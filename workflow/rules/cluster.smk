# What jobs ask of a cluster, what makes Snakemake notice their end, and how a preflight ends.
#
# Resources stand in the rules and not in the profile, since --set-resources replaces all that a profile sets.

from everylabel.common.slurm import JobStates


def growing(step, start=0):
    """More with each attempt, up to the fourth: a job that is preempted often must still fit its partition."""
    return lambda wildcards, attempt: start + step * min(attempt, 4)


FOR_FEATURES = {"gpu": int(STUDY.request_gpu), "mem_mb": growing(24000)}
FOR_TRAINING = {
    "gpu": int(STUDY.request_gpu),
    "mem_mb": growing(8000, start=16000),
    "runtime": growing(360),  # minutes
    "slurm_extra": "--signal=USR1@120",
}


def notice_every_end_of_a_job():
    """The plugin has no setting for this, so its query is wrapped."""
    plugin, job_states = sys.modules.get("snakemake_executor_plugin_slurm"), JobStates()
    if query := getattr(plugin, "query_job_status", None):

        async def translated(command, *arguments, **options):
            states, seconds = await query(command, *arguments, **options)
            if states is not None:
                states = job_states.translate(states, from_squeue=command.startswith("squeue"))
            return states, seconds

        plugin.query_job_status = translated


def budget_runs_of_trial():
    return [BUDGET.runs_file] * bool(BUDGET.planned())


def spare_preflight_the_retries():
    if PREFLIGHT:
        workflow.execution_settings.retries = 0


def judge_preflight():
    findings, faults = PREFLIGHT.findings(IMPRECISE.metrics_files(), budget_runs_of_trial())
    say("\n".join([f"Preflight, with its logs in {LOGS}/:", *(f"  {line}" for line in findings)]))
    if faults:
        stop("\n  ".join(["Mend this, or go on without what it names:", *faults]))
    say("The preflight has passed.")
