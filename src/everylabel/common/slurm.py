"""What a job and its submitter need to know of SLURM."""

import os
import subprocess


def job_asked_for_gpu() -> bool:
    counts = (os.getenv(name, "0") for name in ("SLURM_GPUS", "SLURM_GPUS_ON_NODE"))
    return any(count != "0" for count in counts) or "SLURM_JOB_GPUS" in os.environ  # the cards' numbers, from 0


class JobStates:
    """Words the end of a job so that Snakemake's SLURM plugin notices it. Version 2.8.0 would wait for ever."""

    def __init__(self) -> None:
        self._listed: set[str] = set()

    def translate(self, states: dict[str, str], *, from_squeue: bool) -> dict[str, str]:
        """`states` has each job's state, as squeue or sacct words it."""
        # squeue forgets a job some minutes after its end. The plugin then judges an UNKNOWN one by its outputs.
        self._listed |= states.keys()
        forgotten = dict.fromkeys(self._listed - states.keys(), "UNKNOWN") if from_squeue else {}
        # sacct also says PREEMPTED of a job that SLURM has put back in the queue, which must not be submitted twice.
        requeued = _queued_jobs() if not from_squeue and "PREEMPTED" in states.values() else set()

        def understood(job: str, state: str) -> str:
            if state == "PREEMPTED":
                return "PENDING" if requeued is None or job in requeued else "CANCELLED"
            return state.partition(" ")[0]  # "CANCELLED by 1000"

        return forgotten | {job: understood(job, state) for job, state in states.items()}


def _queued_jobs() -> set[str] | None:
    """None if SLURM does not answer."""
    command = ["squeue", "--user", str(os.getuid()), "--noheader", "--format=%i"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if done.returncode else set(done.stdout.split())
