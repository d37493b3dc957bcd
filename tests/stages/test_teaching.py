"""Whole projects that learn from a teacher's translations of plain text."""

import json
import os
import shutil
import signal
import threading
from collections import Counter

import pytest

from benchmarks.chat_server import MODEL, chat_server, completion
from pipeline import UserError
from pipeline.corpus.dataset import Dataset
from pipeline.corpus.keys import loose_keys
from pipeline.corpus.prepared import PreparedCorpus, TrainingCorpus
from pipeline.corpus.sample import generate_pairs
from pipeline.corpus.seen import read_seen, were_seen
from pipeline.project.importing import licence_of
from pipeline.project.validation import validate_params
from tests.support.corpora import write
from tests.support.projects import SMALL_SETTINGS, Project, clone, nmtflow, stages_run, wait_for

KEY = {"NMTFLOW_TEACHER_KEY": "secret-key-12345"}
GERMAN = dict(generate_pairs(1500, 3))
SOURCES = list(GERMAN)


def test_from_text_alone_through_a_kill_to_an_export_and_a_clone_without_the_teacher(tmp_path):
    first, more = SOURCES[:-50], SOURCES[-50:]
    asked = []
    may_go_on = threading.Event()

    def respond(request):
        assert request.headers["authorization"] == f"Bearer {KEY['NMTFLOW_TEACHER_KEY']}"
        if len(asked) == 300 and not may_go_on.is_set():
            asked.append(None)
            may_go_on.wait()
            return None
        asked.append(request.source)
        preamble = "Sure:\n" if request.source == first[0] else ""
        return completion(preamble + GERMAN[request.source])

    settings = [*SMALL_SETTINGS[1:], "data.test_pairs=30", "runtime.teacher_requests=1"]
    with chat_server(respond) as address:
        text = write(tmp_path / "news.txt", "\n".join(first))
        options = "--source=en", "--target=de", f"--teacher={address}", f"--text={text}"
        nmtflow("init", tmp_path / "demo", *options, *(f"--set={each}" for each in settings))
        project = Project(tmp_path / "demo")
        with project.start("dvc", "repro", env=KEY) as process:
            wait_for(lambda: process.poll() or None in asked, "300 answers")
            os.killpg(process.pid, signal.SIGKILL)
            project.wait_until_quiet()
        may_go_on.set()
        printed = project.nmtflow("run", env=KEY)
        assert Counter(asked) == Counter([*first, None])
        assert f"has {len(first) - 300:,} sentences to translate: roughly" in printed.stderr
        assert project.metrics("prepare")["teacher"]["dropped"] == {"chatter": 1}
        assert project.undeclared_opens() == set()

        files = [path for path in project.root.rglob("*") if path.is_file()]
        assert not any(b"secret-key" in path.read_bytes() for path in files)
        assert "secret-key" not in printed.stdout + printed.stderr

        assert printed.stdout.count("(agreement with the teacher)") == 2
        card = (project / "artifacts/export/README.md").read_text()
        report = (project / "artifacts/report.html").read_text()
        assert "agreement with the teacher" in card and f"a teacher, `{MODEL}`" in card
        assert "agreement with the teacher" in report and f"The teacher, {MODEL}" in report
        assert address not in (project / "artifacts/export/nmtflow.json").read_text()
        assert "with your memory" not in report
        assert project.mlflow()[1][-1].data.tags["test_references"] == "teacher"
        assert "Test BLEU measures agreement" in project.nmtflow("models").stdout
        lines = project.nmtflow("translate", "--json", input="\n".join(first[1:20])).stdout
        assert all(json.loads(line)["review"] for line in lines.splitlines())

        project.set("distillation.teacher=http://127.0.0.1:1/moved")
        assert "train" not in stages_run(project.dvc("repro", "train"))
        project.set(f"distillation.teacher={address}")
        project.dvc("commit", "--force")
        project.publish(tmp_path / "origin.git", tmp_path / "storage")
        second = clone(tmp_path / "origin.git", tmp_path / "second")
        second.dvc("pull")
        write(second / "data/teacher_text/news.txt", "\n".join(SOURCES))
        asked.clear()
        second.dvc("repro", "prepare", env=KEY)
        assert sorted(asked) == sorted(more)
        test_set = "artifacts/corpus/test.tsv"
        assert (second / test_set).read_text() == (project / test_set).read_text()

    shutil.rmtree(second / ".nmtflow")
    second.set("cleaning.max_characters=900", "train.max_steps=5")
    assert {"prepare", "train"} <= set(stages_run(second.dvc("repro", "train")))


