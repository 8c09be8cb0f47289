"""The rows of opened files, stored under the files' SHA-256 so that they are parsed only once."""

import hashlib
import json
import os
import threading
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from rlm_frames.base.atomic_files import replacing
from rlm_frames.base.cancellation import raise_if_cancelled
from rlm_frames.base.errors import ReadError, UsageError
from rlm_frames.base.progress import progress
from rlm_frames.base.settings import current_settings
from rlm_frames.base.version import installed_version
from rlm_frames.base.waiting import acquired
from rlm_frames.engine.store import Store
from rlm_frames.interfaces.mcp import records
from rlm_frames.interfaces.mcp.records import CONTENT_MIGRATIONS, Content
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.doubts import Doubt
from rlm_frames.reading.files import File
from rlm_frames.reading.paths import find_files
from rlm_frames.reading.read import dataset_of, read_data, stored_table
from rlm_frames.reading.table import Table
from rlm_frames.results import archive
from rlm_frames.results.schema import VERSION

_KEPT_OPEN, _BLOCK_BYTES = 4, 1 << 20
# Part of each key, so that a new session never gets the rows that an older release parsed.
_READER = f"{installed_version()} {VERSION}"


@dataclass(frozen=True)
class Roots:
    """The folders under which files may be read and reports written."""

    folders: Sequence[Path]

    def holds(self, path: str | Path) -> bool:
        # On Windows, merely resolving a path on a network share connects to its host.
        drive = Path(path).drive.lower()
        if drive.startswith("\\\\") and all(drive != folder.drive.lower() for folder in self.folders):
            return False
        return any(Path(os.path.realpath(path)).is_relative_to(folder) for folder in self.folders)

    def require(self, given: str) -> Path:
        """Return the absolute path, or refuse one outside the folders. A relative one starts at the first."""
        path = Path(os.path.abspath(self.folders[0] / os.path.expanduser(given.replace("\0", ""))))
        if not self.holds(path):
            raise self._outside(given)
        return path

    def files(self, given: str) -> list[File]:
        files = find_files([self.require(given)])
        if not all(self.holds(file.path) for file in files):
            raise self._outside(f"A link in {given}")
        return files

    def _outside(self, what: str) -> UsageError:
        folders = ", ".join(map(str, self.folders))
        return UsageError(f"{what} leads outside the folders that the server was started with: {folders}.")


Tables = Mapping[str, Sequence[File]]


def stamp_of(tables: Tables) -> str:
    """Hash the files' paths, sizes and times, to notice a change without reading them."""
    try:
        seen = [
            (str(f.path), (s := f.path.stat()).st_size, s.st_ctime_ns, s.st_mtime_ns)
            for own in tables.values()
            for f in own
        ]
    except OSError as error:
        raise ReadError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return _sha256(seen)


def _sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _blocks(path: Path, step: str) -> Iterator[bytes]:
    progress().begin(step, path.stat().st_size, "bytes")
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            raise_if_cancelled()
            yield block
            progress().advance(len(block), "bytes")


def _file_hash(file: File) -> str:
    digest = hashlib.sha256()
    try:
        for block in _blocks(file.path, f"Hashing {file.name}"):
            digest.update(block)
        return digest.hexdigest()
    except OSError as error:
        raise ReadError(f"Cannot read {file.name}: {error.strerror}.") from error


class Stored(NamedTuple):
    """The key of some stored rows, the hash of their files, and the release that read them."""

    key: str
    sha256: str
    reader: str


