"""Finding mistakes before a run starts, and before anything is written."""

from collections.abc import Sequence

from pipeline.device.names import parse_device_name
from pipeline.project import layout
from pipeline.project.corpora import list_corpora
from pipeline.project.settings import (
    assign,
    check_document,
    parse_assignments,
    read_yaml,
    write_yaml,
)


def check_and_apply(assignments: Sequence[str], device: str | None) -> None:
    """Writes the `--set` assignments to params.yaml only if the result can run."""
    document = read_yaml(layout.PARAMS, keep_comments=True)
    assign(document, parse_assignments(assignments))
    params = check_document(document)
    # After a fresh clone the data is still in DVC's hands, and the run fetches it from the cache.
    if layout.DATA.exists():
        for entries in (params.data.train, params.data.valid, params.data.test):
            list_corpora(entries, params.data)
    device = device or params.runtime.device
    if parse_device_name(device)[0] not in ("auto", "cpu"):
        from pipeline.device.selection import select_device

        select_device(device)
    if assignments:
        write_yaml(layout.PARAMS, document)
