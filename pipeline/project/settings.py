"""Reading and editing params.yaml, with its comments kept."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pipeline.errors import UserError
from pipeline.project.params import Params, flatten_settings, migrate_settings, validate_params
from pipeline.storage import atomic_file


def read_yaml(path: Path, keep_comments: bool = False) -> Any:
    """YAML 1.2 in UTF-8, as DVC reads it: `no` is Norwegian and `1e-3` is a number."""
    try:
        yaml = YAML(typ="rt" if keep_comments else "safe", pure=True)
        yaml.preserve_quotes = True
        return yaml.load(path.read_text("utf-8"))
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{path} nests too deeply. The limit is about 100 levels.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise UserError(
            f"{path} is not valid YAML{place}: {getattr(error, 'problem', error)}"
        ) from None


def write_yaml(path: Path, content: Any) -> None:
    with atomic_file(path) as file:
        file.write(dump_yaml(content).encode())


def load_params(path: Path) -> Params:
    return validate_params(read_yaml(path))


def check_document(document: Any) -> Params:
    """Validates an edited document as it will read once it is written."""
    return validate_params(YAML(typ="safe", pure=True).load(dump_yaml(document)))


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        try:
            if not (key and equals):
                raise YAMLError
            settings[key.strip()] = YAML().load(value)
        except YAMLError:
            raise UserError(
                f"--set takes KEY=VALUE with a YAML value, not {assignment!r}."
            ) from None
    return settings


def assign(document: Any, settings: Mapping[str, Any]) -> None:
    if "train.consistency" in settings and isinstance(document, dict):
        migrate_settings(document)  # or a 0 would be read as auto
    for key, value in settings.items():
        *sections, name = key.split(".")
        place = document
        for section in sections:
            if isinstance(place, dict) and place.get(section) is None:
                place[section] = {}
            place = place[section] if isinstance(place, dict) else None
        if not isinstance(place, dict):
            raise UserError(f"params.yaml: unknown setting {key}.")
        place[name] = value


def overlay(document: Any, recipe: Mapping[str, Any]) -> None:
    assign(document, dict(flatten_settings(recipe)))


def dump_yaml(content: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 200
    yaml.dump(content, text)
    return text.getvalue()
