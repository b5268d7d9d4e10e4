# On one machine, short jobs are forked from a process that has imported the large packages.

import atexit
from contextlib import ExitStack

from everylabel.common import fork_server

JOBS_WORTH_A_SERVER = 20


def start_fork_server():
    jobs = sum(1 for _ in workflow.dag.needrun_jobs())
    if jobs >= JOBS_WORTH_A_SERVER and workflow.local_exec and not workflow.deployment_settings.deployment_method:
        command = [sys.executable, PROJECT / "scripts" / "step.py", "--serve"]
        variables = {"PYTHONPATH": str(PROJECT / "src")} if (PROJECT / "src" / "everylabel").is_dir() else {}
        stack = ExitStack()
        stack.enter_context(fork_server.running(command, variables))
        atexit.register(stack.close)
