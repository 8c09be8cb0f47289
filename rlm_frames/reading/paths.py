"""Paths, folders and globs as a list of files, oldest first."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from rlm_frames.core.errors import ReadError
from rlm_frames.reading.files import File

# Lock files of spreadsheets and markers of data pipelines.
_NOT_DATA = (".", "~$", "_SUCCESS", "_metadata", "_common_metadata")


def find_files(given: Sequence[str | os.PathLike[str]]) -> list[File]:
    paths = list(dict.fromkeys(path for one in given for path in _expand(os.fspath(one))))
    root = os.path.commonpath([path.parent for path in paths])
    # A name that is not UTF-8 can be opened, but not stored as it is.
    return [File(p, os.fsencode(p.relative_to(root).as_posix()).decode(errors="replace")) for p in paths]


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
        base = next(parent for parent in (*path.parents, path) if os.path.isdir(parent))
        pattern = str(path.relative_to(base)) if given and "\0" not in given else ""
        found = [base / name for name in glob.glob(pattern, root_dir=base, recursive=True)]
        problem = f"There is no file {given[:200]!r}. Check the path."
    if files := sorted((p for p in found if p.is_file()), key=_age):
        return files
    raise ReadError(problem)


def _age(path: Path) -> tuple[object, ...]:
    """Sort numbers by value, and rotated logs as app.log.2, app.log.1, app.log."""
    name = re.sub(r"\.(gz|bz2|zst)$", "", str(path))
    rotated = re.fullmatch(r"(.*)\.(\d{1,3})", name)
    dated = re.fullmatch(r"(.*)[.-](\d{4}-?\d\d-?\d\d[\d.-]*)", name)
    stem = (rotated or dated or [name, name])[1]
    natural = [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", stem))]
    return natural, not (rotated or dated), -int(rotated[2]) if rotated else 0, name
