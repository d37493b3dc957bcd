import shutil

from pipeline.corpus.keys import loose_keys
from pipeline.corpus.prepared import HeldOut, rows_by_name
from pipeline.corpus.prepared_rows import read_rows
from pipeline.evaluation.comparison.comparison import Comparison
from pipeline.evaluation.comparison.systems import SystemOutput
from pipeline.evaluation.comparison.test_sets import TestSet as Sentences
from pipeline.tracking.delivery_process import deliver_pending
from pipeline.tracking.store import Store
from tests.support.corpora import write


def test_a_run_beside_an_export(finished):
    _, (run,) = finished.mlflow()
    printed = finished.nmtflow("compare", run.info.run_name, "artifacts/export", "--beam=1").stdout
    assert f"BLEU  {finished.metrics('evaluate')['bleu']:.2f} ±" in printed
    settings = printed.partition("Settings that differ")[2].partition("Speed")[0]
    assert settings.split() == ["A", "B", "evaluate.beam", "5", "1"]
    assert "training, peak MB" in printed and "translation, host MB" in printed


def test_the_page_shows_changed_sentences_as_text(finished, tmp_path):
    lines = (finished / "artifacts/evaluation/test.txt").read_text().splitlines()
    worse = write(tmp_path / "worse", "\r\n".join(["<script>x</script>"] * 10 + lines[10:]))
    page = tmp_path / "page.html"
    printed = finished.nmtflow("compare", "artifacts/evaluation/test.txt", worse, "--html", page)
    assert "A is better" in printed.stdout
    assert "Scores by sentence length" in page.read_text()
    assert page.read_text().count("&lt;script&gt;") == 10
    assert "<script" not in page.read_text()


def test_runs_on_different_test_sets_are_scored_on_what_neither_trained_on(released, finished):
    shutil.copytree(finished / ".nmtflow/runs", released / ".nmtflow/runs", dirs_exist_ok=True)
    deliver_pending(Store(released.root))
    _, runs = released.mlflow()
    names = [run.info.run_id for run in runs if run.info.status == "FINISHED"]
    printed = released.nmtflow("compare", *names, "--beam=1").stdout
    # The released run has no record of its training text, so only its own test set is safe.
    trained = set(loose_keys(row[0] for row in read_rows(finished / "artifacts/corpus/train.tsv")))
    test = {row[0] for row in read_rows(released / "artifacts/corpus/test.tsv")}
    fair = sum(key not in trained for key in loose_keys(test))
    assert "both were pooled" in printed and f"est set, {fair} sentences" in printed


def test_what_a_model_trained_on_is_left_out_or_named(project, tmp_path):
    shutil.copytree(project / "artifacts/model", tmp_path / "old")
    project.nmtflow("redraw")
    project.stage("prepare")
    test = list(read_rows(project / "artifacts/corpus/test.tsv"))
    perfect = write(tmp_path / "perfect", "".join(f"{row[1]}\n" for row in test))
    printed = project.nmtflow("compare", tmp_path / "old", perfect, "--beam=1").stdout
    seen = int(printed.partition("trained on ")[2].split()[0])
    assert seen > len(test) / 2 and f"est set, {len(test) - seen} sentences" in printed
    assert "100.00" in printed


def test_each_named_set_is_judged_against_all_its_references():
    first = [f"one number {n} of this set" for n in range(80)]
    second = [f"two number {n} of this set" for n in range(80)]
    parts = rows_by_name({"news": 50, "law": 30})
    test = Sentences(HeldOut([""] * 80, [first, second]), "en", "de", parts)
    a = SystemOutput("a", first)
    b = SystemOutput("b", second[:50] + ["no"] * 30)
    findings = Comparison(a, b, test).findings()
    assert [(finding.title, finding.differences[0].scores) for finding in findings[1:]] == [
        ("news", (100, 100)),
        ("law", (100, 0)),
    ]
    assert "nrefs:2" in findings[0].differences[0].signature
