"""Paths, folders and globs as a list of files, oldest first."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from rlm_frames.base.errors import ReadError
from rlm_frames.reading.files import File

# What spreadsheets, data pipelines and Windows Explorer leave in a folder.
_NOT_DATA = (".", "~$", "_SUCCESS", "_metadata", "_common_metadata", "Thumbs.db", "desktop.ini")


def find_files(given: Sequence[str | os.PathLike[str]]) -> list[File]:
    paths = list(dict.fromkeys(path for one in given for path in _expand(os.fspath(one))))
    # Paths on several drives have no folder in common, and keep their whole names.
    is_on_one_drive = len({path.drive.lower() for path in paths}) == 1
    root = os.path.commonpath([path.parent for path in paths]) if is_on_one_drive else None
    names = (path.relative_to(root) if root else path for path in paths)
    # A name that is not UTF-8 can be opened, but not stored as it is.
    return [
        File(path, os.fsencode(name.as_posix()).decode(errors="replace"))
        for path, name in zip(paths, names, strict=True)
    ]


def _expand(given: str) -> list[Path]:
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if given and os.path.isfile(path):
        return [path]
    if given and os.path.isdir(path):
        found = [
            p for p in path.rglob("*") if not any(n.startswith(_NOT_DATA) for n in p.relative_to(path).parts)
        ]
        problem = f"The folder {given} holds no file."
    elif os.path.exists(path) and given:
        raise ReadError(f"{given} is a pipe or a device. Save its content to a file first.")
    else:
        # The part of the path that exists is no pattern, whatever brackets it holds.
        base = next(filter(os.path.isdir, path.parents), Path(path.anchor))
        pattern = str(path.relative_to(base)) if given and "\0" not in given else ""
        found = [base / name for name in glob.glob(pattern, root_dir=base, recursive=True)]
        problem = f"There is no file {given[:200]!r}. Check the path."
    if files := sorted((p for p in found if p.is_file()), key=_age):
        return files
    raise ReadError(problem)


def _age(path: Path) -> tuple[object, ...]:
    """Sort numbers by value, and rotated logs as app.log.2, app.log.1, app.log."""
    name = re.sub(r"\.(gz|bz2|zst)$", "", path.as_posix())
    rotated = re.fullmatch(r"(.*)\.(\d{1,3})", name)
    dated = re.fullmatch(r"(.*)[.-](\d{4}-?\d\d-?\d\d[\d.-]*)", name)
    stem = (rotated or dated or [name, name])[1]
    natural = [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", stem))]
    return natural, not (rotated or dated), -int(rotated[2]) if rotated else 0, name
