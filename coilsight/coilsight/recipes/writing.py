"""Puts a new version of a recipe in place, or an earlier one back. No version is ever lost."""

import ctypes
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from coilsight.errors import InputError, RecipeError
from coilsight.recipes.history import RECORD, VERSIONS, Record, other_versions
from coilsight.recipes.manifest import Manifest, content_id
from coilsight.recipes.recipe import MANIFEST, Recipe

AT_FDCWD, RENAME_EXCHANGE = -100, 2  # Linux's, for renameat2


def check_target(folder: Path) -> None:
    if folder.exists() and not (folder / MANIFEST).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a recipe: choose a new folder")
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} would be replaced, and is the current folder: name a folder inside it")
    existing = next(parent for parent in folder.resolve().parents if parent.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"{folder} cannot be written: {existing} is not a writable folder")


def write_recipe(
    folder: Path,
    manifest: Manifest,
    files: Mapping[str, bytes],
    check: Callable[[Recipe], Record],
    parent: Recipe | None = None,
) -> Recipe:
    """Writes beside `folder`, lets `check` try the result and say what it finds, and only then swaps it into place."""
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    manifest = Manifest.model_validate(manifest.model_dump() | {"checksums": checksums})
    manifest = manifest.model_copy(update={"version": content_id(manifest.model_dump(mode="json"))})
    with _replacing(folder, manifest.version, parent) as new:
        for name, data in {**files, MANIFEST: manifest.model_dump_json(indent=2).encode()}.items():
            _write(new / name, data)
        record = check(Recipe(new, manifest))
        record.version, record.made_at = manifest.version, datetime.now(UTC).isoformat(timespec="milliseconds")
        if parent:
            record.parent = parent.record.parent if parent.version == manifest.version else parent.version
        _write(new / RECORD, record.model_dump_json(indent=2).encode())
    return Recipe(folder, manifest)


def roll_back(folder: Path, version: str | None = None) -> Recipe:
    """To that version, or the start of its id. By default to the parent, or else to the one made before."""
    current = Recipe.load(folder, whole=False)
    known = [one for one in current.versions() if one.version != current.version]
    earlier = [one for one in known if (one.record.made_at or "") < (current.record.made_at or "")]
    wanted = version or current.record.parent or (earlier[-1].version if earlier else None)
    if version == current.version:
        return current
    matching = [one for one in known if wanted and one.version.startswith(wanted)]
    if len(matching) != 1:
        which = f"no single version {wanted}" if wanted else "no earlier version"
        raise InputError(f"{folder} has {which}: `coilsight versions` lists them")
    return install(Recipe.load(matching[0].folder), folder)


def install(chosen: Recipe, folder: Path) -> Recipe:
    """Makes a version that has been written and checked elsewhere the current one in `folder`."""
    with _replacing(folder, chosen.version, None) as new:
        for name in _files_of(chosen):
            _link(chosen.folder / name, new / name)
    return Recipe(folder, chosen.manifest)


@contextmanager
def _replacing(folder: Path, version: str, parent: Recipe | None) -> Iterator[Path]:
    """Gives a folder to fill. That then gets the other versions and the user's own files, and takes the place."""
    check_target(folder)
    target = folder.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
        try:
            (new := staging / "new" / target.name).mkdir(parents=True)
            yield new
            _carry_over(target, new, version, parent)
            _swap(target, new, staging / "old")
        finally:
            shutil.rmtree(staging)
    except OSError as error:
        raise RecipeError(f"{folder} was not written: {error.strerror}") from error


def _files_of(recipe: Recipe) -> list[str]:
    return [name for name in (MANIFEST, RECORD, *recipe.manifest.checksums) if (recipe.folder / name).exists()]


def _carry_over(target: Path, new: Path, version: str, parent: Recipe | None) -> None:
    """Versions share most of their files, and those are linked. Only another folder's are copied."""
    kept, replaced = new / VERSIONS, {path.name for path in new.iterdir()} | {VERSIONS}
    own = Recipe.load(new, whole=False)
    placed = {checksum: new / name for name, checksum in own.manifest.checksums.items()}
    for folder in filter(Path.exists, [target, parent.folder.resolve()] if parent else [target]):
        for source in (*other_versions(folder), folder):
            try:
                old = Recipe.load(source, whole=False)
            except RecipeError:
                # One that is damaged, or from a later release, is kept as it is.
                name = f"unreadable-{version}" if source == folder else source.name
                shutil.copytree(source, kept / name, dirs_exist_ok=True, ignore=shutil.ignore_patterns(VERSIONS))
                continue
            if source == target:
                replaced |= set(_files_of(old))
            if old.version == version or (kept / old.version).exists():
                continue
            (kept / old.version).mkdir(parents=True)
            for name in _files_of(old):
                into, checksum = kept / old.version / name, old.manifest.checksums.get(name, "")
                if checksum in placed or folder == target:
                    _link(placed.get(checksum, source / name), into)
                else:
                    _write(into, (source / name).read_bytes())
                if checksum:
                    placed.setdefault(checksum, into)
    if target.exists():
        shutil.copytree(
            target, new, symlinks=True, dirs_exist_ok=True, ignore=lambda at, _: replaced if Path(at) == target else ()
        )


def _write(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _link(source: Path, path: Path) -> None:
    with suppress(OSError):
        return os.link(source, path)
    return _write(path, source.read_bytes())  # not every file system has links


def _swap(target: Path, new: Path, old: Path) -> None:
    if target.exists():
        # In one step, so that a kill leaves one of the two in place. Not every file system can.
        swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
        if swap and swap(AT_FDCWD, os.fsencode(new), AT_FDCWD, os.fsencode(target), RENAME_EXCHANGE) == 0:
            return
        target.rename(old)
    try:
        new.rename(target)
    except BaseException:
        if old.exists():
            old.rename(target)
        raise
