"""Translates an uploaded file for any protocol."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from starlette.exceptions import HTTPException

from pipeline.errors import UserError
from pipeline.inference.documents import ReviewCounts
from pipeline.inference.server.catalog import Route, ends_of
from pipeline.inference.server.requests import UploadedFile, require_file_within_limit
from pipeline.inference.server.service import RequestTranslator
from pipeline.inference.server.uploads import require_upload_within_limits
from pipeline.text.formats.document import Document
from pipeline.text.formats.documents import translate_document
from pipeline.text.segment import Segment

# Whoever uploads a file has neither the command's options nor the project's settings.
_ADVICE_FOR_THE_COMMAND = re.compile(
    r", or name its encoding with data\.encoding .*(?=\.$)| If this is only lines of text, .*"
)


class TranslatedUpload(NamedTuple):
    name: str
    content: bytes
    counts: ReviewCounts
    source_characters: int


def translate_upload(
    file: UploadedFile, route: Route, translator: RequestTranslator
) -> TranslatedUpload:
    direction = ends_of(route)
    counts = ReviewCounts()
    characters = 0

    def translate(segments: Sequence[Segment]) -> list[Segment]:
        nonlocal characters
        characters += sum(len(segment.text) for segment in segments)
        require_file_within_limit(characters)
        translations = translator.along(route, segments)
        for source, translation in zip(segments, translations, strict=True):
            counts.add(source, translation.provenance)
        return [translation.segment for translation in translations]

    try:
        require_upload_within_limits(file.name, file.content, direction, translator.abandoned)
        content = translate_document(Document(file.name, file.content, *direction, translate))
    except UserError as error:
        raise HTTPException(400, _ADVICE_FOR_THE_COMMAND.sub("", str(error))) from None
    path = PurePosixPath(file.name)
    name = f"{path.stem}.{direction.target}{path.suffix}"
    return TranslatedUpload(name, content, counts, characters)
