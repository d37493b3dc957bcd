import random

import pytest

from pipeline.annotations.inline import Inline
from pipeline.annotations.word_by_word import WordByWord, as_text
from pipeline.corpus.keys import exact_key, loose_key
from pipeline.corpus.sample import generate_pairs
from pipeline.formats.corpora import read_corpus
from pipeline.formats.records import Corpus, Pair
from pipeline.text.placeholders import STANDARD, may_have_codes
from pipeline.vocabulary.tokenizer import Tokenizer

WORDS = "the dog Hund Xylophon (Xylophon) Qux-Xylophon 3.5 3,5 12 12. 1-2-3 a1 , ▁ <b> </b> %s é 漢"


def assert_same_as_inline(tokenizer, pairs):
    quick, inline = WordByWord(tokenizer), Inline(tokenizer)
    for first, pair in enumerate(pairs):
        expected = tokenizer.encode_marked(inline.show_pair(*pair, first))
        assert quick.pair(*pair, first) == tuple(map(as_text, expected)), pair
        assert quick.plain(pair[0]) == as_text(tokenizer.encode_marked([[f" {pair[0]}"]])[0])


def test_it_gives_what_inline_does():
    tokenizer = Tokenizer.train([side for pair in generate_pairs(300) for side in pair], 500)
    chance, words = random.Random(0), [*WORDS.split()[:12] * 5, *WORDS.split(), ""]
    sides = [" ".join(chance.choices(words, k=chance.randrange(22))) for _ in range(3000)]
    assert_same_as_inline(tokenizer, zip(sides[::2], sides[1::2], strict=True))


def test_it_does_on_a_real_memory(real_data):
    records = read_corpus(Corpus((real_data / "libreoffice/test.tmx.gz",), "en", "de"))
    pairs = [record for record in records if isinstance(record, Pair)]
    assert_same_as_inline(Tokenizer.train([side for p in pairs for side in p], 2000), pairs)


@pytest.mark.parametrize(
    "code", ["mailto:a", "www.a.b", "a@b.c", "$a", "[X1X]", "©", "&a1;", "\x01"]
)
def test_the_quick_look_misses_no_code(code):
    assert STANDARD.find(f"See {code} now") and not may_have_codes("Sie (3,5) ist „schön“?")


def test_stored_keys_keep_their_values():
    assert loose_key("„Größe“ – ½ x²_!") == exact_key("grösse12x2")
    assert loose_key("हिन्दी, ठीक") == exact_key("हिन्दीठीक")
