"""`python -m benchmarks.real_text PROJECT MEMORY.tmx`: tags, numbers, capitals and unseen names.

`evaluate` samples some of these. This takes every line of a held-out memory, with a project's
trained model or its export.
"""

import argparse
import json
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.corpus.cleaning import Cleaning
from pipeline.corpus.held_out import read_held_out
from pipeline.corpus.preparation import prepare_corpus
from pipeline.corpus.prepared import PreparedCorpus
from pipeline.corpus.request import Request, TrainingText
from pipeline.corpus.sample import generate_pairs
from pipeline.evaluation import robustness
from pipeline.evaluation.scores import corpus_bleu
from pipeline.formats.records import Corpus
from pipeline.translation.loading import open_model
from pipeline.translation.text_translation import TextTranslation

# Chosen by a model, from many languages. Those in the training text are left out.
PEOPLE = """Adichie Takahashi Jovanovic Hernandez Wisniewski Tran Cavendish Eriksen Konstantinou
Patel Dlamini Gallagher Demir Ferraro Lefevre Rosenthal Balogun Watanabe Svoboda Khoury Nyberg
Mukherjee Girard Doyle Afolabi Smirnova Vargas Quinlan Huang Korhonen Kamau Almeida Szabo
Kobayashi Dhillon Thornton Janáček Ibáñez Miller Hill"""
PLACES = """Maribor Kampala Akureyri Bamako Asuncion Yerevan Saskatoon Nagoya Kosice Kumasi
Canberra Tartu Pokhara Luanda Arequipa Bristol Iquitos Bodø Lucknow Daegu Tulsa Poznan Harare
Darwin Bursa Cuenca Conakry Braga Oulu Zanzibar Moncton Davao Linz Gaborone Stavanger Bujumbura
Cairns Rennes Pretoria Bogotá"""
FRAMES = (
    "Send the file to Mrs {} in {}.",
    "{} opened a new document in {}.",
    "The table shows the results of {} from {}.",
    "A man is talking with {} on a street in {}.",
    "Ask Mr {} whether the office in {} is open.",
)


def copied_names(model: TextTranslation, training_text: str) -> dict[str, float]:
    pairs = list(zip(PEOPLE.split(), PLACES.split(), strict=True))
    lines = model.texts([frame.format(*pair) for frame, pair in zip(cycle(FRAMES), pairs)], 5)
    copied = [
        name in line
        for pair, line in zip(pairs, lines, strict=True)
        for name in pair
        if name not in training_text
    ]
    return {"names": len(copied), "copied": round(sum(copied) / len(copied), 4)}


def measure(project: Path, kind: str, files: tuple[Path, ...], folder: Path) -> dict[str, object]:
    model = open_model(project / "artifacts" / kind)
    direction = model.info.source, model.info.target
    held_out = {"test": read_held_out([Corpus(files, *direction)])}
    unused = [TrainingText("unused", generate_pairs(20))]
    prepare_corpus(
        [Request(*direction, unused, held_out, {}, Cleaning(wrong_script=False))], folder
    )
    test = (corpus := PreparedCorpus(folder)).held_out("test")
    plain, robustness.LINES = model.texts(test.sources, 5), len(test.sources)
    return {
        "bleu": round(corpus_bleu(plain, test.references, corpus.target).score, 2),
        **robustness.Robustness(model, corpus, 5, plain).measure(),
        "names": copied_names(model, (project / "artifacts/corpus/train.tsv").read_text("utf-8")),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--kind", choices=["model", "export"], default="model")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        print(json.dumps(measure(options.project, options.kind, (*options.files,), Path(scratch))))
