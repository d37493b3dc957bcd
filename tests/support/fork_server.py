"""Runs commands and stages in copies of one process, which has imported the heavy libraries.

Importing torch, MLflow and DVC takes longer than most stages do. So each such process that a test
starts hands its arguments, folder, environment and pipes to this server, which forks and runs the
same module there. Tests about the processes themselves start them with `background`, and get
real ones.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress

import psutil
import stage_watch

LIBRARIES = (
    "alembic.command",
    "dvc.api",
    "dvc.cli.parser",
    "dvc.repo.reproduce",
    "matplotlib.backends.backend_svg",
    "mlflow.pyfunc",
    "mlflow.store.model_registry.sqlalchemy_store",
    "mlflow.store.tracking.sqlalchemy_store",
    "torch._dynamo",
)
# These read the environment as they are imported, or need an extra.
NOT_PRELOADED = (
    "__main__",
    "onnx",
    "hub",
    "huggingface_",
    "argos_splitter",
    "cluster",
    "pyfunc_model",
)


def serve(address):
    """It ends when its stdin does."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address)
    listener.listen(100)
    print("Listening.", flush=True)
    _preload()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
    while True:
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            _supervise(connection)
        connection.close()


def _preload():
    import pipeline
    from pipeline.tracking.store import MLFLOW_ENVIRONMENT

    os.environ.update(MLFLOW_ENVIRONMENT)
    ours = [module.name for module in pkgutil.walk_packages(pipeline.__path__, "pipeline.")]
    for name in (*LIBRARIES, *ours):
        if not any(word in name for word in NOT_PRELOADED):
            importlib.import_module(name)


def _supervise(connection):
    """Tells the client the exit status, and ends the work if the client is killed."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _, pipes, _, _ = socket.recv_fds(connection, 1, 3)
    order = json.loads(connection.makefile("rb").readline())
    worker = os.fork()
    if worker == 0:
        connection.close()
        _become(order, pipes)
        os._exit(_run(order["module"], order["arguments"]))
    for pipe in pipes:
        os.close(pipe)

    def kill_worker_when_client_leaves():
        connection.recv(1)
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)
        os._exit(0)

    threading.Thread(target=kill_worker_when_client_leaves, daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    connection.sendall(str(status % 256).encode())
    os._exit(0)


def _become(order, pipes):
    os.setsid()
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    os.chdir(order["folder"])
    os.environ.clear()
    os.environ.update(order["environment"])
    sys.stdout.reconfigure(line_buffering="PYTHONUNBUFFERED" in os.environ)
    # A stage looks among its ancestors for the flow that started it.
    ancestors = psutil.Process(order["pid"]).parents()
    psutil.Process.parents = lambda _: ancestors
    stage_watch.note_what_a_stage_opens([order["module"], *order["arguments"]])


def _run(module, arguments):
    sys.argv, status = [module, *arguments], 0
    if not hasattr(sys.modules.get(module), "__path__"):
        sys.modules.pop(module, None)  # or runpy would warn
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    if isinstance(status, str):
        print(status, file=sys.stderr)
        status = 1
    atexit._run_exitfuncs()
    sys.stdout.flush()
    return int(status)


if __name__ == "__main__":
    serve(sys.argv[1])
