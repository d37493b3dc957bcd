"""Converts any other model that CTranslate2 knows. It keeps its tokenizer, and only translates."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.errors import UserError
from pipeline.model.importers.language_codes import codes_in, find_piece, marian_codes_in
from pipeline.model.importers.published import require_directions
from pipeline.storage import read_json, read_manifest, write_manifest
from pipeline.text.directions import Direction, describe_directions, matching

MANIFEST_FILE = "converted.json"
FORMAT_VERSION = 1
MAX_CAUSE_CHARACTERS = 300
# T5 has no "Ä", and would teach "rzte" for "Ärzte". A teacher ends such a translation with this.
UNKNOWN_MARK = "\ufffd"

_MADLAD_TOKEN = re.compile(r"▁?<2(\w+)>")
_MBART_CODE = re.compile("[a-z]{2}_[A-Z]{2}")
_T5_TASK = re.compile(r"translation_(\w+)_to_(\w+)")


class Prompt(NamedTuple):
    """How the model is told which direction to translate in."""

    text: str = ""  # goes before each source
    source_code: str | None = None  # is given to the model's tokenizer
    target_prefix: Sequence[str] = ()  # starts each translation


Prompts = dict[Direction, Prompt]


def import_transformers() -> Any:
    try:
        import transformers
    except ModuleNotFoundError:
        raise UserError("This needs the `hub` extra. Run `pip install transformers`.") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_hub_tokenizer(folder: Path) -> Any:
    return import_transformers().AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def convert(
    origin: Path, name: str, folder: Path, wanted: Sequence[Direction], every: bool
) -> None:
    """Converts `origin` into `folder`. It must have `every` wanted direction, or at least one."""
    from ctranslate2.converters import TransformersConverter

    hub_config = read_json(origin / "config.json")
    if not hub_config.get("is_encoder_decoder"):
        raise UserError(f"{name} is no translation model: it has no encoder and decoder.")
    try:
        tokenizer = load_hub_tokenizer(origin)
        prompts, languages_in_words = _find_prompts(hub_config, tokenizer, wanted)
        require_directions(name, languages_in_words, list(prompts), wanted, every)
        TransformersConverter(str(origin)).convert(str(folder))
    except UserError:
        raise
    except Exception as error:  # the errors of these libraries share no base
        first_line, _, _ = str(error).strip().partition("\n")
        cause = first_line[:MAX_CAUSE_CHARACTERS]
        raise UserError(f"CTranslate2 cannot convert {name}: {cause}") from None
    tokenizer.save_pretrained(folder / "tokenizer")
    entries = [direction._asdict() | prompt._asdict() for direction, prompt in prompts.items()]
    write_manifest(folder / MANIFEST_FILE, FORMAT_VERSION, {"directions": entries})


def read_prompts(folder: Path) -> Prompts:
    prompts = {}
    for entry in read_manifest(folder / MANIFEST_FILE, FORMAT_VERSION)["directions"]:
        direction = Direction(entry.pop("source"), entry.pop("target"))
        prompts[direction] = Prompt(**entry)
    return prompts


def _find_prompts(
    hub_config: Mapping[str, Any], tokenizer: Any, wanted: Sequence[Direction]
) -> tuple[Prompts, str]:
    """Returns a prompt for each wanted direction that the model has, and its languages in words."""
    pieces = sorted(tokenizer.get_vocab())

    target_codes = _madlad_codes_in(pieces) or marian_codes_in(pieces)
    if target_codes:
        return _prompts_by_token(target_codes, wanted), f"to {', '.join(target_codes.values())}"

    instructions = _t5_instructions(hub_config)
    if instructions:
        return _prompts_by_instruction(
            instructions, wanted
        ), f"from {describe_directions(instructions)}"

    codes = codes_in(pieces) | {piece: piece for piece in pieces if _MBART_CODE.fullmatch(piece)}
    if codes and hasattr(tokenizer, "src_lang"):
        return _prompts_by_codes(codes, wanted), f"between {', '.join(codes.values())}"

    prompts = {wanted[0]: Prompt()} if len(wanted) == 1 else {}
    return prompts, "one way, which it does not name"


def _madlad_codes_in(pieces: Sequence[str]) -> dict[str, str]:
    codes = {}
    for piece in pieces:
        match = _MADLAD_TOKEN.fullmatch(piece)
        if match:
            codes[piece] = match[1]
    return codes


def _t5_instructions(hub_config: Mapping[str, Any]) -> dict[Direction, str]:
    instructions = {}
    tasks = hub_config.get("task_specific_params") or {}
    for task_name, task in tasks.items():
        match = _T5_TASK.fullmatch(task_name)
        if match and "prefix" in task:
            source, target = match.groups()
            instructions[Direction(source, target)] = task["prefix"]
    return instructions


def _prompts_by_token(codes: Mapping[str, str], wanted: Sequence[Direction]) -> Prompts:
    """In MADLAD and OPUS-MT, a token before the source names the target language."""
    prompts = {}
    for direction in wanted:
        piece = find_piece(codes, direction.target)
        if piece:
            prompts[direction] = Prompt(text=f"{piece.lstrip('▁')} ")
    return prompts


def _prompts_by_instruction(
    instructions: Mapping[Direction, str], wanted: Sequence[Direction]
) -> Prompts:
    """In T5, an instruction comes before the source."""
    prompts = {}
    for direction in wanted:
        for known in matching(list(instructions), direction.source, direction.target):
            prompts[direction] = Prompt(text=instructions[known])
    return prompts


def _prompts_by_codes(codes: Mapping[str, str], wanted: Sequence[Direction]) -> Prompts:
    """In mBART, M2M100 and NLLB, each side has its language's code."""
    prompts = {}
    for direction in wanted:
        source_piece = find_piece(codes, direction.source)
        target_piece = find_piece(codes, direction.target)
        if source_piece and target_piece:
            source_code = codes[source_piece]
            prompts[direction] = Prompt(source_code=source_code, target_prefix=[target_piece])
    return prompts
