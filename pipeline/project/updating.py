"""Adding text to a project, and making its current model the parent of the next."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from filecmp import cmp
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from pipeline.corpus.seen import seen_by_model, write_seen
from pipeline.errors import UserError
from pipeline.model.config import ModelInfo
from pipeline.project import layout
from pipeline.project.copying import copy_corpora, plan_copies
from pipeline.project.corpora import list_corpora
from pipeline.project.graph import Graph
from pipeline.project.importing import import_model
from pipeline.project.params import Data
from pipeline.project.settings import assign, check_document, read_yaml, write_yaml

_RECORDS = layout.PARAMS, layout.LOCK, layout.DATA.with_suffix(".dvc")


@contextmanager
def updating(paths: Sequence[Path], model: Path) -> Iterator[None]:
    """The project is put back as it was if the block fails."""
    Graph(layout.GRAPH).require_output("prepare", layout.HELD_OUT)
    if not layout.DATA.exists():
        raise UserError(f"{layout.DATA}/ is missing. In a fresh clone, `dvc pull` fetches it.")
    data = check_document(document := read_yaml(layout.PARAMS, keep_comments=True)).data
    # An update that this model has not learnt, having been stopped or rolled back, is joined.
    learnt = ModelInfo.load(model).settings.get("data.train") or []
    pending = data.last_update > max((entry.get("update", 0) for entry in learnt), default=0)
    number = data.last_update + (not pending)
    folder = _free_folder(number)
    copies = dict[Path, Path]()
    entries = plan_copies(paths, data.pairs, folder, copies, data.encoding)
    if _are_added(copies.values(), data, number):
        entries, copies = [], {}  # the same command again, which resumes
    records = {path: path.read_bytes() for path in _RECORDS if path.exists()}
    with TemporaryDirectory(dir=layout.SCRATCH) as scratch:
        fresh, earlier = Path(scratch, "fresh"), Path(scratch, "earlier")
        import_model(str(model), fresh, data.directions, trainable=True)
        if (seen := seen_by_model(model)) is not None:
            write_seen(fresh, [seen])
        layout.UPDATES.mkdir(exist_ok=True)
        if layout.UPDATE_PARENT.exists():
            shutil.move(layout.UPDATE_PARENT, earlier)
        try:
            shutil.move(fresh, layout.UPDATE_PARENT)
            copy_corpora(copies, Path())
            _list_in_settings(document, entries, number)
            yield
        except BaseException:
            for made in (folder, layout.UPDATE_PARENT):
                shutil.rmtree(made, ignore_errors=True)
            if earlier.exists():
                shutil.move(earlier, layout.UPDATE_PARENT)
            for path, content in records.items():
                path.write_bytes(content)
            raise


def _free_folder(number: int) -> Path:
    names = [str(number), *(f"{number}-{n}" for n in range(2, 1000))]
    return next(layout.UPDATES / name for name in names if not (layout.UPDATES / name).exists())


def _are_added(files: Iterable[Path], data: Data, number: int) -> bool:
    corpora = list_corpora([entry for entry in data.train if entry.update == number], data)
    added = [file for corpus in corpora for file in corpus.files]
    return all(any(cmp(file, other, shallow=False) for other in added) for file in files)


def _list_in_settings(document: Any, entries: list[list[str]], number: int) -> None:
    listed = document["data"].get("train")
    if not isinstance(listed, CommentedSeq):
        (listed := CommentedSeq([listed] * bool(listed))).fa.set_flow_style()
    for files in entries:
        listed.append(entry := CommentedMap(files=files, update=number))
        entry.fa.set_flow_style()
    assign(document, {"data.train": listed, "fine_tune.parent": layout.UPDATE_PARENT.as_posix()})
    check_document(document)
    write_yaml(layout.PARAMS, document)
