"""One real Prefect server for all of pytest's workers."""

import os
import subprocess
import sys

import pytest

from tests.support.projects import answers, free_port, wait_for

# The server ends with the pytest run that started it, however that ends.
_KEEPER = """import sys, psutil
from flows.guard import guarded
with guarded(sys.argv[2:]):
    psutil.Process(int(sys.argv[1])).wait()"""


@pytest.fixture(scope="session")
def server(once):
    """The environment that points at it."""

    def environment(home):
        return {
            "PREFECT_API_URL": f"http://127.0.0.1:{(home / 'port').read_text()}/api",
            "PREFECT_HOME": str(home),
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            "DO_NOT_TRACK": "true",
        }

    def start(home):
        (home / "port").write_text(port := str(free_port()))
        owner = os.getppid() if "PYTEST_XDIST_WORKER" in os.environ else os.getpid()
        command = "prefect", "--no-prompt", "server", "start", "--no-ui", "--port", port
        with (home / "server.log").open("w") as log:
            keeper = [sys.executable, "-c", _KEEPER, str(owner), *command]
            pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            subprocess.Popen(keeper, env=os.environ | environment(home), **pipes)
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/api/health"), "Prefect")

    return environment(once("prefect", start))


def ask(server, what, **query):
    import httpx

    url = f"{server['PREFECT_API_URL']}/{what}/filter"
    return httpx.post(url, json=query, trust_env=False).raise_for_status().json()
