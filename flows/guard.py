"""Running a command so that it stops, with all its children, when we stop or die.

A guard process leads the command's process group and reads a pipe from us. The pipe closes
however we end, SIGKILL included, and the guard then interrupts the whole group. Signalling
DVC alone would not do: it ignores SIGINT, and on SIGTERM leaves its stage running.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from flows.environment import python_module

GRACE_SECONDS = 120


def guarded(
    command: Sequence[str], **options: Any
) -> AbstractContextManager["subprocess.Popen[str]"]:
    return group_leader(python_module("flows.guard", *command), **options)


@contextmanager
def group_leader(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """The command must stop its process group when its stdin closes."""
    guard = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        start_new_session=True,
        text=True,
        errors="replace",
        **options,
    )
    try:
        yield guard
    finally:
        with suppress(KeyboardInterrupt):  # an impatient user may leave; the guard carries on
            guard.communicate()


def interrupt_group() -> None:
    os.killpg(0, signal.SIGINT)


def kill_group_later() -> None:
    time.sleep(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


def _stop_group_when_stdin_closes() -> None:
    os.read(0, 1)
    interrupt_group()
    kill_group_later()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, lambda *_: None)  # not SIG_IGN, which the command would inherit
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=_stop_group_when_stdin_closes, daemon=True).start()
    sys.exit(child.wait())
