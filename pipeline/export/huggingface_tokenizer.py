"""Writes a model's tokenizer as files that `AutoTokenizer` loads."""

from collections.abc import Sequence
from pathlib import Path

from sentencepiece import SentencePieceProcessor
from tokenizers import Regex, decoders, models, normalizers, processors
from tokenizers import Tokenizer as FastTokenizer

from pipeline.inference.manifest import ModelInfo
from pipeline.model.importers.own_export import PIECES_FILE
from pipeline.storage import write_json
from pipeline.text.tokenizers.table import LANGUAGE_PIECE, is_special
from pipeline.text.tokenizers.tokenizer import SPACE_MARK, TOKENIZER_FILE, Tokenizer

_CONFIG_FILE = "tokenizer_config.json"


def write_joint_tokenizer(
    folder: Path, tokenizer: Tokenizer, info: ModelInfo, marker_ids: Sequence[int]
) -> None:
    """Rebuilds our SentencePiece model in the `tokenizers` library, with the same ids."""
    processor = SentencePieceProcessor(model_proto=tokenizer.files[TOKENIZER_FILE])
    # The pieces get real spaces. A space mark in a text then travels as bytes, as it does for us.
    pieces = [piece.replace(SPACE_MARK, " ") for piece in tokenizer.pieces]
    ids = {piece: index for index, piece in enumerate(pieces)}
    unknown, end = pieces[tokenizer.unknown_id], pieces[tokenizer.end_id]

    fast = FastTokenizer(models.BPE(ids, _merges(pieces, processor), byte_fallback=True))
    fast.normalizer = normalizers.Sequence(
        [normalizers.Prepend(" "), normalizers.Replace(Regex(rf"\A {SPACE_MARK}"), SPACE_MARK)]
    )
    fast.post_processor = processors.TemplateProcessing(
        single=[*info.source_prefix, "$A", end],
        special_tokens=[(piece, ids[piece]) for piece in (*info.source_prefix, end)],
    )
    fast.decoder = decoders.Sequence(
        [decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)]
    )
    controls = [piece for piece, index in ids.items() if processor.is_control(index)]
    fast.add_special_tokens([unknown, *controls, *(pieces[index] for index in marker_ids)])
    fast.save(str(folder / "tokenizer.json"))
    (folder / PIECES_FILE).write_bytes(tokenizer.files[TOKENIZER_FILE])
    write_json(
        folder / _CONFIG_FILE,
        {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "bos_token": pieces[tokenizer.start_id],
            "eos_token": end,
            "pad_token": unknown,  # no text needs it, since there is a piece for every byte
            "model_input_names": ["input_ids", "attention_mask"],
            "model_max_length": info.config.max_positions,
            "split_special_tokens": True,  # so that `</s>` in a sentence stays text
            "clean_up_tokenization_spaces": False,
        },
    )


def _merges(pieces: Sequence[str], processor: SentencePieceProcessor) -> list[tuple[str, str]]:
    """SentencePiece joins the two neighbours that make the best piece, however that is cut."""
    ranked = sorted(range(len(pieces)), key=lambda index: -processor.get_score(index))
    text_pieces = [
        pieces[index]
        for index in ranked
        if not (processor.is_byte(index) or processor.is_control(index))
        and not processor.is_unknown(index)
    ]
    known = set(text_pieces)
    return [
        (piece[:cut], piece[cut:])
        for piece in text_pieces
        for cut in reversed(range(1, len(piece)))  # so that the leftmost of two equals goes first
        if piece[:cut] in known and piece[cut:] in known
    ]


def write_marian_tokenizer(folder: Path, tokenizer: Tokenizer, info: ModelInfo) -> None:
    """Our files for such a model are those that it was published with."""
    tokenizer.save(folder)
    markers = [
        piece
        for piece in tokenizer.pieces
        if is_special(piece) and not LANGUAGE_PIECE.fullmatch(piece)
    ]
    write_json(
        folder / _CONFIG_FILE,
        {
            "tokenizer_class": "MarianTokenizer",
            "source_lang": info.source,
            "target_lang": info.target,
            "model_max_length": info.config.max_positions,
            "additional_special_tokens": markers,
            "clean_up_tokenization_spaces": False,
        },
    )
