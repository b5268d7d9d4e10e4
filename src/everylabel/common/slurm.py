"""What a job and its submitter need to know of SLURM."""

import os
import subprocess
from collections.abc import Callable, Iterable


def job_asked_for_gpu() -> bool:
    counts = (os.getenv(name, "0") for name in ("SLURM_GPUS", "SLURM_GPUS_ON_NODE"))
    return any(count != "0" for count in counts) or "SLURM_JOB_GPUS" in os.environ  # the cards' numbers, from 0


class JobStates:
    """Words SLURM's answers so that Snakemake's plugin keeps each job until its end, and notices that end.

    Version 2.8.0 of the plugin would wait for ever after some endings, and after a poll that got no answer.
    """

    def __init__(self, warn: Callable[[str], None] = lambda _: None) -> None:
        self._warn = warn
        self._active: set[str] = set()
        self._listed: set[str] = set()
        self._is_in_outage = False

    def note_active(self, jobs: Iterable[str]) -> None:
        """The jobs that the next poll is about."""
        self._active = set(jobs)

    def translate(self, states: dict[str, str] | None, *, from_squeue: bool) -> dict[str, str]:
        """`states` has each job's state, as squeue or sacct words it. It is None if the poll failed."""
        if states is None:
            if not self._is_in_outage:
                self._warn("SLURM does not answer. Its jobs count as running, and it will be asked until it does.")
            self._is_in_outage = True
            self._listed |= self._active  # a long outage can hide a job's whole life from us
            return {}  # the plugin keeps waiting for a job that an answer leaves out
        if self._is_in_outage:
            self._warn("SLURM answers again.")
        self._is_in_outage = False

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
    """The ids of the user's jobs in the queue, or None if SLURM does not answer."""
    command = ["squeue", "--user", str(os.getuid()), "--noheader", "--format=%i"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if done.returncode else set(done.stdout.split())
