"""`nmtflow export`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pipeline.cli.defaults import default_model
from pipeline.cli.options import Model, Overwrite, Side

if TYPE_CHECKING:
    from pipeline.export.standalone import Original
    from pipeline.project.params import Params


class Format(StrEnum):
    HUGGINGFACE = "huggingface"
    ARGOS = "argos"


def export(
    format: Annotated[Format, Argument(metavar="FORMAT", help="huggingface or argos.")],
    output: Annotated[
        Path, Option(metavar="PATH", help="A folder for huggingface, a .argosmodel file for argos.")
    ],
    model: Model = None,
    source: Side = None,
    target: Side = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model for transformers, or for Argos Translate and LibreTranslate."""
    from pipeline.export.argos import export_argos
    from pipeline.export.huggingface import export_huggingface
    from pipeline.outputs import require_not_an_input
    from pipeline.project import layout
    from pipeline.project.params import Export
    from pipeline.project.settings import load_params

    params = load_params(layout.PARAMS) if layout.PARAMS.is_file() else None
    name = model or default_model(trained=True)
    require_not_an_input(output, [Path(name)])
    original = _open_original(name, source, target, params)
    if format is Format.HUGGINGFACE:
        export_huggingface(original, output, overwrite)
    else:
        settings = params.export if params else Export()
        export_argos(original, output, overwrite, settings.max_bleu_drop)
    print(output)


def _open_original(
    name: str, source: str | None, target: str | None, params: "Params | None"
) -> "Original":
    """The project's test set checks any model. Its teacher and settings belong only to its own."""
    from pipeline.corpus.prepared import PreparedCorpus
    from pipeline.corpus.prepared_manifests import MANIFEST_FILE
    from pipeline.corpus.teaching.summary import TeacherSummary
    from pipeline.export.standalone import Original
    from pipeline.inference.addresses import is_address
    from pipeline.inference.manifest import ModelInfo
    from pipeline.project import layout
    from pipeline.tracking.addresses import trained_folder

    folder = trained_folder(name) if is_address(name) else Path(name)
    whole_info = ModelInfo.load(folder)
    teacher = TeacherSummary.named_in(whole_info.settings)
    if params and folder.resolve() == layout.MODEL.resolve():
        whole_info = whole_info.tuned(params.translate.tuning)
        teacher = TeacherSummary.load(layout.CORPUS) or teacher
        if teacher and params.export.teacher_licence:
            teacher = replace(teacher, licence=params.export.teacher_licence)
    info = whole_info.for_direction(source, target, name)
    has_corpus = (layout.CORPUS / MANIFEST_FILE).is_file()
    corpora = PreparedCorpus.all_directions(layout.CORPUS) if has_corpus else []
    corpus = next((one for one in corpora if one.direction == info.direction), None)
    return Original.open(folder, whole_info, info, corpus, teacher)
