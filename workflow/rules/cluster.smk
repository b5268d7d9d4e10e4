# What jobs ask of a cluster, what makes Snakemake notice their end, and how a preflight ends.
#
# Resources stand in the rules and not in the profile, since --set-resources replaces all that a profile sets.

from everylabel.common.slurm import JobStates
from everylabel.training.store import progress_note


def growing(step, start=0):
    """More with each attempt, up to the fourth: a job that is preempted often must still fit its partition."""
    return lambda wildcards, attempt: start + step * min(attempt, 4)


def minutes_to_train(wildcards, attempt):
    return 60 * WORKLOAD.hours_to_request(wildcards.dataset, method_in(wildcards.get("method", ""))) * min(attempt, 4)


FOR_FEATURES = {"gpu": lambda wildcards: DATA_JOBS.feature_gpus(wildcards.dataset), "mem_mb": growing(24000)}
FOR_TRAINING = {
    "gpu": int(STUDY.request_gpu),
    "mem_mb": growing(8000, start=16000),
    "runtime": minutes_to_train,
    "slurm_extra": "--signal=USR1@120",
}


def notice_every_end_of_a_job():
    """The plugin has no setting for this, so its check of the jobs and its query are wrapped."""
    plugin = sys.modules.get("snakemake_executor_plugin_slurm")
    if not hasattr(plugin, "query_job_status"):
        return
    check, query = plugin.Executor.check_active_jobs, plugin.query_job_status
    job_states = JobStates(warn=logger.warning)

    def check_and_note(executor, active_jobs):
        job_states.note_active(job.external_jobid for job in active_jobs)
        return check(executor, active_jobs)

    async def query_and_translate(command, *arguments, **options):
        states, seconds = await query(command, *arguments, **options)
        return job_states.translate(states, from_squeue=command.startswith("squeue")), seconds or 0.0

    plugin.Executor.check_active_jobs, plugin.query_job_status = check_and_note, query_and_translate


def spare_progress_the_retries():
    """A job that saved a checkpoint before it was stopped has not failed. Snakemake has no setting for this either."""
    handle_error = workflow.scheduler._handle_error

    def handle_stop_or_error(job, *arguments, **options):
        notes = [note for path in job.output if (note := progress_note(Path(path))).exists()]
        for note in notes:
            note.unlink()
        if notes and job.restart_times:
            logger.warning(f"The job for {job.output[0]} was stopped after making progress. That uses up no retry.")
            job._attempt -= 1  # `attempt` would also forget the resources that are about to be freed
        return handle_error(job, *arguments, **options)

    workflow.scheduler._handle_error = handle_stop_or_error


def benchmark_runs_of_trial():
    return [jobs.runs_file for jobs in (BUDGET, PRICED) if jobs.planned()]


def spare_preflight_the_retries():
    if PREFLIGHT:
        workflow.execution_settings.retries = 0


def judge_preflight():
    findings, faults = PREFLIGHT.findings(IMPRECISE.run_files("metrics"), benchmark_runs_of_trial())
    announce("\n".join([f"Preflight, with its logs in {LOGS}/:", *(f"  {line}" for line in findings)]))
    if faults:
        stop("\n  ".join(["Mend this, or go on without what it names:", *faults]))
    announce("The preflight has passed.")
