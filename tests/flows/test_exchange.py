"""What a worker takes from the remotes, and gives back."""

import json
import sys

import pytest

from tests.support.corpora import write
from tests.support.prefect import ask
from tests.support.projects import clone, run, wait_for

FLOW = """import json, sys
from flows.training_flow import run_pipeline
run_pipeline(".", **json.loads(sys.argv[1]))"""


@pytest.fixture
def worker(project, tmp_path):
    project.publish(tmp_path / "origin.git", tmp_path / "storage")
    return clone(tmp_path / "origin.git", tmp_path / "worker")


def flow(worker, server, status=0, **parameters):
    asked = json.dumps({"stage": "prepare", "pull": True, "push": True} | parameters)
    return run(sys.executable, "-c", FLOW, asked, cwd=worker.root, env=server, status=status).stderr


def test_a_failed_push_loses_nothing_and_a_protected_branch_gets_a_neighbour(
    project, worker, server, tmp_path
):
    hook = write(tmp_path / "origin.git/hooks/update", "#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    worker.set("seed=77")  # as a run that was cancelled leaves it
    output = flow(worker, server, status=1, set={"data.sample_pairs": 2600})
    assert "Nothing is lost" in output
    assert "+seed: 77" in worker.git("stash", "show", "--patch")
    kept = worker.git("branch", "--list", "nmtflow/*")
    assert "sample_pairs: 2600" in worker.git("show", f"{kept}:params.yaml")

    hook.write_text('#!/bin/sh\ncase "$1" in refs/heads/nmtflow/*) ;; *) exit 1;; esac\n')
    output = flow(worker, server, set=["data.sample_pairs=2600"])
    project.git("fetch")
    project.git("switch", output.partition("git switch ")[2].split()[0])
    project.dvc("pull")
    assert project.metrics("prepare")["read"] == 2600
    assert worker.git("rev-parse", "--verify", kept)


def test_a_worker_keeps_its_own_files_and_names_what_it_cannot_find(worker, server):
    assert "no revision '--orphan'" in flow(worker, server, status=1, revision="--orphan")
    mine = write(worker / "data/mine.tsv", "a\tb\n")
    assert "`dvc pull` failed" in flow(worker, server, status=1)
    assert mine.read_text() == "a\tb\n"


def test_a_remote_run_is_refused_while_the_worker_would_miss_something(project, worker, server):
    def refusal(*more):
        return project.nmtflow("run", "--remote", *more, env=server, status=2).stderr

    assert "Did you mean train.dropout" in refusal("--set=train.dropuot=0.1")
    note = write(project / "data/new.tsv", "a\tb\n")
    assert "dvc add data" in refusal()
    note.unlink()
    project.set("seed=5")
    assert "params.yaml changed" in refusal()
    project.git("commit", "--all", "--message", "Seed")
    assert "not pushed" in refusal()


def test_a_scheduled_run_pulls_and_trains_nothing_that_is_up_to_date(worker, server):
    assert "no cron" in worker.nmtflow("worker", "--schedule=nightly", env=server, status=2).stderr
    named = {"deployments": {"name": {"any_": ["nightly"]}}}
    with worker.start("nmtflow", "worker", "--name=nightly", "--schedule=0 2 1 1 *", env=server):
        (planned, *_) = wait_for(lambda: ask(server, "flow_runs", **named), "a scheduled run")
    assert planned["expected_start_time"][5:16] == "01-01T02:00"
    asked = {key: planned["parameters"][key] for key in ("pull", "push")}
    assert "Running stage" not in flow(worker, server, stage=None, **asked)
