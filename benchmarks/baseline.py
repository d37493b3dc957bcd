"""`python -m benchmarks.baseline PROJECT`: its T5 baseline, scored through `transformers`."""

import sys
from pathlib import Path

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from pipeline.corpus.prepared import PreparedCorpus
from pipeline.evaluation.scores import score
from pipeline.storage import read_json

BATCH = 16

if __name__ == "__main__":
    artifacts = Path(sys.argv[1], "artifacts")
    corpus = PreparedCorpus(artifacts / "corpus")
    reported = read_json(artifacts / "evaluation/evaluation.json")["test"]["baseline"]
    tokenizer = AutoTokenizer.from_pretrained(reported["name"])
    model = AutoModelForSeq2SeqLM.from_pretrained(reported["name"])
    task = model.config.task_specific_params[f"translation_{corpus.source}_to_{corpus.target}"]
    test, found = corpus.held_out("test"), dict[str, str]()
    waiting = sorted(test.sources, key=len)
    for sources in (waiting[first : first + BATCH] for first in range(0, len(waiting), BATCH)):
        batch = tokenizer([task["prefix"] + s for s in sources], padding=True, return_tensors="pt")
        ids = model.generate(**batch, num_beams=5, early_stopping=True, max_length=128)
        found |= zip(sources, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
    theirs = score([found[source] for source in test.sources], test.references, corpus.target)
    print(f"Reported: {reported['differences'][0]['scores'][0]:.2f}. transformers: {theirs.bleu}.")
