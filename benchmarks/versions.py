"""Today's code and the first release's, each in a worker process."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import environ
from pathlib import Path
from typing import Any, Protocol

RELEASE = "ee6bdf6"
TODAY = Path(__file__).parents[1]


class Ask(Protocol):
    def __call__(self, method: str, *arguments: object) -> Any: ...


def released_code() -> Path:
    """Unpacked from git once. For a machine without the history, copy this folder along."""
    folder = TODAY / "benchmarks/work" / RELEASE
    if not (folder / "flows").exists():
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=TODAY)
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


@contextmanager
def working(
    code: Path,
    task: Mapping[str, object],
    fast: bool | None = False,
    counting: bool = False,
) -> Iterator[Ask]:
    """`task` has the arguments of `benchmarks.worker.Worker`, whose methods can then be asked."""
    settings = json.dumps({**task, "fast": fast, "counting": counting}, default=str)
    command = [sys.executable, "-P", str(TODAY / "benchmarks/worker.py"), settings]
    environment = {**environ, "PYTHONPATH": str(code), "KINETO_LOG_LEVEL": "9"}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True) as process:

        def ask(method: str, *arguments: object) -> Any:
            assert process.stdin and process.stdout
            print(json.dumps([method, *arguments]), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise RuntimeError(f"The worker for {code} failed; its error is above.")
            return json.loads(answer)

        yield ask
