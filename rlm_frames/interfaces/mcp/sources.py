"""The sources of a session, read again whenever their files have changed."""

from __future__ import annotations

import dataclasses
import json
import tempfile
import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rlm_frames.core.errors import ReadError, UsageError
from rlm_frames.core.evidence import Ledger
from rlm_frames.core.figures import listed
from rlm_frames.core.settings import current_settings
from rlm_frames.core.sql import TABLE
from rlm_frames.interfaces.mcp.contents import Contents, Roots, stamp_of
from rlm_frames.interfaces.mcp.sessions import Session, Sessions
from rlm_frames.interfaces.mcp.tools import Open
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.exclusion import without
from rlm_frames.reading.files import File
from rlm_frames.reading.options import require_options
from rlm_frames.supervisor.queries import Queries
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey, survey

MOST_TEXT_CHARS, _KEPT_IN_MEMORY = 20_000_000, 8


@dataclass(frozen=True)
class Source:
    """`paths` is empty for text that was given inline."""

    name: str
    paths: dict[str, str]
    options: dict[str, Any]
    exclude: list[str]
    key: str = ""
    sha256: str = ""
    stamp: str = ""

    @property
    def identity(self) -> str:
        """Evidence gathered before a column was excluded must not be shown after."""
        return f"{self.key} {json.dumps(sorted(self.exclude))}"


class Desk:
    """One source as a session sees it, with the evidence gathered on that content."""

    def __init__(self, source: Source, dataset: Dataset) -> None:
        self.source, self.dataset, self.ledger = source, dataset, Ledger()
        self.visible, self.exclusions = without(dataset, source.exclude)
        self.study = Study(self.visible, "", self.ledger)
        given = [self.visible.name, *self.visible.schema]
        self.queries = Queries(self.study, given, current_settings().query_timeout, None)

    @cached_property
    def survey(self) -> Survey:
        return survey(self.study, "auto")

    def catch_up(self, session: Session) -> None:
        """Take in what an earlier or another server stored."""
        stored = session.names("evidence")
        self.ledger.taken = set(stored)
        for name in (name for name, content in stored.items() if content == self.source.identity):
            if name not in self.ledger:
                self.ledger[name] = session.get("evidence", name)["evidence"]

    def store_evidence(self, session: Session) -> None:
        for name in (name for name in self.ledger if name not in self.ledger.taken):
            session.put("evidence", name, self.source.identity, {"evidence": self.ledger[name]})


class Sources:
    """Opens sources, and keeps the latest desks."""

    def __init__(self, roots: Roots, contents: Contents, sessions: Sessions) -> None:
        self._sessions = sessions
        self._roots, self._contents, self._lock = roots, contents, threading.Lock()
        self._desks = OrderedDict[tuple[str, str, str, str], Desk]()

    def open(self, session: Session, use: Open) -> tuple[Desk, bool]:
        """Also return whether the content had to be read."""
        if sum(map(bool, (use.path, use.text, use.tables))) != 1:
            raise UsageError("Give exactly one of path, text and tables.")
        require_options(use.options)
        paths = {
            table: str(self._roots.require(p)) for table, p in (use.tables or {TABLE: use.path}).items() if p
        }
        name = use.name or (Path(next(iter(paths.values()))).name if paths else "text.txt")
        source = Source(name, paths, use.options, use.exclude)
        source, was_read = self._read(source) if paths else self._read_text(source, use.text)
        desk, before = self._desk(session, source), session.names("source").get(name, "")
        session.put("source", name, source.key, vars(source))
        self._release(session, before)
        session.put("default", "", name, {})
        return desk, was_read

    def _read(self, source: Source) -> tuple[Source, bool]:
        tables = {table: self._roots.files(path) for table, path in source.paths.items()}
        stamp, (key, sha256, was_read) = stamp_of(tables), self._contents.add(tables, source.options)
        return dataclasses.replace(source, key=key, sha256=sha256, stamp=stamp), was_read

    def _read_text(self, source: Source, text: str) -> tuple[Source, bool]:
        name = Path(source.name.replace("\0", "")).name[-60:].lstrip(".") or "text.txt"
        if len(text) > MOST_TEXT_CHARS:
            raise UsageError(f"text takes at most {MOST_TEXT_CHARS:,} characters. Open a file instead.")
        with tempfile.TemporaryDirectory(prefix="rlm-frames-") as folder:
            (file := Path(folder) / name).write_bytes(text.encode(errors="replace"))
            key, sha256, was_read = self._contents.add(
                {TABLE: [File(file, name)]}, source.options | {"encoding": "utf-8"}
            )
        return dataclasses.replace(source, key=key, sha256=sha256), was_read

    def of(self, session: Session) -> list[Source]:
        return [Source(**session.get("source", name)) for name in session.names("source")]

    def is_allowed(self, session: Session) -> bool:
        """A session may be from a server that was started with other folders."""
        return all(self._roots.holds(path) for source in self.of(session) for path in source.paths.values())

    def desk(self, session: Session, name: str) -> tuple[Desk, str]:
        """Also return what the client must be told of a change to the files."""
        if (name := name or session.names("default").get("", "")) not in (names := session.names("source")):
            raise UsageError(f"The session has no source {name!r}. It has: {listed(list(names))}.")
        source, told = Source(**session.get("source", name)), ""
        try:
            tables = {table: self._roots.files(path) for table, path in source.paths.items()}
        except ReadError:
            tables, told = {}, f"{name} is gone from the disk, so its stored rows are used."
        if tables and stamp_of(tables) != source.stamp:
            before, (source, _) = source.key, self._read(source)
            session.put("source", name, source.key, vars(source))
            self._release(session, before)
            told = f"{name} has changed and was read again. Earlier evidence no longer holds." * (
                source.key != before
            )
        return self._desk(session, source), told

    def _release(self, session: Session, key: str) -> None:
        """Delete rows that no source has any longer, or a growing log would fill the disk."""
        if key and key not in session.names("source").values():
            self.release({key}, session.name)

    def release(self, keys: set[str], by: str) -> None:
        for name in set(self._sessions.names) - {by}:
            with self._sessions.opened(name, only_to_read=True) as other:
                keys = keys - set(other.names("source").values())
        with self._lock:
            for which in [which for which, desk in self._desks.items() if desk.source.key in keys]:
                del self._desks[which]
        self._contents.remove(keys)

    def _desk(self, session: Session, source: Source) -> Desk:
        which = (session.name, source.name, source.key, str(source.exclude))
        desk = self._desks.get(which) or Desk(source, self._contents.get(source.key))
        with self._lock:
            self._desks[which] = desk
            self._desks.move_to_end(which)
            while len(self._desks) > _KEPT_IN_MEMORY:
                self._desks.popitem(last=False)
        desk.catch_up(session)
        return desk
