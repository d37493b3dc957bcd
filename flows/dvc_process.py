"""One process for all of a flow's DVC commands, since DVC takes longer to start than most do.

Each line on stdin holds a command's arguments as JSON. After the command's own output comes a line
with its status. Like `guard.py`, it leads a process group, and stops that when stdin closes.
"""

import json
import os
import signal
import threading
from contextlib import suppress
from queue import SimpleQueue

from flows.guard import interrupt_group, kill_group_later

STATUS_PREFIX = "\0status "


def _read_commands(descriptor: int, commands: SimpleQueue[list[str] | None]) -> None:
    with open(descriptor, encoding="utf-8") as lines:
        for line in lines:
            commands.put(json.loads(line))
    interrupt_group()
    commands.put(None)  # DVC ignores the interrupt while a stage runs
    kill_group_later()


def main() -> None:
    commands: SimpleQueue[list[str] | None] = SimpleQueue()
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # or a stage could read our commands
    threading.Thread(target=_read_commands, args=[pipe, commands], daemon=True).start()
    from dvc.cli import main as run_dvc

    for arguments in iter(commands.get, None):
        print(f"\n{STATUS_PREFIX}{run_dvc(arguments)}", flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt, BrokenPipeError):
        main()
