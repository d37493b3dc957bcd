"""The services of deploy/compose.yaml, with its commands and settings, as processes on loopback."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from pipeline.project.settings import read_yaml
from tests.support.projects import answers, background, free_port, run, wait_for

DEPLOY = Path(__file__).parents[2] / "deploy"
PORTS = {"postgres": "5432", "prefect": "4200", "mlflow": "5000"}


class Services:
    def __init__(self, folder, stack, **variables):
        self.folder, self.stack, self.variables = folder, stack, variables
        self.ports = {usual: str(free_port()) for usual in PORTS.values()}
        self.described = read_yaml(DEPLOY / "compose.yaml")["services"]

    def local(self, text):
        text = re.sub(rf"\b({'|'.join(PORTS)}):(?=\d)", "127.0.0.1:", text)
        text = re.sub("|".join(self.ports), lambda found: self.ports[found[0]], text)
        text = text.replace("0.0.0.0", "127.0.0.1").replace("/data/", f"{self.folder}/")
        return re.sub(r"\$\{(\w+)[^}]*}", lambda found: self.variables.get(found[1], ""), text)

    def environment(self, name):
        return {k: self.local(v) for k, v in self.described[name]["environment"].items()}

    def start(self, name, *flags, **more):
        command = [*map(self.local, self.described[name]["command"]), *flags]
        more |= {"PATH": f"{DEPLOY}{os.pathsep}{os.environ['PATH']}"}
        options = {"env": self.environment(name) | more, "log": self.folder / f"{name}.log"}
        return self.stack.enter_context(background(*command, cwd=self.folder, **options))

    def wait_until_healthy(self, name):
        url = re.search("http://[^']+", self.local(self.described[name]["healthcheck"]["test"][-1]))
        wait_for(lambda: answers(url[0]), name)

    def start_postgres(self):
        found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
        if not (initdb := next(filter(None, found), None)):
            pytest.skip("PostgreSQL is not installed")
        programs = Path(initdb).resolve().parent
        home = self.stack.enter_context(TemporaryDirectory())
        owner = {"cwd": home} | ({"user": "nobody"} if os.geteuid() == 0 else {})  # it refuses root
        shutil.chown(home, owner.get("user", os.geteuid()))
        user, password = self.environment("postgres").values()
        Path(home, "password").write_text(password)
        login = f"--username={user}", "--pwfile=password", "--auth=scram-sha-256"
        run(initdb, "db", "--no-sync", "--encoding=UTF8", "--locale=C", *login, **owner)
        port = self.ports["5432"]
        command = programs / "postgres", "-F", "-D", "db", "-h", "127.0.0.1", "-p", port, "-k", home
        self.stack.enter_context(background(*command, log=self.folder / "postgres.log", **owner))
        where = "--host=127.0.0.1", f"--port={port}", f"--username={user}", "--dbname=postgres"
        wait_for(lambda: not subprocess.call([programs / "pg_isready", "-q", *where]), "PostgreSQL")
        script = "--set=ON_ERROR_STOP=1", f"--file={DEPLOY / 'databases.sql'}"
        run(programs / "psql", *where, *script, env={"PGPASSWORD": password})

    def start_s3(self):
        """Returns its address. It has a bucket called `models`."""
        import httpx

        url = f"http://127.0.0.1:{(port := free_port())}"
        command = sys.executable, "-m", "moto.server", "--host=127.0.0.1", f"--port={port}"
        self.stack.enter_context(background(*command, log=self.folder / "s3.log"))
        wait_for(lambda: answers(url), "the S3 server")
        httpx.put(f"{url}/models", trust_env=False).raise_for_status()
        return url


@contextmanager
def services(folder, **variables):
    folder.mkdir()
    with ExitStack() as stack:
        yield Services(folder, stack, POSTGRES_PASSWORD="secret", **variables)
