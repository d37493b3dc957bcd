import httpx
import pytest

from tests.support.projects import answers, background, free_port, run, stages_run, wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The environment that points at a real Prefect server."""
    home, port = tmp_path_factory.mktemp("prefect"), free_port()
    environment = {
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_WORKER_QUERY_SECONDS": "1",
        "DO_NOT_TRACK": "true",
    }
    command = "prefect", "--no-prompt", "server", "start", "--no-ui", "--port", port
    with background(*command, env=environment, log=home / "server.log"):
        wait_for(lambda: answers(f"{environment['PREFECT_API_URL']}/health"), "Prefect")
        yield environment


def ask(server, what, **query):
    url = f"{server['PREFECT_API_URL']}/{what}/filter"
    return httpx.post(url, json=query, trust_env=False).raise_for_status().json()


def test_the_flow_needs_no_server_and_runs_every_stage(finished, shared_folder):
    log = (shared_folder / "finished.log").read_text()
    assert log.count("Running stage") == 8
    assert "Task run" not in log
    assert "tokens/s" in log
    assert "synthetic" in (finished / "artifacts/report.html").read_text()
    assert not list(finished.root.glob(".nmtflow/training/*")), "checkpoints go once evaluated"


def test_dvc_leaves_nothing_for_the_flow_to_do(project, server):
    project.set("train.max_steps=3")
    project.dvc("repro", "train")
    assert stages_run(project.nmtflow("run", "train", env=server)) == []


def test_a_stages_mistake_exits_2_without_a_traceback(project, server):
    (project / "data/a.en").write_text("a\nb\n")
    (project / "data/a.de").write_text("a\n")
    settings = "--set=data.sample_pairs=0", "--set=data.train=[data/a.en, data/a.de]"
    output = project.nmtflow("run", *settings, env=server, status=2).stderr
    assert output.count("a.en has 2 lines but data/a.de has 1") == 1
    assert "Traceback" not in output
    assert "stages are prepare, reverse" in project.nmtflow("run", "trian", status=2).stderr


def test_profile_prints_operators_and_attaches_the_trace(project, server):
    output = project.nmtflow("run", "train", "--profile", "--set=train.max_steps=8", env=server)
    assert "aten::mm" in output.stderr
    client, (tracked,) = project.mlflow()
    assert "trace.json.gz" in [a.path for a in client.list_artifacts(tracked.info.run_id)]


def test_a_worker_trains_is_cancelled_and_resumes(project, server):
    project.set("train.max_steps=1000", "train.validate_every=1000", "train.batch_tokens=100")
    launch = "prefect", "deployment", "run", "nmtflow/demo"
    deployed = {
        "flow_runs": {"deployment_id": {"is_null_": False}},
        "sort": "EXPECTED_START_TIME_DESC",
    }
    with project.start("nmtflow", "worker", env=server):
        wait_for(lambda: ask(server, "deployments"), "the deployment")
        run(*launch, env=server)
        project.wait_for_step(1)
        run(
            "prefect",
            "flow-run",
            "cancel",
            ask(server, "flow_runs", **deployed)[0]["id"],
            env=server,
        )
        wait_for(lambda: ask(server, "flow_runs", **deployed)[0]["state_type"] == "CANCELLED", "it")
        wait_for(lambda: not project.processes("pipeline."), "the stage to stop")
        step = project.saved_step()
        assert step < 1000
        run(*launch, "--watch", "--watch-interval=1", env=server)

    mine = {"flow_run_id": {"any_": [ask(server, "flow_runs", **deployed)[0]["id"]]}}
    messages = [log["message"] for log in ask(server, "logs", logs=mine)]
    assert f"Resuming from step {step}." in messages
    artifacts = {a["key"]: a["data"] for a in ask(server, "artifacts", artifacts=mine)}
    assert str(project.metrics("evaluate")["bleu"]) in artifacts["scores"]
    _, (tracked,) = project.mlflow()
    assert tracked.info.run_id in artifacts["mlflow-run"]


def test_a_worker_needs_a_server(finished):
    assert "PREFECT_API_URL" in finished.nmtflow("worker", status=2).stderr
