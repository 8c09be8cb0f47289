"""Validated answers on disk, in one private SQLite file that several processes can share."""

import hashlib
import itertools
import json
import os
import sqlite3
import threading
import time
import warnings
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from rlm_frames.base.errors import UsageError, first_line
from rlm_frames.base.settings import Settings

_FILE = "answers-1.sqlite"
_SCHEMA = """
PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, value TEXT, stored REAL) WITHOUT ROWID;
"""
_KEYS_AT_ONCE, _WAIT_SECONDS = 900, 30
_caches: weakref.WeakSet[Cache] = weakref.WeakSet()
_listing = threading.Lock()


def cache_folder() -> Path:
    return Path(os.environ.get("RLM_FRAMES_CACHE") or platformdirs.user_cache_dir("rlm-frames")).expanduser()


def key_of(*parts: str) -> bytes:
    """Hash the parts into a key. Only the hash is stored, never the text."""
    return hashlib.blake2b("\0".join(parts).encode(errors="replace"), digest_size=16).digest()


class Cache:
    """Answers by key. If its file cannot be used, it warns once and turns itself off."""

    def __init__(self, settings: Settings) -> None:
        self.is_on, self._most_bytes = settings.cache, settings.cache_megabytes * 1e6
        self._path, self._lock = cache_folder() / _FILE, threading.Lock()
        self._connection: sqlite3.Connection | None = None
        with _listing:
            _caches.add(self)

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Any]:
        found = {}
        with self._opened() as connection:
            if not connection:
                return {}
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                some = keys[start : start + _KEYS_AT_ONCE]
                query = f"SELECT key, value FROM answers WHERE key IN ({','.join('?' * len(some))})"
                found.update({key: json.loads(value) for key, value in connection.execute(query, some)})
        return found

    def put(self, answers: Mapping[bytes, Any]) -> None:
        rows = zip(answers, map(json.dumps, answers.values()), itertools.repeat(time.time()))
        with self._opened() as connection:
            if connection and answers:
                with connection:
                    connection.executemany("REPLACE INTO answers VALUES (?, ?, ?)", rows)
                self._shrink(connection)

    def _shrink(self, connection: sqlite3.Connection) -> None:
        size = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
        oldest = "SELECT key FROM answers ORDER BY stored LIMIT (SELECT count(*) / 4 + 1 FROM answers)"
        while connection.execute(size).fetchone()[0] > self._most_bytes:
            with connection:
                if not connection.execute(f"DELETE FROM answers WHERE key IN ({oldest})").rowcount:
                    return

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection | None]:
        with self._lock:
            try:
                if self.is_on and not self._connection:
                    self._connection = _connect(self._path)
            except (sqlite3.Error, OSError) as error:
                self._give_up(error)
            try:
                yield self._connection if self.is_on else None
            except (sqlite3.Error, ValueError) as error:
                self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self.is_on = False
        said = f"Answers are not being cached in {self._path}: {first_line(error)}."
        warnings.warn(
            f"{said} rlm.clear_cache() removes a damaged cache, and RLM_FRAMES_CACHE moves it.", stacklevel=2
        )

    def close(self) -> None:
        """Release the file until the next use."""
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def __del__(self) -> None:
        if self._connection:
            self._connection.close()


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        _create(path)
    connection = sqlite3.connect(path, timeout=_WAIT_SECONDS, check_same_thread=False)
    try:
        connection.execute("PRAGMA synchronous = NORMAL")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _create(path: Path) -> None:
    """Make the file whole under another name, since two processes cannot both switch a new one to WAL."""
    with FileLock(f"{path}.lock", timeout=_WAIT_SECONDS):
        if not path.exists():
            (draft := Path(f"{path}.draft")).touch(mode=0o600)
            with closing(sqlite3.connect(draft)) as connection:
                connection.executescript(_SCHEMA)
            draft.replace(path)


def clear_cache() -> None:
    """Delete all cached answers.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.clear_cache()
    """
    with _listing:
        caches = list(_caches)
    for cache in caches:
        cache.close()
    try:
        _delete(cache_folder() / _FILE)
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise UsageError(f"Cannot clear {cache_folder()}: {reason}.") from error


def _delete(path: Path) -> None:
    try:
        for file in sorted(path.parent.glob(f"{path.name}*")):
            file.unlink(missing_ok=True)
    except PermissionError:
        # Windows does not delete a file that another process has open, but it can be emptied.
        with closing(_connect(path)) as connection:
            connection.executescript(
                "PRAGMA secure_delete = ON; DELETE FROM answers; PRAGMA wal_checkpoint(TRUNCATE)"
            )
