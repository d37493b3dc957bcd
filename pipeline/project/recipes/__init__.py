"""Recipes: a params.yaml each, laid over the commented defaults, and the files they download."""

import gzip
import shutil
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.project.settings import overlay, read_yaml

_FOLDER = Path(__file__).parent


def recipe_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml") if path.stem != "defaults")


def recipe_document(name: str | None, own_budget: bool = True) -> Any:
    """Without `own_budget`, the recipe's `model` and `train` settings are left to an effort."""
    document = read_yaml(_FOLDER / "defaults.yaml", keep_comments=True)
    if name is not None:
        if name not in recipe_names():
            raise UserError(
                f"No recipe is called {name!r}. Choose from {', '.join(recipe_names())}."
            )
        recipe = read_yaml(_FOLDER / f"{name}.yaml")
        if not own_budget:
            recipe = {key: value for key, value in recipe.items() if key not in ("model", "train")}
        overlay(document, recipe)
    return document


def fetch_recipe_data(name: str, data_dir: Path | None, destination: Path) -> None:
    """Variants of a recipe, such as multi30k-best, share its list of downloads."""
    import pooch  # slow to import

    if (wanted := _FOLDER / f"{name}.files").exists():
        _copy_unverified(name, wanted.read_text().split(), data_dir, destination)
    listing = _FOLDER / f"{name.partition('-')[0]}.downloads"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        sha256, url = line.split()
        file_name = url.rpartition("/")[2]
        if data_dir is None:
            _download(url, sha256, destination / file_name)
        elif not (path := data_dir / file_name).is_file():
            raise UserError(f"{path} does not exist. The {name} recipe needs it from {url}.")
        elif pooch.file_hash(str(path)) != sha256:
            raise UserError(f"{path} is not the file at {url}: its SHA-256 differs.")
        else:
            shutil.copyfile(path, destination / file_name)


def _copy_unverified(name: str, urls: list[str], data_dir: Path | None, destination: Path) -> None:
    """For a corpus whose copies differ, so that no checksum holds. Takes them plain or gzipped."""
    if data_dir is None:
        raise UserError(
            f"The {name} recipe downloads nothing. Put these in a folder, and name it with "
            f"--data-dir: {' '.join(urls)}"
        )
    for url in urls:
        plain = data_dir / url.rpartition("/")[2]
        packed = plain.with_name(f"{plain.name}.gz")
        if packed.is_file():
            shutil.copyfile(packed, destination / packed.name)
        elif plain.is_file():
            (destination / packed.name).write_bytes(gzip.compress(plain.read_bytes(), mtime=0))
        else:
            raise UserError(f"{plain} does not exist. The {name} recipe needs it from {url}.")


def _download(url: str, sha256: str, path: Path) -> None:
    import pooch

    try:
        pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot download {url} ({type(error).__name__}). "
            "Put the recipe's files in a folder, and name it with --data-dir."
        ) from None
