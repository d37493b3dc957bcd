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

Terms = Annotated[Path | None, Option(metavar="FILE", help="A TSV of required terms.")]
Export = Annotated[Path, Option(metavar="DIR", help="A model folder.")]


def translate(
    file: Annotated[Path | None, Argument(help="Text, PO or XLIFF. Default: stdin.")] = None,
    model: Model = None,
    beam: Beam = 5,
    device: Device = None,
    glossary: Terms = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Default: stdout.")] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Translate lines of text, or fill the untranslated entries of a PO or XLIFF file."""
    from pipeline.text.lines import decode_lines, read_lines
    from pipeline.translation.arrivals import batches_as_they_arrive
    from pipeline.translation.documents import fill_document, is_document
    from pipeline.translation.translator import Translator

    translator = Translator(
        model or layout.MODEL, device=device or project_device(), beam=beam, glossary=glossary
    )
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


def serve(
    model: Export = layout.EXPORT,
    port: Annotated[int, Option(min=1, max=65535)] = 5001,
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    api_key: Annotated[
        str | None, Option(envvar="NMTFLOW_API_KEY", help="Ask for this key.")
    ] = None,
    beam: Beam = 5,
    device: Device = None,
    glossary: Terms = None,
) -> None:
    """Serve a model with LibreTranslate's API, and a page to try it on."""
    from pipeline.serving.server import serve_forever
    from pipeline.translation.translator import Translator

    translator = Translator(model, device=device or "auto", beam=beam, glossary=glossary)
    serve_forever(translator, host, port, api_key)


def verify(model: Export = layout.EXPORT, device: Device = None) -> None:
    """Check that an export gives its expected outputs on this machine."""
    from pipeline.export.examples import run_examples
    from pipeline.translation.loading import open_model

    outcomes, passed = run_examples(model, open_model(model, device or "auto"))
    differing = [outcome for outcome in outcomes if outcome.got != outcome.expected]
    for outcome in differing:
        print(f"Expected {outcome.expected!r}\n but got {outcome.got!r}")
    matching = f"{len(outcomes) - len(differing)} of {len(outcomes)} examples match."
    print(f"Passed: {matching}" if passed else f"FAILED: {matching}")
    sys.exit(not passed)


def project_device() -> str:
    if not (layout.PARAMS.is_file() and layout.MODEL.is_dir()):
        return "auto"
    from pipeline.project.settings import load_params

    return load_params(layout.PARAMS).runtime.device
