"""A session's sources, evidence and findings, in one SQLite file whose lock keeps its calls apart."""

from __future__ import annotations

import io
import re
import sqlite3
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rlm_frames.core.errors import UsageError, first_line
from rlm_frames.results import archive

MOST_CALLS = 500
_WAIT_SECONDS = 3_600
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS records (kind TEXT, name TEXT, content TEXT, record BLOB, UNIQUE (kind,"
    " name))"
)


class Session:
    """Records by kind and name, in the order stored. Each belongs to the content of that key."""

    def __init__(self, name: str, connection: sqlite3.Connection) -> None:
        self.name, self._connection = name, connection

    def put(self, kind: str, name: str, content: str, record: Mapping[str, Any]) -> None:
        archive.write(buffer := io.BytesIO(), {"record": record})
        self._connection.execute(
            "INSERT INTO records VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET content = ?3, record = ?4",
            (kind, name, content, buffer.getvalue()),
        )

    def names(self, kind: str) -> dict[str, str]:
        """Return the key of each one's content, by name."""
        return dict(
            self._connection.execute(
                "SELECT name, content FROM records WHERE kind = ? ORDER BY rowid", (kind,)
            )
        )

    def get(self, kind: str, name: str) -> dict[str, Any]:
        query = "SELECT record FROM records WHERE kind = ? AND name = ?"
        (record,) = self._connection.execute(query, (kind, name)).fetchone()
        return dict(archive.read(io.BytesIO(record), f"The session {self.name}")["record"])

    @property
    def calls(self) -> int:
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

    def count_call(self) -> None:
        if self.calls >= MOST_CALLS:
            raise UsageError(
                f"This session has had its {MOST_CALLS} calls. Its findings can still be listed and exported;"
                " open a new one for more."
            )
        self._connection.execute(f"PRAGMA user_version = {self.calls + 1}")


class Sessions:
    """The sessions in a folder, which several servers may share."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def create(self) -> str:
        (self._folder / f"{(name := uuid.uuid4().hex[:12])}.sqlite").touch(mode=0o600)
        return name

    @property
    def names(self) -> list[str]:
        """The latest used first."""
        return [file.stem for file in sorted(self._folder.glob("*.sqlite"), key=lambda f: -f.stat().st_mtime)]

    @contextmanager
    def opened(self, name: str, *, only_to_read: bool = False) -> Iterator[Session]:
        if not re.fullmatch("[0-9a-f]{12}", name) or not (file := self._folder / f"{name}.sqlite").exists():
            raise UsageError(
                f"There is no session {name[:40]!r}. list_sessions names them, and open starts one."
            )
        try:
            with closing(sqlite3.connect(file, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
                connection.execute(_SCHEMA)
                connection.execute("BEGIN" if only_to_read else "BEGIN IMMEDIATE")
                try:
                    yield Session(name, connection)
                finally:
                    # A call that fails still counts.
                    connection.commit()
        except sqlite3.Error as error:
            raise UsageError(f"The session {name} cannot be used: {first_line(error)}.") from error

    def remove(self, name: str) -> None:
        (self._folder / f"{name}.sqlite").unlink(missing_ok=True)
