"""Commands that use a model."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.options import Beam, Device, Encoding, Model
from pipeline.console import say
from pipeline.project import layout
from pipeline.storage import atomic_file


def translate(
    file: Annotated[Path | None, Argument(help="Text, PO or XLIFF. Default: stdin.")] = None,
    model: Model = None,
    beam: Beam = 5,
    device: Device = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Default: stdout.")] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Translate lines of text, or fill the untranslated entries of a PO or XLIFF file."""
    from pipeline.text import decode_lines, read_lines
    from pipeline.translation.arrivals import batches_as_they_arrive
    from pipeline.translation.documents import fill_document, is_document
    from pipeline.translation.translator import Translator

    translator = Translator(model or layout.MODEL, device=device or project_device(), beam=beam)
    with atomic_file(output) if output else nullcontext(sys.stdout.buffer) as out:
        if file and is_document(file):
            content, filled = fill_document(file, translator, encoding)
            out.write(content)
            say(f"Filled {filled} entries, and marked them as needing review.")
            return
        if file and str(file) != "-":
            lines = read_lines(file, encoding)
        else:  # a reader of its own, since Python cannot exit while a thread holds sys.stdin
            lines = decode_lines(open(0, "rb", closefd=False), "The input", encoding)  # noqa: SIM115
        for batch in batches_as_they_arrive(lines):
            out.write("".join(f"{line}\n" for line in translator.translate(batch)).encode())
            out.flush()


def project_device() -> str:
    if not (layout.PARAMS.is_file() and layout.MODEL.is_dir()):
        return "auto"
    from pipeline.project.settings import load_params

    return load_params(layout.PARAMS).runtime.device
