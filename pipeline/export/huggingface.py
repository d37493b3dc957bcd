"""`nmtflow export huggingface`: a folder that `transformers` loads, checked by loading it."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from pipeline.errors import UserError
from pipeline.export.agreement import check_agreement
from pipeline.export.standalone import Original, log_what_is_lost
from pipeline.inference.engines.search import output_limit
from pipeline.model.importers.conversion import import_transformers
from pipeline.outputs import guarded_output, require_replaceable
from pipeline.storage import atomic_file
from pipeline.text import languages
from pipeline.text.tokenizers.tokenizer import JointTokenizer

log = logging.getLogger(__name__)

BATCH_SENTENCES = 32
# `transformers` might read a file with one of these suffixes as part of the model.
_MODEL_SUFFIXES = (".json", ".safetensors", ".bin", ".model", ".spm")


def export_huggingface(original: Original, output: Path, overwrite: bool) -> None:
    _require_fitting(original)
    if output.exists() and not output.is_dir():
        raise UserError(f"{output} is a file, and this export is a folder. Name another output.")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write(original, folder)
        _require_room(output, [path.name for path in folder.iterdir()] + ["README.md"], overwrite)
        loaded = _LoadedExport(original, folder)
        sources, direction = original.text.sources, original.info.direction
        agreement = check_agreement(original.translate, loaded.translate, sources, direction)
        measured = original.measure(original.translate(sources))
        values = {
            "agreement": agreement,
            "measured": measured,
            "prefix": loaded.prefix,
            "languages": list(dict.fromkeys(map(languages.without_variants, direction))),
        }
        original.write_card("huggingface.md.jinja", values, folder / "README.md")
        _copy_files(folder, output, overwrite)
    log.info(
        f"In transformers, it translates {agreement.share:.1%} of {agreement.sentences} "
        "sentences as the trained model does."
    )
    log_what_is_lost(measured)


def _require_fitting(original: Original) -> None:
    if original.info.config.positions == "fairseq":
        raise UserError(
            "This model comes from M2M100 or NLLB. nmtflow trains a bias on its output, which "
            "that layout has no place for in transformers. Use artifacts/export, or export argos."
        )


def _write(original: Original, folder: Path) -> None:
    import_transformers()
    from pipeline.export.huggingface_format import write_model
    from pipeline.export.huggingface_tokenizer import write_joint_tokenizer, write_marian_tokenizer

    write_model(folder, original)
    if isinstance(original.tokenizer, JointTokenizer):
        write_joint_tokenizer(folder, original.tokenizer, original.info, original.marker_ids)
    else:
        write_marian_tokenizer(folder, original.tokenizer, original.info)


class _LoadedExport:
    """Translates greedily, through the calls that the export's card shows."""

    def __init__(self, original: Original, folder: Path) -> None:
        transformers = import_transformers()
        self._original = original
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self._model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
        # Our own tokenizer adds the direction's pieces itself. MarianMT's wants them in the text.
        is_joint = isinstance(original.tokenizer, JointTokenizer)
        self.prefix = "" if is_joint else "".join(f"{p} " for p in original.info.source_prefix)

    def translate(self, sources: Sequence[str]) -> list[str]:
        shortest_first = sorted(set(sources), key=len)
        translations: dict[str, str] = {}
        for start in range(0, len(shortest_first), BATCH_SENTENCES):
            batch = shortest_first[start : start + BATCH_SENTENCES]
            translations.update(zip(batch, self._translate_batch(batch), strict=True))
        return [translations[source] for source in sources]

    @torch.no_grad()
    def _translate_batch(self, sources: Sequence[str]) -> list[str]:
        """An endless repetition is cut off where the trained model's is."""
        ours, max_positions = self._original.tokenizer, self._original.info.config.max_positions
        limits = [output_limit(len(ids), max_positions) for ids in ours.encode(sources)]
        texts = [self.prefix + source for source in sources]
        inputs = self._tokenizer(texts, padding=True, return_tensors="pt")
        outputs = self._model.generate(**inputs, num_beams=1, max_length=1 + max(limits))
        return [
            self._tokenizer.decode(ids[: 1 + limit], skip_special_tokens=True)
            for ids, limit in zip(outputs, limits, strict=True)
        ]


def _require_room(output: Path, names: Sequence[str], overwrite: bool) -> None:
    """Other files may stay in the folder, as in a clone of a repository, but no other model's."""
    for path in sorted(output.glob("*")):
        if path.name not in names and path.suffix in _MODEL_SUFFIXES:
            raise UserError(
                f"{output} has {path.name}, which is no part of this export. Name another output."
            )
    if not overwrite:
        for name in names:
            require_replaceable(output / name)


def _copy_files(folder: Path, output: Path, overwrite: bool) -> None:
    output.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        destination = output / path.name
        with (
            guarded_output(destination, overwrite),
            atomic_file(destination) as copy,
            path.open("rb") as file,
        ):
            shutil.copyfileobj(file, copy)
