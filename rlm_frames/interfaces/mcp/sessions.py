"""A session's sources, evidence and findings, in one SQLite file. Its lock makes calls take turns."""

import io
import os
import re
import sqlite3
import time
import uuid
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rlm_frames.base.cancellation import raise_if_cancelled
from rlm_frames.base.errors import UsageError, first_line
from rlm_frames.base.progress import progress
from rlm_frames.interfaces.mcp.records import RECORD_MIGRATIONS, RECORDS
from rlm_frames.results import archive

MOST_CALLS = 500
_WAIT_SECONDS, _LOOK_EVERY = 3_600, 0.05
# In place of the count of calls, this marks a file that is only waiting to be deleted.
_FORGOTTEN = -1
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS records (kind TEXT, name TEXT, content TEXT, record BLOB, UNIQUE (kind,"
    " name))"
)


class Session:
    """A session's records by kind and name, in the order stored. Each names the content it is about."""

    def __init__(self, name: str, connection: sqlite3.Connection) -> None:
        self.name, self._connection = name, connection

    def put(self, kind: str, name: str, content: str, record: Mapping[str, Any]) -> None:
        archive.write(buffer := io.BytesIO(), RECORDS[kind], record)
        self._connection.execute(
            "INSERT INTO records VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET content = ?3, record = ?4",
            (kind, name, content, buffer.getvalue()),
        )

    def names(self, kind: str) -> dict[str, str]:
        """Map the name of each record of this kind to the key of its content."""
        return dict(
            self._connection.execute(
                "SELECT name, content FROM records WHERE kind = ? ORDER BY rowid", (kind,)
            )
        )

    def get(self, kind: str, name: str) -> dict[str, Any]:
        query = "SELECT record FROM records WHERE kind = ? AND name = ?"
        (record,) = self._connection.execute(query, (kind, name)).fetchone()
        return archive.read(io.BytesIO(record), f"The session {self.name}", RECORDS[kind], RECORD_MIGRATIONS)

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

    def forget(self) -> None:
        """Erase the records. Windows deletes no open file, so the last call to close this one does."""
        self._connection.execute("PRAGMA secure_delete = ON")
        self._connection.execute("DELETE FROM records")
        self._connection.execute(f"PRAGMA user_version = {_FORGOTTEN}")


class Sessions:
    """The sessions in a folder, which several servers may share."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def create(self) -> str:
        (self._folder / f"{(name := uuid.uuid4().hex[:12])}.sqlite").touch(mode=0o600)
        return name

    def each(self) -> Generator[Session]:
        """Yield each session that can be read, the latest used first. Others are skipped."""
        used = {}
        for file in self._folder.glob("*.sqlite"):
            with suppress(OSError):
                used[file.stem] = file.stat().st_mtime
        for name in sorted(used, key=lambda name: -used[name]):
            with suppress(UsageError), self.opened(name, only_to_read=True) as session:
                yield session

    def unused(self, keys: set[str]) -> set[str]:
        """Return those keys of content that no session has as a source."""
        with closing(self.each()) as sessions:
            while keys and (session := next(sessions, None)):
                with suppress(sqlite3.Error):
                    keys = keys - set(session.names("source").values())
        return keys

    @contextmanager
    def opened(self, name: str, *, only_to_read: bool = False) -> Iterator[Session]:
        if not re.fullmatch("[0-9a-f]{12}", name):
            raise _no_session(name)
        file, is_forgotten = self._folder / f"{name}.sqlite", False
        try:
            with closing(_connect(file)) as connection:
                if only_to_read:
                    connection.execute("BEGIN")
                else:
                    _wait_for_lock(connection)
                session = Session(name, connection)
                try:
                    if session.calls == _FORGOTTEN:
                        raise _no_session(name)
                    yield session
                finally:
                    # A call that fails still counts.
                    connection.commit()
                    is_forgotten = session.calls == _FORGOTTEN
        except sqlite3.Error as error:
            if not file.exists():
                raise _no_session(name) from None
            raise UsageError(f"The session {name} cannot be used: {first_line(error)}.") from error
        finally:
            if is_forgotten:
                with suppress(PermissionError):
                    file.unlink(missing_ok=True)


def _connect(file: Path) -> sqlite3.Connection:
    # This mode does not make the file again if another call has just deleted it.
    address = f"file:{quote(os.fsencode(file), safe='')}?mode=rw"
    connection = sqlite3.connect(address, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
    try:
        connection.execute(_SCHEMA)
        # A large change would otherwise shut readers out until its call ends.
        connection.execute("PRAGMA cache_spill = OFF")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _wait_for_lock(connection: sqlite3.Connection) -> None:
    """Wait for the lock in short spells, since nothing can interrupt SQLite's own wait."""
    deadline = time.monotonic() + _WAIT_SECONDS
    connection.execute(f"PRAGMA busy_timeout = {_LOOK_EVERY * 1000:.0f}")
    while not connection.in_transaction:
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            progress().begin("Waiting for another call on this session")
            raise_if_cancelled()
    connection.execute(f"PRAGMA busy_timeout = {_WAIT_SECONDS * 1000}")
    progress().begin("")


def _no_session(name: str) -> UsageError:
    return UsageError(f"There is no session {name[:40]!r}. list_sessions names them, and open starts one.")
