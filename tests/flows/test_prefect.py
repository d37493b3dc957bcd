import signal
from pathlib import Path

from tests.support.prefect import ask
from tests.support.projects import run, stages_run, wait_for


def is_interrupted(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("ShdPnd:")[2].split()[0], 16) & 1 << (signal.SIGINT - 1)


def test_the_flow_needs_no_server_and_runs_every_stage(finished):
    log = (finished / "../run.log").read_text()
    assert log.count("Running stage") == 9
    assert "Task run" not in log
    assert "tokens/s" in log
    assert "synthetic" in (finished / "artifacts/report.html").read_text()
    assert not list(finished.root.glob(".nmtflow/training/*")), "checkpoints go once recorded"


def test_the_flow_profiles_and_dvc_can_train_again_and_leaves_the_flow_nothing(project, server):
    output = project.nmtflow("run", "train", "--profile", "--set=train.max_steps=8", env=server)
    assert "aten::mm" in output.stderr
    client, (tracked,) = project.mlflow()
    assert "trace.json.gz" in [a.path for a in client.list_artifacts(tracked.info.run_id)]

    forced = project.dvc("repro", "--force", "--single-item", "train").stderr
    assert "step 1 " in forced and "Resuming" not in forced
    assert "aten::mm" not in forced, "the flow's request is not DVC's"
    assert stages_run(project.nmtflow("run", "train", env=server)) == []


def test_a_stages_mistake_exits_2_without_a_traceback(project, server):
    (project / "data/a.en").write_text("a\nb\n")
    (project / "data/a.de").write_text("a\n")
    settings = "--set=data.sample_pairs=0", "--set=data.train=[data/a.en, data/a.de]"
    output = project.nmtflow("run", *settings, env=server, status=2).stderr
    assert output.count("a.en has 2 lines but data/a.de has 1") == 1
    assert "Traceback" not in output
    assert "stages are prepare, filter" in project.nmtflow("run", "trian", status=2).stderr


def test_a_worker_trains_is_cancelled_and_resumes(project, server):
    project.set("train.max_steps=150", "train.validate_every=150")
    launch = "prefect", "deployment", "run", "nmtflow/demo"
    deployed = {
        "deployments": {"name": {"any_": ["demo"]}},
        "sort": "EXPECTED_START_TIME_DESC",
    }
    with project.start("nmtflow", "worker", env=server):
        wait_for(
            lambda: ask(server, "deployments", deployments=deployed["deployments"]),
            "the deployment",
        )
        run(*launch, env=server)
        project.wait_for_step(1)
        (trainer := project.processes("pipeline.stages train")[-1]).suspend()  # or it would finish
        run(
            "prefect",
            "flow-run",
            "cancel",
            ask(server, "flow_runs", **deployed)[0]["id"],
            env=server,
        )
        wait_for(lambda: is_interrupted(trainer), "the cancel to reach the trainer")
        trainer.resume()
        wait_for(lambda: ask(server, "flow_runs", **deployed)[0]["state_type"] == "CANCELLED", "it")
        wait_for(lambda: not project.processes("pipeline."), "the stage to stop")
        step = project.saved_step()
        assert step < 150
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
