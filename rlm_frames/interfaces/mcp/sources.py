"""The sources of a session, read again whenever their files have changed."""

import dataclasses
import json
import re
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rlm_frames.base.errors import ReadError, UsageError
from rlm_frames.base.formatting import listed
from rlm_frames.base.temp_folders import TempFolder
from rlm_frames.engine.sql import TABLE
from rlm_frames.evidence.ledger import Ledger
from rlm_frames.interfaces.mcp.contents import Contents, Roots, Stored, stamp_of
from rlm_frames.interfaces.mcp.sessions import Session, Sessions
from rlm_frames.interfaces.mcp.tools import Open
from rlm_frames.operations.context import Context
from rlm_frames.pipeline import survey_dataset
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.exclusion import without
from rlm_frames.reading.files import File
from rlm_frames.reading.options import require_options
from rlm_frames.survey.all_tables import DatasetSurvey
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey

MOST_TEXT_CHARS, _KEPT_IN_MEMORY = 20_000_000, 8
# Windows refuses these characters in a file's name, and takes these names for devices.
_NOT_IN_A_NAME = re.compile(r'(?i)[\x00-\x1f<>:"|?*\\]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$))')


@dataclass(frozen=True)
class Source:
    """The record of one opened source. `paths` is empty for text that was given inline."""

    name: str
    paths: dict[str, str]
    options: dict[str, Any]
    exclude: list[str]
    key: str = ""
    sha256: str = ""
    stamp: str = ""
    reader: str = ""

    @property
    def stored(self) -> Stored:
        return Stored(self.key, self.sha256, self.reader)

    @property
    def identity(self) -> str:
        """The content's key with the excluded columns, so that excluding one hides earlier evidence."""
        return f"{self.key} {json.dumps(sorted(self.exclude))}"


class SourceView:
    """One source as a session sees it, with the evidence gathered on that content."""

    def __init__(self, source: Source, dataset: Dataset) -> None:
        self.source, self.dataset, self.ledger = source, dataset, Ledger()
        self.visible, self.exclusions = without(dataset, source.exclude)
        self.study = Study(self.visible, "", self.ledger)
        given = [self.visible.name, *self.visible.schema]
        self.context = Context(self.visible, self.ledger, given, known_roles={TABLE: self.study.roles})

    @cached_property
    def surveys(self) -> tuple[Survey, DatasetSurvey]:
        return survey_dataset(self.study, "")

    def load_evidence(self, session: Session) -> None:
        """Add the evidence that this or another server has stored in the session to the ledger."""
        stored = session.names("evidence")
        self.ledger.taken = set(stored)
        for name in (name for name, content in stored.items() if content == self.source.identity):
            if name not in self.ledger:
                self.ledger[name] = session.get("evidence", name)["evidence"]

    def store_evidence(self, session: Session) -> None:
        for name in (name for name in self.ledger if name not in self.ledger.taken):
            session.put("evidence", name, self.source.identity, {"evidence": self.ledger[name]})