def test_a_model_teaches_text_beside_a_corpus(project):
    corpus = PreparedCorpus(project / "artifacts/corpus")
    own = [corpus.held_out("test").sources[0], next(corpus.training().rows())[0]]
    lines = [*own, *(pair.source for pair in generate_pairs(9000, 7))]
    write(project / "data/more.txt", "\n".join(lines))
    shutil.copytree(project / "artifacts/export", project / "data/teacher")
    project.set("distillation.teacher=data/teacher", "distillation.text=data/more.txt")
    project.set("distillation.max_sentences=6500", "export.teacher_licence=MIT")
    project.set("train.max_steps=60")
    printed = project.dvc("repro").stderr
    assert (
        printed.index("to translate") < printed.index("the teacher scores") < printed.index("Kept")
    )

    (generated,) = TrainingCorpus.all_directions(project / "artifacts/generated")
    sources = [source for source, _ in generated.rows()]
    assert project.metrics("prepare")["teacher"]["sentences"] == 6500 >= len(sources) > 5000
    assert not set(loose_keys(own)) & set(loose_keys(sources))
    assert were_seen(sources, read_seen(project / "artifacts/model")).all()
    (_, own_weight), (_, taught_weight) = Dataset(project / "artifacts/dataset").parts
    assert own_weight > taught_weight == 1

    beside = project.metrics("export")["teacher"]
    (quality,) = beside["quality"].values()
    assert quality["teacher_bleu"] > quality["student_bleu"]  # after only 60 steps
    assert beside["teacher_sentences_per_second"] > 0 and beside["teacher_size_mb"] > 0
    assert "against_teacher" not in project.metrics("evaluate")
    assert "The teacher's licence is `MIT`" in (project / "artifacts/export/README.md").read_text()


def test_a_fluent_teacher_that_does_not_translate_is_stopped_on_validation(project):
    write(project / "data/more.txt", "\n".join(SOURCES))
    unrelated = list(GERMAN.values())
    with chat_server(lambda _: completion(unrelated.pop())) as address:
        project.set(f"distillation.teacher={address}", "distillation.teacher_model=m")
        project.set("distillation.text=data/more.txt")
        assert "its answers to other sentences" in project.stage("prepare", status=2).stderr
    assert len(GERMAN) - len(unrelated) <= 30


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"text": "data/a.txt"}, "needs a distillation.teacher"),
        ({"text": "data/a.txt", "teacher": "http://localhost:1/v1"}, "teacher_model"),
        ({"teacher": "http://localhost:1/v1", "teacher_model": "m"}, "needs distillation.text"),
        ({"teacher": "https://me:hunter2@localhost/v1"}, "no password"),
        ({"teacher": "https://localhost/v1?key=hunter2"}, "no password"),
        ({"teacher": "data/teacher"}, "list files in data.train"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(UserError, match=message) as refusal:
        validate_params({"data": {"source": "en", "target": "de"}, "distillation": settings})
    assert "hunter2" not in str(refusal.value)


def test_a_teachers_translations_never_become_an_exports_memory():
    settings = {
        "data": {"source": "en", "target": "de"},
        "distillation": {"teacher": "data/teacher", "text": "data/a.txt"},
        "export": {"memory": True},
    }
    with pytest.raises(UserError, match="approved"):
        validate_params(settings)


def test_the_licence_comes_from_the_teachers_card(tmp_path):
    assert licence_of(tmp_path) is None
    write(tmp_path / "README.md", "---\nlicense: apache-2.0\n---\n# A model\n")
    assert licence_of(tmp_path) == "apache-2.0"
