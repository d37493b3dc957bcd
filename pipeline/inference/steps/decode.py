"""Has the model draft each sentence, and look again at the few drafts that have a fault."""

import re

from pipeline.inference.checking.by_lexicon import loses_or_invents
from pipeline.inference.context import Context
from pipeline.inference.contrast import forgotten_numbers
from pipeline.inference.engines.search import Hypothesis
from pipeline.inference.record import SentenceRecord
from pipeline.inference.steps.annotate import protect_lost_names, show
from pipeline.text.numbers import dropped_numbers, lost_numbers, miscopied_numbers
from pipeline.text.placeholders import spelling_of
from pipeline.text.segment import CODE, LONE_CODE, Kind, tags_differ
from pipeline.text.words import comparable_words

DRAFTS_FOR_REPAIR = 5  # each is patched into a near match
HYPOTHESES_AT_SECOND_LOOK = 8
# Control characters, and what SentencePiece writes for bytes that make no character.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f\x85\u2028\u2029\ufffd\ufffe\uffff]")


def decode_drafts(records: list[SentenceRecord], context: Context) -> None:
    wanted = 1 + context.alternatives
    unmatched = [record for record in records if not record.match]
    near = [record for record in records if record.match and record.needs_the_model]
    for group, count in ((unmatched, wanted), (near, max(wanted, DRAFTS_FOR_REPAIR))):
        for record, others in zip(group, _decode(group, count, context), strict=True):
            record.other_drafts = others


def decode_faulty_drafts_again(records: list[SentenceRecord], context: Context) -> None:
    """A model that knows markers gets its whole beam searched. Another is shown no placeholders."""
    drafted = [record for record in records if record.needs_the_model]
    _note_forgotten_numbers(drafted, context)
    faulty = []
    for record in drafted:
        has_lost_a_name = context.knows_markers and protect_lost_names(record, context)
        if has_lost_a_name or _is_faulty(record, record.draft, context):
            record.shown = show(record, context, spell_placeholders=False)
            faulty.append(record)
    _decode(faulty, HYPOTHESES_AT_SECOND_LOOK if context.knows_markers else 1, context)
    _note_forgotten_numbers(faulty, context)


def _decode(records: list[SentenceRecord], count: int, context: Context) -> list[list[str]]:
    """Drafts each sentence. Returns the others among its best `count` hypotheses."""
    marked = context.model.tokenizer.encode_marked([record.shown.parts for record in records])
    sources = [context.cut_to_fit(ids) for ids in marked]
    # The search finishes a whole beam anyway. Without a lexicon, checking it would take too long.
    wanted = context.beam if context.model.lexicon else min(count, context.beam)
    others = []
    for record, best in zip(records, context.search(sources, context.beam, wanted), strict=True):
        hypotheses = [best, *best.others]
        texts = [_read(record, hypothesis.ids, context) for hypothesis in hypotheses[:count]]
        chosen = _first_without_a_fault(record, texts, context)
        record.draft, record.score = texts[chosen], hypotheses[chosen].score
        if context.model.lexicon and _changes_meaning(record, record.draft, context):
            _take_one_that_passes(record, hypotheses[chosen + 1 :], context)
        others.append([text for text in texts if text != record.draft])
    return others


def _first_without_a_fault(record: SentenceRecord, texts: list[str], context: Context) -> int:
    if len(texts) > 1:
        for place, text in enumerate(texts):
            if not _is_faulty(record, text, context):
                return place
    return 0


def _take_one_that_passes(
    record: SentenceRecord, hypotheses: list[Hypothesis], context: Context
) -> None:
    for hypothesis in hypotheses:
        text = _read(record, hypothesis.ids, context)
        if not _changes_meaning(record, text, context) and not _is_faulty(record, text, context):
            record.draft, record.score = text, hypothesis.score
            return


def _changes_meaning(record: SentenceRecord, text: str, context: Context) -> bool:
    """Most hypotheses that fail do so on the quick test, and never get the whole comparison."""
    assert context.model.lexicon
    source_words, words = comparable_words(record.model_source), comparable_words(text)
    if loses_or_invents(source_words, words, context.model.lexicon):
        return True
    findings, _ = context.compare_by_lexicon(record.model_source, text)
    return findings.changes_meaning


def _read(record: SentenceRecord, ids: list[int], context: Context) -> str:
    """Turns ids into text with codes. An answer without words gives way to the source."""
    text = _UNPRINTABLE.sub("", context.inline.read(ids, record.shown)).strip()
    if not context.knows_markers:
        spellings = {c: spelling_of(record.code(c)) for c in LONE_CODE.findall(record.model_source)}
        # The longest goes first, since %1 is part of %1$s.
        for character in sorted(spellings, key=lambda character: -len(spellings[character])):
            if spellings[character]:
                text = text.replace(spellings[character], character, 1)
    return text if CODE.sub("", text).strip() else record.model_source


def _is_faulty(record: SentenceRecord, text: str, context: Context) -> bool:
    source = record.model_source
    for character in LONE_CODE.findall(source):
        if character not in text and record.code(character).kind is Kind.PLACEHOLDER:
            return True
    if not context.knows_markers:
        return False
    if record.forgotten_numbers and lost_numbers(source, text):
        return True
    if dropped_numbers(source, text) or miscopied_numbers(source, text):
        return True
    return tags_differ(source, text)


def _note_forgotten_numbers(records: list[SentenceRecord], context: Context) -> None:
    pairs = [(record.model_source, record.draft) for record in records]
    for record, numbers in zip(records, forgotten_numbers(pairs, context.scorer), strict=True):
        record.forgotten_numbers = numbers
