"""On a whole project that the first release made."""

import json
import re
import shutil

import pytest

from pipeline.project import upgrade
from pipeline.project.graph import Graph
from pipeline.project.params import flatten_settings
from pipeline.project.recipes import recipe_document
from pipeline.project.settings import read_yaml
from tests.support.projects import stages_run

UNFINISHED = "model.width=8", "train.max_steps=24"  # stopped at step 5
OWN_STAGE = """  # Our own.
  count:
    cmd: "wc -l artifacts/corpus/train.tsv > count.txt"
    deps: [artifacts/corpus]
    outs: [count.txt]

plots:"""


def files(project):
    return [(project / name).read_bytes() for name in ("dvc.yaml", "params.yaml", "dvc.lock")]


def stale(project):
    return set(json.loads(project.dvc("status", "--json").stdout))


def declared(project):
    stages = Graph(project / "dvc.yaml").stages.items()
    return {name: (set(s.deps), set(s.params), set(s.outs)) for name, s in stages}


def test_an_old_project_runs_as_it_is_and_resumes_its_training(released):
    released.set(*UNFINISHED)
    graph = (released / "dvc.yaml").read_bytes()
    released.stage("tokenize")
    released.dvc("checkout", "--force")
    refusal = released.nmtflow("run", "--set=translate.placeholders=[x]", status=2).stderr
    assert "translate.placeholders" in refusal and "nmtflow upgrade" in refusal
    assert (
        "nmtflow upgrade" in released.nmtflow("run", "--set=filter.enabled=true", status=2).stderr
    )
    assert "Resuming from step 5." in released.dvc("repro", "train").stderr
    assert (released / "dvc.yaml").read_bytes() == graph


def test_an_upgrade_keeps_what_is_the_users_and_retrains_nothing(released, finished):
    released.edit("dvc.yaml", "\nplots:", OWN_STAGE)
    released.edit("dvc.yaml", "- artifacts/corpus\n", "- artifacts/corpus  # from the agency\n")
    released.edit("params.yaml", "\nexport:", "\n# Ask Legal first.\nexport:")
    released.dvc("repro", "count")
    before, weights = files(released), released.weights()
    shown = released.nmtflow("upgrade", "--check", status=1).stdout
    assert "+  - graph_version: " in shown and "+  tokenized: false" in shown
    assert files(released) == before

    assert released.nmtflow("upgrade").stdout == shown
    graph, settings = ((released / name).read_text() for name in ("dvc.yaml", "params.yaml"))
    assert OWN_STAGE in graph
    assert graph.count("# from the agency") == before[0].count(b"# from the agency")
    changed = [line for line in before[1].decode().splitlines() if line not in settings]
    assert [line.split(":")[0].strip() for line in changed] == ["format_version", "consistency"]
    assert re.search(r"consistency: auto +# about 2 helps", settings)
    assert "t5-small\n\n# Ask Legal first.\nexport:" in settings
    found, wanted = read_yaml(released / "params.yaml"), recipe_document(None)
    assert dict(flatten_settings(found)).keys() == dict(flatten_settings(wanted)).keys()
    assert declared(released) == declared(finished) | {"count": declared(released)["count"]}
    assert stale(released) == set()
    assert "up to date" in released.nmtflow("upgrade", "--check").stderr

    (released / "data/held.tsv").rename(released / "data/renamed.tsv")
    (released / "data/memory.tsv").rename(released / "data/2026.tsv")
    released.set("data.test=[{name: news, files: [data/renamed.tsv]}]", "data.train=data/2026.tsv")
    rerun = set(stages_run(released.dvc("repro")))
    assert rerun == {"prepare", "count", "evaluate", "export", "report"}
    assert released.weights() == weights
    assert released.undeclared_opens() == set()


def test_an_upgrade_records_no_stale_stage_and_keeps_an_unfinished_training(released):
    released.set(*UNFINISHED)
    assert "still to run: train." in released.nmtflow("upgrade").stderr
    assert stale(released) == {"train"}
    assert "Resuming from step 5." in released.dvc("repro", "train").stderr


def test_an_upgrade_that_cannot_finish_changes_nothing(released, monkeypatch):
    before, run_tool = files(released), upgrade.run_tool

    def interrupted(command):
        output = run_tool(command)
        if "commit" in command:
            raise KeyboardInterrupt
        return output

    monkeypatch.chdir(released.root)
    monkeypatch.setattr(upgrade, "run_tool", interrupted)
    with pytest.raises(KeyboardInterrupt):
        upgrade.Upgrade().apply()
    assert stale(released) == set()
    shutil.rmtree(released / "artifacts/model")
    assert "`dvc pull` fetches it" in released.nmtflow("upgrade", status=2).stderr
    assert files(released) == before
