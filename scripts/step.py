"""Runs the script that is named first, with less of Python's own overhead. Each script also runs by itself.

Collecting garbage during imports, and taking every module apart at the end, are a third of a short job's time.
"""

import atexit
import gc
import os
import runpy
import sys
from pathlib import Path

from everylabel.common import fork_server

# These gain nothing from a quick start, and must get their signals and their GPU as processes of their own.
LONG = ("download", "flickr_crawl", "finetune", "pretrain", "budget_finetune")
has_ended_well, job = False, None


@atexit.register  # before any other handler, and so run after them all
def leave_at_once() -> None:
    if has_ended_well:
        sys.stdout.flush()
        if job:
            fork_server.report_success(job)
        os._exit(0)


if __name__ == "__main__":
    gc.disable()  # until `run_step`
    if sys.argv[1] == "--serve":
        job = fork_server.serve(sys.argv[2:] or fork_server.PRELOADED)
    elif sys.argv[1] not in LONG and (status := fork_server.hand_over()) is not None:
        sys.exit(status)
    sys.argv.pop(0)
    runpy.run_path(str(Path(__file__).with_name(f"{sys.argv[0]}.py")), run_name="__main__")
    has_ended_well = True
