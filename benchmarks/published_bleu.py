"""`python -m benchmarks.published_bleu OUTPUT REFERENCE`: BLEU as Multi30k's papers report it.

Both German files are raw text. They are lowercased, normalised and tokenized as Moses does.
"""

import sys
from pathlib import Path

from sacrebleu.metrics.bleu import BLEU
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from pipeline.text.lines import read_aligned_lines

if __name__ == "__main__":
    normalize, tokenize = MosesPunctNormalizer("de").normalize, MosesTokenizer("de").tokenize
    output, reference = (
        [tokenize(normalize(line.lower()), return_str=True) for line in lines]
        for lines in read_aligned_lines([Path(name) for name in sys.argv[1:3]])
    )
    print(BLEU(tokenize="none", force=True).corpus_score(output, [reference]))