class Contents:
    """The store of parsed rows. A key hashes the content with the names, options and release that read it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._open = weakref.WeakValueDictionary[str, Store]()
        self._recent = deque[Store](maxlen=_KEPT_OPEN)
        self._reading = [threading.Lock() for _ in range(16)]

    def add(
        self, tables: Tables, options: Mapping[str, Any], claim: Callable[[str], None], before: Stored
    ) -> tuple[Stored, bool]:
        """Return where the rows are stored, and whether the files had to be read.

        `claim` is given the key before anything under it is used or written. The rows of `before` are kept if
        they are of the same content, even from an older reader, so that evidence about them still holds.
        """
        stamp, hashes = stamp_of(tables), [_file_hash(file) for own in tables.values() for file in own]
        names = [(table, [file.name for file in own]) for table, own in tables.items()]
        content = hashes[0] if len(hashes) == 1 else _sha256(hashes)

        def key_for(reader: str) -> str:
            return _sha256([hashes, names, options, *filter(None, [reader])])

        if before.key == key_for(before.reader):
            claim(before.key)
            if self.has(before.key):
                return before, False
        key = key_for(_READER)
        claim(key)
        with acquired(self._reading[int(key[0], 16)]):
            if self.has(key):
                return Stored(key, content, _READER), False
            dataset = read_data(
                {table: [file.path for file in own] for table, own in tables.items()}, **options
            )
            if stamp_of(tables) != stamp:
                # It grew while it was read, so these rows must never be taken for that content.
                claim(key := _sha256([key, uuid.uuid4().hex]))
            self._keep(key, dataset)
        return Stored(key, content, _READER), True

    def has(self, key: str) -> bool:
        return all((self._folder / f"{key}.{kind}").exists() for kind in ("zip", "duckdb"))

    def _keep(self, key: str, dataset: Dataset) -> None:
        try:
            self._write(key, dataset)
        except UsageError:
            # Another server may have stored the same rows meanwhile, and Windows replaces no open file.
            if not self.has(key):
                raise

    def _write(self, key: str, dataset: Dataset) -> None:
        store = dataset.database.store
        with replacing(self._folder / f"{key}.duckdb") as stream:
            stream.writelines(_blocks(store.copy(), "Keeping the rows"))
        content = {
            "tables": tuple(map(_table_record, dataset.members)),
            "undescribed_tables": (),
            "queries": store.tables,
            "zone": store.zone,
            "options": dataset.options,
        }
        with replacing(self._folder / f"{key}.zip") as stream:
            archive.write(stream, Content, content)

    def get(self, key: str) -> Dataset:
        about = archive.read(
            str(self._folder / f"{key}.zip"), "The stored content", Content, CONTENT_MIGRATIONS
        )
        with self._lock:
            # DuckDB opens a file only once in a process.
            if not (store := self._open.get(key)):
                store = self._open[key] = Store(
                    current_settings().memory_limit, self._folder / f"{key}.duckdb"
                )
                store.tables = about["queries"]
                store.lock(about["zone"])
            self._recent.append(store)
        tables = list(map(_table_from, about["tables"]))
        tables += [stored_table(store, name) for name in about["undescribed_tables"]]
        dataset = dataset_of(store, tables, about["options"])
        # An earlier release stored the rows without their masked twins, which a copy of them gets.
        return (
            dataset
            if store.masked
            else replace(read_data(dataset.tables), members=dataset.members, options=dataset.options)
        )

    @property
    def undeleted(self) -> set[str]:
        """The keys that `remove` had to leave for later."""
        return {note.stem for note in self._folder.glob("*.undeleted")}

    def remove(self, key: str) -> None:
        with self._lock:
            if store := self._open.pop(key, None):
                self._recent = deque((kept for kept in self._recent if kept is not store), _KEPT_OPEN)
                store.close()
        try:
            for kind in ("duckdb", "zip", "undeleted"):
                (self._folder / f"{key}.{kind}").unlink(missing_ok=True)
        except PermissionError:
            # Windows does not delete a file that another server has open.
            (self._folder / f"{key}.undeleted").touch()


def _table_record(table: Table) -> dict[str, Any]:
    kept = {name: getattr(table, name) for name in records.Table.model_fields if name != "columns"}
    return kept | {"columns": table.schema.to_frame(), "doubts": tuple(map(vars, table.doubts))}


def _table_from(record: dict[str, Any]) -> Table:
    doubts = tuple(Doubt(**doubt) for doubt in record.pop("doubts"))
    return Table(schema=record.pop("columns").schema, doubts=doubts, **record)
