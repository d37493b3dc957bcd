"""Measures what a student learns from t5-small, on English text with no translation.

    python -m benchmarks.teacher DATA alone 30000      with no parallel text, on so many sentences
    python -m benchmarks.teacher DATA memory 100000    beside LibreOffice's memory
    python -m benchmarks.teacher DATA ntrex MODEL      scores a model, or the teacher, on NTREX
    python -m benchmarks.teacher DATA speed MODEL      times a model and the teacher on NTREX

Projects are made in the current folder, and share their teacher's answers.
"""

import argparse
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from sacremoses import MosesDetokenizer

from benchmarks.projects import run_tool
from pipeline.evaluation.scores import score
from pipeline.model.any_model import TranslateLines, open_translators
from pipeline.project import layout
from pipeline.project.importing import import_model
from pipeline.text.directions import Direction
from pipeline.text.lines import read_aligned_lines, read_lines

TEACHER = "google-t5/t5-small"
DIRECTION = Direction("en", "de")
TEXT = Path("english")
BEAM = 5
TIMED_PARTS = 10


def write_text(data: Path) -> None:
    """The text is the news and speeches of english/, and the English side of IWSLT's talks."""
    TEXT.mkdir()
    for path in data.glob("english/*.gz"):
        shutil.copyfile(path, TEXT / path.name)
    detokenizer = MosesDetokenizer("en")
    with (TEXT / "talks.txt").open("w", encoding="utf-8") as file:
        for line in read_lines(data / "iwslt15/train.en.gz"):
            tokens = line.replace(" &apos;", "&apos;").split()
            file.write(detokenizer.detokenize(tokens) + "\n")


def make_project(data: Path, kind: str, sentences: int, settings: list[str]) -> Path:
    project = Path(f"{kind}-{sentences}")
    if project.exists():
        return project
    if not TEXT.exists():
        write_text(data)
    arguments = ["--source=en", "--target=de", f"--teacher={TEACHER}", f"--text={TEXT}"]
    if kind == "memory":
        for split in ("train", "valid", "test"):
            arguments.append(f"--{split}={data}/libreoffice/{split}.tmx.gz")
    for setting in ["runtime.threads=1", f"distillation.max_sentences={sentences}", *settings]:
        arguments.append(f"--set={setting}")
    run_tool("nmtflow", "init", project, *arguments)

    store = layout.SCRATCH / layout.ANSWER_STORE
    finished_stores = [
        path for path in Path().glob(f"*/{store}") if (path.parents[1] / layout.LOCK).exists()
    ]
    if finished_stores:
        (project / layout.SCRATCH).mkdir()
        shutil.copy(max(finished_stores, key=lambda path: path.stat().st_size), project / store)
    return project


def open_int8(model: str, folder: Path, beam: int) -> TranslateLines:
    """Each model runs in CTranslate2 INT8 on one thread, from text to text."""
    import_model(model, folder, [DIRECTION], trainable=False)
    return open_translators(folder, "cpu", 1, beam, int8=True)[DIRECTION]


def score_on_ntrex(data: Path, model: str, beam: int = BEAM) -> None:
    files = [data / "ntrex/newstest2019-src.eng.txt", data / "ntrex/newstest2019-ref.deu.txt"]
    sources, references = read_aligned_lines(files)
    with TemporaryDirectory() as scratch:
        translations = open_int8(model, Path(scratch, "model"), beam)(sources)
    scores = score(translations, [references], DIRECTION.target)
    print(f"{model}, beam {beam}: BLEU {scores.bleu}, chrF {scores.chrf}")


def compare_speeds(data: Path, student: str, beam: int) -> None:
    """The two take turns, since a shared machine's speed drifts."""
    sources = list(read_lines(data / "ntrex/newstest2019-src.eng.txt"))
    seconds = {student: 0.0, TEACHER: 0.0}
    with TemporaryDirectory() as scratch:
        translators = {
            student: open_int8(student, Path(scratch, "student"), beam),
            TEACHER: open_int8(TEACHER, Path(scratch, "teacher"), beam),
        }
        for part in range(TIMED_PARTS):
            for model, translate in translators.items():
                started = time.perf_counter()
                translate(sources[part::TIMED_PARTS])
                seconds[model] += time.perf_counter() - started
    for model, taken in seconds.items():
        print(f"{model}, beam {beam}: {len(sources) / taken:.1f} sentences a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("kind", choices=["alone", "memory", "ntrex", "speed"])
    parser.add_argument("value", help="a number of sentences, or else a model")
    parser.add_argument("--set", action="append", default=[], dest="settings")
    parser.add_argument("--stage", default="report", help="the last one to run")
    parser.add_argument("--beam", type=int, default=BEAM)
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    if arguments.kind == "ntrex":
        score_on_ntrex(data, arguments.value, arguments.beam)
        return
    if arguments.kind == "speed":
        compare_speeds(data, arguments.value, arguments.beam)
        return
    project = make_project(data, arguments.kind, int(arguments.value), arguments.settings)
    run_tool("dvc", "repro", arguments.stage, cwd=str(project))
    if arguments.stage == "report":
        score_on_ntrex(data, str(project / layout.EXPORT), arguments.beam)


if __name__ == "__main__":
    main()
