"""`nmtflow export argos`: a package for Argos Translate, which is also what LibreTranslate runs."""

import json
import logging
import zipfile
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import ctranslate2
import torch
from sentencepiece import SentencePieceProcessor

from pipeline.errors import UserError
from pipeline.export.agreement import check_agreement
from pipeline.export.ctranslate2_format import BANNED_BIAS, write_weights
from pipeline.export.exporter import check_bleu
from pipeline.export.standalone import Original, log_what_is_lost
from pipeline.inference.engines.ctranslate2_engine import enable_avx512
from pipeline.inference.engines.onnx_extra import importing_onnx
from pipeline.inference.engines.search import output_limit
from pipeline.outputs import guarded_output
from pipeline.storage import atomic_file, read_json, write_json
from pipeline.text import languages
from pipeline.text.directions import Direction
from pipeline.text.tokenizers.tokenizer import SPACE_MARK

log = logging.getLogger(__name__)

# Argos searches with these, whatever the package.
BEAM = 4
LENGTH_EXPONENT = 0.2
_PIECES_FILE = "sentencepiece.model"
_SILENT_PIECE = "<s>"  # SentencePiece decodes it to nothing


def export_argos(original: Original, output: Path, overwrite: bool, max_bleu_drop: float) -> None:
    codes = _language_codes(original.info.direction)
    with importing_onnx():
        from pipeline.export.argos_splitter import write_splitter
    original = _without_markers(original)
    sources = original.text.sources

    def translate_with_trained(sources: Sequence[str], beam: int = 1) -> list[str]:
        return [
            _as_argos_writes(line) for line in original.translate(sources, beam, LENGTH_EXPONENT)
        ]

    with (
        guarded_output(output, overwrite),
        atomic_file(output) as file,
        TemporaryDirectory() as scratch,
    ):
        float32 = _write_package(original, Path(scratch, "float32"), codes, "float32")
        agreement = check_agreement(
            translate_with_trained, float32.translate, sources, original.info.direction
        )
        folder = Path(scratch, f"nmtflow-{codes.name}")
        package = _write_package(original, folder, codes, "int8")
        measured = original.measure(package.translate(sources, BEAM))
        trained = original.measure(translate_with_trained(sources, BEAM))
        if measured and trained:
            check_bleu(trained.scores.bleu, measured.scores.bleu, len(sources), max_bleu_drop)
        write_splitter(folder / "minisbd" / "rules.onnx")
        values = {"agreement": agreement, "measured": measured, "trained": trained, "codes": codes}
        original.write_card("argos.md.jinja", values, folder / "README.md")
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(folder.rglob("*")):
                archive.write(path, path.relative_to(scratch))
    if measured and trained:
        log.info(
            f"With Argos's search, it scores BLEU {measured.scores.bleu}, and the trained model "
            f"{trained.scores.bleu}."
        )
    log_what_is_lost(measured)


def _language_codes(direction: Direction) -> Direction:
    codes = Direction(_code_in_argos(direction.source), _code_in_argos(direction.target))
    if codes.source == codes.target:
        raise UserError(
            f"Argos calls both {direction.source} and {direction.target} `{codes.source}`, and "
            "would return each text unchanged. Use `nmtflow serve` for this model."
        )
    return codes


def _code_in_argos(tag: str) -> str:
    """Argos knows no regions or scripts, but has made up two codes."""
    language = languages.without_variants(tag)
    if language == "zh" and languages.script(tag) == "Hant":
        return "zt"
    if language == "pt" and languages.require(tag).territory == "BR":
        return "pb"
    return language


def _without_markers(original: Original) -> Original:
    """Argos would show a marker as a broken character, so the model is kept from writing one."""
    transformer = deepcopy(original.transformer)
    with torch.no_grad():
        transformer.output_bias[original.marker_ids] = BANNED_BIAS
    return replace(original, transformer=transformer)


def _write_package(
    original: Original, folder: Path, codes: Direction, quantization: str
) -> "_LoadedPackage":
    info, tokenizer = original.info, original.tokenizer
    write_weights(folder / "model", original.transformer, tokenizer, quantization)
    if info.source_prefix:  # Argos adds none, but CTranslate2 can put any one piece first
        (piece,) = info.source_prefix
        config_file = folder / "model" / "config.json"
        prefix_settings = {"add_source_bos": True, "bos_token": piece}
        write_json(config_file, read_json(config_file) | prefix_settings)
    if info.target_prefix:
        (piece,) = info.target_prefix
        _swap_names(folder / "model" / "shared_vocabulary.json", piece, _SILENT_PIECE)
    source_model_file, _ = tokenizer.model_files
    (folder / _PIECES_FILE).write_bytes(tokenizer.files[source_model_file])
    metadata = {
        # LibreTranslate replaces a package when its index has one with a higher version.
        "package_version": date.today().strftime("%Y.%m.%d"),
        "argos_version": "1.11",
        "from_code": codes.source,
        "from_name": _ascii_name(info.source),
        "to_code": codes.target,
        "to_name": _ascii_name(info.target),
        "target_prefix": _SILENT_PIECE if info.target_prefix else "",
    }
    write_json(folder / "metadata.json", metadata)
    return _LoadedPackage(original, folder)


def _swap_names(vocabulary_file: Path, piece: str, other: str) -> None:
    """Argos would leave a language's piece in its text, before each sentence but the first."""
    new_names = {piece: other, other: piece}
    pieces = json.loads(vocabulary_file.read_bytes())
    vocabulary_file.write_text(json.dumps([new_names.get(name, name) for name in pieces]))


def _as_argos_writes(text: str) -> str:
    return text.replace(SPACE_MARK, " ").replace("_", " ").removeprefix(" ")


def _ascii_name(tag: str) -> str:
    """Argos reads its metadata in the system's encoding, which may not be UTF-8."""
    name = languages.name(tag)
    return name if name.isascii() else tag


class _LoadedPackage:
    """Translates sentences from the package's files alone, with the calls that Argos makes."""

    def __init__(self, original: Original, folder: Path) -> None:
        enable_avx512()
        self._original = original
        self._prefix = read_json(folder / "metadata.json")["target_prefix"]
        self._pieces = SentencePieceProcessor(model_file=str(folder / _PIECES_FILE))
        self._translator = ctranslate2.Translator(str(folder / "model"), intra_threads=1)

    def translate(self, sources: Sequence[str], beam: int = 1) -> list[str]:
        return [self._translate_sentence(source, beam) for source in sources]

    def _translate_sentence(self, source: str, beam: int) -> str:
        """An endless repetition is cut off where the trained model's is."""
        pieces = self._pieces.encode(source, out_type=str)
        prefix = [self._prefix] if self._prefix else []
        free_positions = self._original.info.config.max_positions - len(prefix)
        (result,) = self._translator.translate_batch(
            [pieces],
            target_prefix=[prefix] if prefix else None,
            beam_size=beam,
            length_penalty=LENGTH_EXPONENT,
            max_decoding_length=len(prefix) + output_limit(len(pieces), free_positions),
        )
        return _as_argos_writes(self._pieces.decode_pieces(result.hypotheses[0]))
