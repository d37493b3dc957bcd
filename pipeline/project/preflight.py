"""Finding mistakes before a run starts, and before anything is written."""

from collections.abc import Sequence
from importlib.util import find_spec

from pipeline.decoding.onnx_extra import importing_onnx
from pipeline.device.names import parse_device_name
from pipeline.errors import UserError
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
    if not layout.DATA.exists():
        raise UserError(f"{layout.DATA}/ is missing. In a fresh clone, `dvc pull` fetches it.")
    for entries in (params.data.train, params.data.valid, params.data.test, params.data.general):
        list_corpora(entries, params.data)
    if params.export.onnx:
        with importing_onnx():
            for package in ("onnxruntime", "onnx", "onnxscript"):
                if not find_spec(package):
                    raise ModuleNotFoundError(name=package)
    device = device or params.runtime.device
    if parse_device_name(device)[0] not in ("auto", "cpu"):
        from pipeline.device.selection import find_device

        find_device(device)
    if assignments:
        write_yaml(layout.PARAMS, document)
