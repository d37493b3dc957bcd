"""`python -m benchmarks.methods METHOD --data DIR`: each way to stretch a corpus, on real data.

Every experiment makes ordinary projects in the work folder, and compares their models. A project
that is already there is reused. DIR holds the corpora that the tests use (docs/development.md).
"""

import argparse
import random
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import regex
from lxml import etree

from benchmarks.projects import compare_models, read_metrics, run_project, run_tool, write_rows
from pipeline import Translator
from pipeline.corpus.keys import loose_keys
from pipeline.corpus.prepared_rows import read_rows
from pipeline.text.alignment import confident_links
from pipeline.text.annotations.glossary import Glossary
from pipeline.text.lines import flatten, read_lines

Rows = Sequence[Sequence[str]]

MAX_WORDS_OF_SHORT = 7
MIN_WORDS_OF_LONG = 10
_WORD = regex.compile(r"[\w-]+")


def multi30k_arguments(data: Path) -> list[object]:
    return ["--recipe", "multi30k", "--data-dir", data / "multi30k"]


def caption_arguments(data: Path, train: Path) -> list[object]:
    """Names a training file of captions, with Multi30k's own held-out sets."""
    arguments: list[object] = ["--source=en", "--target=de", "--train", train]
    for flag, name in (("--valid", "val"), ("--test", "test_2016_flickr")):
        arguments += [f"{flag}={data}/multi30k/{name}.{side}.gz" for side in ("en", "de")]
    return arguments


def shuffled_captions(data: Path) -> list[tuple[str, str]]:
    sources = [flatten(line) for line in read_lines(data / "multi30k/train.en.gz")]
    targets = [flatten(line) for line in read_lines(data / "multi30k/train.de.gz")]
    pairs = list(zip(sources, targets, strict=True))
    random.Random(0).shuffle(pairs)
    return pairs


def shuffled_tatoeba(data: Path) -> Rows:
    """Keeps one pair for each source."""
    rows = [line.split("\t")[:2] for line in read_lines(data / "tatoeba/en-es.tsv.gz")]
    keys = loose_keys(source for source, _ in rows)
    distinct_rows = list(dict(zip(keys, rows, strict=True)).values())
    random.Random(0).shuffle(distinct_rows)
    return distinct_rows


def fine_tune(data: Path) -> None:
    """Tatoeba's short sentences are the general text, and 2,000 long ones the user's."""
    rows = shuffled_tatoeba(data)
    short = [(en, es) for en, es in rows if len(en.split()) <= MAX_WORDS_OF_SHORT]
    long = [(en, es) for en, es in rows if len(en.split()) >= MIN_WORDS_OF_LONG]
    languages = ["--source=en", "--target=es"]

    general_test = write_rows("general.tsv", short[:1000])
    general_train = write_rows("short.tsv", short[1000:])
    parent = run_project("parent", [*languages, "--train", general_train, "--test", general_test])

    users_text = [*languages, "--train", write_rows("long.tsv", long[:2000])]
    users_text += ["--valid", write_rows("long-valid.tsv", long[2000:2500])]
    users_text += ["--test", write_rows("long-test.tsv", long[2500:3500])]
    scratch = run_project("scratch", users_text)
    child = run_project(
        "child",
        [*users_text, "--from", parent / "model"],
        "data.general=data/general.tsv",
        data_files={"general.tsv": general_test},
    )
    compare_models(scratch / "model", child / "model")
    print(read_metrics(child, "evaluate"))


def far_parent(data: Path) -> None:
    """The synthetic sample's model is the parent of a model for 1,000 captions."""
    arguments = caption_arguments(data, write_rows("1000.tsv", shuffled_captions(data)[:1000]))
    parent = run_project("sample", [])
    child = run_project("captions-child", [*arguments, "--from", parent / "model"])
    scratch = run_project("captions", arguments)
    compare_models(scratch / "model", child / "model")


