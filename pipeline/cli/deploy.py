"""`nmtflow serve` and `nmtflow verify`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from pipeline.cli.defaults import EXPORT, default_model, project_options
from pipeline.cli.options import MODEL_HELP, Beam, Device, Memories, Patterns, Terms


def serve(
    model: Annotated[
        list[str] | None,
        Option(metavar="DIR", help=f"{MODEL_HELP} Once for each. Default: {EXPORT}."),
    ] = None,
    port: Annotated[int, Option(min=1, max=65535)] = 5001,
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    api_key: Annotated[str | None, Option(help="Ask for this key. Or set NMTFLOW_API_KEY.")] = None,
    reviewer_key: Annotated[
        str | None, Option(help="Take corrections with this key. Or set NMTFLOW_REVIEWER_KEY.")
    ] = None,
    is_open: Annotated[bool, Option("--open", help="Let other machines in without a key.")] = False,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A host name that a proxy passes on.")
    ] = None,
    beam: Beam = 5,
    device: Device = None,
    glossary: Terms = None,
    placeholder: Patterns = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A site whose pages may call it; * is all.")
    ] = None,
    memory: Memories = None,
    client_glossaries: Annotated[
        Path, Option(metavar="DIR", help="Where to keep the glossaries that DeepL's clients make.")
    ] = Path("client-glossaries"),
) -> None:
    """Serve models with the APIs of LibreTranslate, DeepL and OPUS-CAT, and a page to try them."""
    from pipeline.inference.server.access import Access
    from pipeline.inference.server.client_glossaries import GlossaryStore
    from pipeline.inference.server.served_models import TranslationOptions
    from pipeline.inference.server.startup import serve_forever, start_service

    # These are read here, since typer takes an empty variable for one that is not set.
    if api_key is None:
        api_key = os.environ.get("NMTFLOW_API_KEY")
    if reviewer_key is None:
        reviewer_key = os.environ.get("NMTFLOW_REVIEWER_KEY")
    access = Access(host, api_key, reviewer_key, is_open, allow_host or [], allow_origin or [])
    names, patterns = model or [default_model(trained=False)], placeholder or []
    if not model and names != [EXPORT]:  # only the latest export has the project's patterns in it
        patterns += project_options(is_for_own_model=True).placeholders
    options = TranslationOptions(device or "auto", beam, glossary, patterns, memory or [])
    glossaries = GlossaryStore(client_glossaries)
    serve_forever(start_service(names, options), access, glossaries, port)


def verify(
    model: Annotated[str, Option(metavar="DIR", help=MODEL_HELP)] = EXPORT, device: Device = None
) -> None:
    """Check that an export gives its expected outputs on this machine."""
    from pipeline.inference.addresses import model_folder
    from pipeline.inference.examples import run_examples
    from pipeline.inference.loading import open_model

    folder = model_folder(model)
    outcomes, passed = run_examples(folder, open_model(folder, device or "auto"))
    differing = [outcome for outcome in outcomes if outcome.got != outcome.expected]
    for outcome in differing:
        print(f"Expected {outcome.expected!r}\n but got {outcome.got!r}")
    summary = f"{len(outcomes) - len(differing)} of {len(outcomes)} examples match."
    print(f"Passed: {summary}" if passed else f"FAILED: {summary}")
    if not passed:
        sys.exit(1)
