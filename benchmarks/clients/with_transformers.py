"""Tokenizes and translates with a folder that `nmtflow export huggingface` wrote."""

import json
import sys

import transformers

BATCH_SENTENCES = 50


def main() -> None:
    job = json.load(sys.stdin)
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["folder"])
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(job["folder"])
    ids = tokenizer(job["to_tokenize"])["input_ids"]
    translations = []
    for start in range(0, len(job["to_translate"]), BATCH_SENTENCES):
        batch = job["to_translate"][start : start + BATCH_SENTENCES]
        inputs = tokenizer(batch, padding=True, return_tensors="pt")
        outputs = model.generate(**inputs, num_beams=1)
        translations += tokenizer.batch_decode(outputs, skip_special_tokens=True)
    answers = {
        "version": transformers.__version__,
        "ids": ids,
        "decoded": tokenizer.batch_decode(ids, skip_special_tokens=True),
        "translations": translations,
    }
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