def split_off_last_pages(memory: Path) -> None:
    """Writes the units of the last fifth of the pages to new.tmx, and the others to old.tmx."""
    for name, wants_late_pages in (("old.tmx", False), ("new.tmx", True)):
        tree = etree.parse(memory)
        units = list(tree.iter("tu"))
        pages = list(dict.fromkeys(unit.findtext("prop") for unit in units))
        late_pages = set(pages[len(pages) * 4 // 5 :])
        for unit in units:
            is_late = unit.findtext("prop") in late_pages
            if is_late != wants_late_pages:
                unit.getparent().remove(unit)
        tree.write(name, encoding="utf-8")


def time_on_a_copy(project: str, name: str, commands: list[list[str]]) -> None:
    shutil.rmtree(name, ignore_errors=True)
    shutil.copytree(project, name)
    started = time.perf_counter()
    for command in commands:
        run_tool("nmtflow", *command, cwd=name)
    seconds = time.perf_counter() - started
    artifacts = Path(name, "artifacts")
    training_seconds = read_metrics(artifacts, "train")["seconds"]
    scores = read_metrics(artifacts, "evaluate")
    print(
        f"{name}: {seconds:.0f} s, of which training {training_seconds};"
        f" BLEU {scores['bleu']} on the test set, {scores['new_bleu']} on new text"
    )


def update(data: Path) -> None:
    """The last fifth of LibreOffice's pages arrive later. Times are of whole commands."""
    folder = data / "libreoffice"
    split_off_last_pages(folder / "train.tmx.gz")
    arguments = ["--source=en", "--target=de", "--train=old.tmx"]
    arguments += [f"--{split}={folder}/{split}.tmx.gz" for split in ("valid", "test")]
    run_project("first-month", arguments, last_stage="report")
    time_on_a_copy("first-month", "updated", [["update", "../new.tmx"]])
    retraining = [["update", "../new.tmx", "--no-run"], ["run", "--set=fine_tune.parent=null"]]
    time_on_a_copy("first-month", "retrained", retraining)


def back_translate(data: Path) -> None:
    """Multi30k is cut to 5,000 pairs, and the rest of its German is monolingual text."""
    pairs = shuffled_captions(data)
    arguments = caption_arguments(data, write_rows("5000.tsv", pairs[:5000]))
    german = write_rows("more.de", [[target] for _, target in pairs[5000:]])
    parallel = run_project("parallel", arguments)
    mixed = run_project(
        "back-translated",
        arguments,
        "back_translation.text=data/more.de",
        data_files={"more.de": german},
    )
    compare_models(parallel / "model", mixed / "model")


def distil(data: Path) -> None:
    """A model with one decoder layer is trained with a deeper teacher, and without."""
    arguments = multi30k_arguments(data)
    deep = [
        "model.encoder_layers=4",
        "model.decoder_layers=4",
        "train.max_steps=4200",
        "train.batch_tokens=2048",
        "train.dropout=0.18",
        "train.consistency=2",
    ]
    shallow = [
        "model.encoder_layers=4",
        "model.decoder_layers=1",
        "train.max_steps=4000",
        "train.batch_tokens=2048",
        "train.dropout=0.1",
    ]
    teacher = run_project("teacher", arguments, *deep, last_stage="export")
    student = run_project(
        "student",
        arguments,
        *shallow,
        "distillation.teacher=data/teacher",
        data_files={"teacher": teacher / "model"},
        last_stage="export",
    )
    compare_models(teacher / "export", student / "export")
    untaught = run_project("untaught", arguments, *shallow)
    compare_models(untaught / "model", student / "model")


def glossary(data: Path) -> None:
    """The terms that a plain model gets wrong are the glossary of a model that takes hints."""
    plain = run_project("plain", multi30k_arguments(data))
    train = list(read_rows(plain / "corpus/train.tsv"))
    test = list(read_rows(plain / "corpus/test.tsv"))
    outputs = [output for output, *_ in read_rows(plain / "evaluation/test.txt")]
    terms_file = write_rows("terms.tsv", mistranslated_terms(train, test, outputs))
    # As with `max_steps: auto`, the hinted pairs come on top of the plain ones.
    steps = read_metrics(plain, "train")["steps"] * 13 // 10
    hinted = run_project(
        "glossary",
        multi30k_arguments(data),
        "glossary.hints=true",
        "glossary.terms=data/terms.tsv",
        f"train.max_steps={steps}",
        data_files={"terms.tsv": terms_file},
        last_stage="export",
    )
    compare_models(plain / "model", hinted / "model")
    print(read_metrics(hinted, "evaluate")["glossary"])

    terms = Glossary.read(terms_file, "en", "de")
    sources = [source for source, *_ in test]
    translations = Translator(hinted / "export", glossary=terms_file).translate(sources)
    used = [
        terms.uses(translation, term)
        for source, translation in zip(sources, translations, strict=True)
        for term in terms.find(source)
    ]
    print(f"The export uses {sum(used)} of {len(used)} terms that the plain model got wrong.")


def mistranslated_terms(train: Rows, test: Rows, outputs: Sequence[str]) -> Rows:
    """Finds the words that the references always translate one way, and the `outputs` never so."""
    rows = [*test, *train]  # the training rows only make the alignment better
    sources = [_WORD.findall(source) for source, *_ in rows]
    targets = [_WORD.findall(target) for _, target, *_ in rows]
    ids: dict[str, int] = {}
    source_ids = [[ids.setdefault(word, len(ids)) for word in words] for words in sources]
    target_ids = [[ids.setdefault(word, len(ids)) for word in words] for words in targets]
    all_links = confident_links(source_ids, target_ids, least=0.02)

    # None stands for a place where the word was not aligned, or was translated well.
    missed_by_word: defaultdict[str, set[str | None]] = defaultdict(set)
    for source, target, links, output in zip(sources, targets, all_links, outputs, strict=False):
        missed_at = {}
        for source_place, target_place in links:
            if target[target_place].lower() not in output.lower():
                missed_at[source_place] = target[target_place]
        for place, word in enumerate(source):
            missed_by_word[word.lower()].add(missed_at.get(place))

    terms = []
    for word, missed in missed_by_word.items():
        translation, *others = missed
        if translation and not others and word.isalpha():
            terms.append((word, translation))
    return terms


def defaults(data: Path) -> None:
    """The defaults meet the usual recipe (AdamW, full softmax, float32), given the same time."""
    for target in ("zh", "es"):
        corpus = data / f"tatoeba/en-{target}.tsv.gz"
        arguments = ["--source=en", f"--target={target}", "--train", corpus]
        ours = run_project(f"en-{target}", arguments)
        minutes = read_metrics(ours, "train")["seconds"] / 60
        usual = run_project(
            f"en-{target}-usual",
            arguments,
            "train.optimizer=adamw",
            "train.sampled_pieces=0",
            "runtime.precision=fp32",
            "train.dropout=0.1",
            "train.weight_decay=0.05",
            f"train.max_minutes={minutes:.2f}",
        )
        compare_models(usual / "model", ours / "model")


METHODS = {
    "fine-tune": fine_tune,
    "far-parent": far_parent,
    "update": update,
    "back-translate": back_translate,
    "distil": distil,
    "glossary": glossary,
    "defaults": defaults,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=METHODS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work/methods"))
    options = parser.parse_args()
    data = options.data.resolve()
    options.work.mkdir(parents=True, exist_ok=True)
    with chdir(options.work):
        METHODS[options.method](data)


if __name__ == "__main__":
    main()