class Sources:
    """Opens sources, and keeps the most recently used in memory."""

    def __init__(self, roots: Roots, contents: Contents, sessions: Sessions) -> None:
        self._sessions = sessions
        self._roots, self._contents, self._lock = roots, contents, threading.Lock()
        self._views = OrderedDict[tuple[str, str, str, str], SourceView]()
        self._claims: dict[int, set[str]] = {}
        """For the thread of each running call, the keys of the content that it has begun or ceased to use."""

    def open(self, session: Session, use: Open) -> tuple[SourceView, bool]:
        """Add a source to the session. Return its view, and whether the content had to be read."""
        if sum(map(bool, (use.path, use.text, use.tables))) != 1:
            raise UsageError("Give exactly one of path, text and tables.")
        require_options(use.options)
        paths = {
            table: str(self._roots.require(p)) for table, p in (use.tables or {TABLE: use.path}).items() if p
        }
        name = use.name or (Path(next(iter(paths.values()))).name if paths else "text.txt")
        source = Source(name, paths, use.options, use.exclude)
        if name in session.names("source"):
            source = dataclasses.replace(source, **Source(**session.get("source", name)).stored._asdict())
        source, was_read = self._read(source) if paths else self._read_text(source, use.text)
        view = self._view(session, source)
        self._put(session, source)
        session.put("default", "", name, {})
        return view, was_read

    def _read(self, source: Source) -> tuple[Source, bool]:
        tables = {table: self._roots.files(path) for table, path in source.paths.items()}
        stamp = stamp_of(tables)
        stored, was_read = self._contents.add(tables, source.options, self._claim, source.stored)
        return dataclasses.replace(source, stamp=stamp, **stored._asdict()), was_read

    def _read_text(self, source: Source, text: str) -> tuple[Source, bool]:
        name = source.name.replace("\0", "").rstrip("/").rpartition("/")[2][-60:].lstrip(".")
        name = _NOT_IN_A_NAME.sub("_", name) or "text.txt"
        if len(text) > MOST_TEXT_CHARS:
            raise UsageError(f"text takes at most {MOST_TEXT_CHARS:,} characters. Open a file instead.")
        temporary = TempFolder()
        try:
            (folder := temporary.path / "text").mkdir()
            (file := folder / name).write_bytes(text.encode(errors="replace"))
            stored, was_read = self._contents.add(
                {TABLE: [File(file, name)]},
                source.options | {"encoding": "utf-8"},
                self._claim,
                source.stored,
            )
        finally:
            temporary.remove()
        return dataclasses.replace(source, **stored._asdict()), was_read

    def of(self, session: Session) -> list[Source]:
        return [Source(**session.get("source", name)) for name in session.names("source")]

    def is_allowed(self, session: Session) -> bool:
        """Say whether the session's files are under this server's folders. Another may have had others."""
        return all(self._roots.holds(path) for source in self.of(session) for path in source.paths.values())

    def view(self, session: Session, name: str) -> tuple[SourceView, str]:
        """Return a source's view, and a message for the client if its files have changed or are gone."""
        if (name := name or session.names("default").get("", "")) not in (names := session.names("source")):
            raise UsageError(f"The session has no source {name!r}. It has: {listed(list(names))}.")
        source, told = Source(**session.get("source", name)), ""
        try:
            tables = {table: self._roots.files(path) for table, path in source.paths.items()}
        except ReadError:
            tables, told = {}, f"{name} is gone from the disk, so its stored rows are used."
        # Another server may have deleted the rows just as this session took them up.
        if tables and (stamp_of(tables) != source.stamp or not self._contents.has(source.key)):
            before, (source, _) = source.key, self._read(source)
            self._put(session, source)
            told = f"{name} has changed and was read again. Earlier evidence no longer holds." * (
                source.key != before
            )
        return self._view(session, source), told

    def _put(self, session: Session, source: Source) -> None:
        if before := session.names("source").get(source.name):
            self._claim(before)
        session.put("source", source.name, source.key, vars(source))

    def forget(self, session: Session) -> None:
        for key in session.names("source").values():
            self._claim(key)
        session.forget()

    @contextmanager
    def in_call(self) -> Iterator[None]:
        """Keep the rows that a call claims. Once its session is saved, delete those that no session uses."""
        try:
            yield
        finally:
            if threading.get_ident() in self._claims:
                self.delete_unused_rows()

    def _claim(self, key: str) -> None:
        with self._lock:
            self._claims.setdefault(threading.get_ident(), set()).add(key)

    def delete_unused_rows(self) -> None:
        """Delete rows that no session uses, since a growing log or a cancelled `open` would fill the disk."""
        with self._lock:
            keys = self._claims.pop(threading.get_ident(), set()) | self._contents.undeleted
            # A call that is still running sees to its own keys when it ends.
            keys = keys.difference(*self._claims.values())
            for key in self._sessions.unused(keys):
                for which in [which for which, view in self._views.items() if view.source.key == key]:
                    del self._views[which]
                self._contents.remove(key)

    def _view(self, session: Session, source: Source) -> SourceView:
        which = (session.name, source.name, source.key, str(source.exclude))
        view = self._views.get(which) or SourceView(source, self._contents.get(source.key))
        with self._lock:
            self._views[which] = view
            self._views.move_to_end(which)
            while len(self._views) > _KEPT_IN_MEMORY:
                self._views.popitem(last=False)
        view.load_evidence(session)
        return view
