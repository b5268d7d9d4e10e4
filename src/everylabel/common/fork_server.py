"""Imports the large packages once, and forks a process for each short job of a local run.

Even in batches, imports are two fifths of the demo's time. A job that finds no server runs by itself, to the same end.
multiprocessing's fork server cannot do this: it serves only its own parent, and jobs are started by a shell.
"""

import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from threading import Thread

ADDRESS_VARIABLE = "EVERYLABEL_FORK_SERVER"
PRELOADED = (
    *("torch", "seaborn", "sklearn.datasets", "nltk", "networkx", "pydantic.main", "tqdm"),
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf", "fontTools.subset"),
)
# Numerical libraries read these as they are imported, so the server suits only jobs with one thread.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_STREAMS = (0, 1, 2)
_ENDED_WELL = b"+"


@contextmanager
def running(command: Sequence[str | Path], variables: Mapping[str, str]) -> Iterator[None]:
    """`command` calls `serve`. Processes that are started inside the block find it."""
    with tempfile.TemporaryDirectory(prefix="everylabel-") as folder:  # which only this user can enter
        os.environ[ADDRESS_VARIABLE] = str(Path(folder, "jobs"))
        with subprocess.Popen(command, stdin=subprocess.PIPE, env={**os.environ, **_ONE_THREAD, **variables}):
            yield
        del os.environ[ADDRESS_VARIABLE]


def serve(packages: Sequence[str] = PRELOADED) -> socket.socket:
    """Returns in a new process for each job, which has the job's arguments, folder, environment and streams.

    The server ends when its standard input closes, as it also does when its parent is killed.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C needs no traceback from here
    for package in packages:
        import_module(package)
    gc.freeze()  # or a collection in each fork would copy all its memory
    listener = socket.socket(socket.AF_UNIX)
    with suppress(OSError):  # such as a TMPDIR too long for an address
        listener.bind(os.environ[ADDRESS_VARIABLE])
        listener.listen()
        while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
            job, _ = listener.accept()
            if os.fork() == 0:
                listener.close()
                return _become(job)
            job.close()
            os.waitpid(-1, os.WNOHANG)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)


def _become(job: socket.socket) -> socket.socket:
    for own, given in zip(_STREAMS, socket.recv_fds(job, 1, len(_STREAMS))[1], strict=True):
        os.dup2(given, own)
        os.close(given)
    sys.argv, folder, environment = json.loads(job.makefile().readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def end_with_the_job() -> None:
        job.recv(1)
        os.kill(os.getpid(), signal.SIGTERM)

    Thread(target=end_with_the_job, daemon=True).start()
    return job


def report_success(job: socket.socket) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the job's own end follows at once
    job.sendall(_ENDED_WELL)


def hand_over() -> int | None:
    """Has the server run this process's arguments, and gives the exit status. None if there is no suitable server."""
    if ADDRESS_VARIABLE not in os.environ or os.environ.get("OMP_NUM_THREADS") != "1":
        return None
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(os.environ[ADDRESS_VARIABLE])
        except OSError:  # it is still importing
            return None
        socket.send_fds(server, [b" "], _STREAMS)
        server.sendall(json.dumps([sys.argv, str(Path.cwd()), dict(os.environ)]).encode() + b"\n")
        return int(server.recv(1) != _ENDED_WELL)
