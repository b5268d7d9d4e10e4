# What jobs ask of a cluster, and what makes Snakemake notice their end.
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
