"""What each of the server's tools does."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rlm_frames import pipeline
from rlm_frames.base.cancellation import raise_if_cancelled
from rlm_frames.base.errors import UsageError
from rlm_frames.base.settings import current_settings
from rlm_frames.claude.prompting import as_json, fitting
from rlm_frames.display import html, text
from rlm_frames.engine.masking import masked_output
from rlm_frames.evidence.ledger import Statement
from rlm_frames.interfaces.mcp import findings, tools
from rlm_frames.interfaces.mcp.contents import Contents, Roots
from rlm_frames.interfaces.mcp.records import claim_version
from rlm_frames.interfaces.mcp.sessions import MOST_CALLS, Session, Sessions
from rlm_frames.interfaces.mcp.sources import Sources, SourceView
from rlm_frames.operations.operation import Operation, Outcome
from rlm_frames.results.run import Run
from rlm_frames.supervisor.briefing import opening, shown, shown_together
from rlm_frames.survey.partitions.partitioning import partition
from rlm_frames.survey.partitions.specs import parse_partition_spec
from rlm_frames.survey.study import Study

MOST_CHARS, MOST_PEEK_CHARS = 50_000, 10_000
_LISTED_CHARS, _MOST_SESSIONS_LISTED = 40_000, 50
_CUT = "\nCut: the response was too long. Ask for less."


def capped(response: str, most: int = MOST_CHARS) -> str:
    response = masked_output(response[: 2 * most]).encode(errors="replace").decode()
    return response if len(response) <= most else response[: most - len(_CUT)] + _CUT


class Service:
    """Runs the calls of tools. `state` is the folder in which sessions and content are kept."""

    def __init__(self, roots: Roots, state: Path) -> None:
        try:
            for folder in (state, state / "sessions", state / "contents"):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            claim_version(state)
        except OSError as error:
            raise UsageError(f"Cannot keep sessions in {state}: {error.strerror}. Pass --state.") from error
        self._roots, self._sessions = roots, Sessions(state / "sessions")
        self._sources = Sources(roots, Contents(state / "contents"), self._sessions)
        self._sources.delete_unused_rows()

    def call(self, use: tools.Use) -> str:
        if isinstance(use, tools.ListSessions):
            return capped(self._list_sessions())
        assert isinstance(use, tools.Open | tools.InSession)
        is_new = isinstance(use, tools.Open) and not use.session
        name = self._sessions.create() if is_new else use.session
        with self._sources.in_call(), self._sessions.opened(name) as session:
            try:
                raise_if_cancelled()
                self._admit(session, use)
                response = self._within(session, use)
                raise_if_cancelled()
            except BaseException:
                # The client never learns this session's name.
                if is_new:
                    self._sources.forget(session)
                raise
        return capped(response, MOST_PEEK_CHARS if getattr(use, "shows_text", False) else MOST_CHARS)

    def _admit(self, session: Session, use: tools.Use) -> None:
        if not self._sources.is_allowed(session):
            raise UsageError("That session has files outside the folders that this server was started with.")
        if not isinstance(use, tools.ListFindings | tools.ExportReport | tools.Forget):
            session.count_call()

    def _within(self, session: Session, use: tools.Use) -> str:
        match use:
            case tools.Open():
                return _opened(session, *self._sources.open(session, use))
            case tools.ListFindings():
                return self._list_findings(session, use.first)
            case tools.Forget():
                self._sources.forget(session)
                return "Forgotten."
        assert isinstance(use, tools.OnSource)
        view, change = self._sources.view(session, use.source)
        try:
            return "\n".join(filter(None, [change, self._on_source(session, view, use)]))
        finally:
            view.store_evidence(session)

    def _on_source(self, session: Session, view: SourceView, use: tools.Use) -> str:
        match use:
            case Operation():
                return _outcome(view.context.perform(use), use.shows_text)
            case tools.Survey(question=question):
                study = Study(view.visible, question, view.ledger) if question else view.study
                first, tables = pipeline.survey_dataset(study, question) if question else view.surveys
                return opening(study, first, question, None, others=tables.others)
            case tools.Partition():
                cut = partition(view.study, parse_partition_spec(use.by))
                rows = (
                    {"number": i, "label": p.label, "rows": p.rows, "where": p.where}
                    for i, p in enumerate(cut.parts, 1)
                )
                return f"{cut.description}, as conditions on data_numbered:\n" + _page(list(rows), use.first)
            case tools.StoreFinding():
                stored, name = findings.finding(view, use), f"f{len(session.names('finding')) + 1}"
                session.put("finding", name, view.source.identity, stored)
                return as_json(_described(name, stored))
            case tools.ExportReport():
                path, current, outdated = self._report_path(use.path), [], 0
                for name, content in session.names("finding").items():
                    if (stored := session.get("finding", name))["source"] == view.source.name:
                        current += [stored] * (content == view.source.identity)
                        outdated += content != view.source.identity
                return _written(findings.report(view, use.title, current, outdated), path)
        assert isinstance(use, tools.Analyze)
        report = self._report_path(use.report) if use.report else None
        settings = current_settings().overridden(analysts=None if use.analysts == "auto" else use.analysts)
        job = pipeline.Job(
            use.question,
            use.context or None,
            parse_partition_spec(use.partition),
            settings,
            tuple(view.source.exclude),
        )
        run = pipeline.run(view.dataset, job)
        said = text.narrative(run, replace(text.PLAIN, cites=False))
        return f"{said}\n{_written(run, report)}" if report else said

    def _report_path(self, given: str) -> Path:
        path = self._roots.require(given).resolve()
        if path.suffix.lower() != ".html" or not path.parent.is_dir():
            raise UsageError("A report needs a name that ends in .html, in a folder that exists.")
        if path.exists() and not (path.is_file() and html.is_report(path)):
            raise UsageError(f"{given} exists and is not a report. Choose another name.")
        return path

    def _list_findings(self, session: Session, first: int) -> str:
        sources, found = {source.name: source for source in self._sources.of(session)}, []
        for name, content in session.names("finding").items():
            stored = session.get("finding", name)
            source = sources[stored["source"]]
            hidden = {"text": "(withheld, as it may hold a column that is now excluded)"}
            is_hidden = not set(source.exclude) <= set(json.loads(content.partition(" ")[2]))
            found.append(
                _described(name, stored)
                | (hidden if is_hidden else {})
                | {"is_outdated": content != source.identity}
            )
        return _page(found, first)

    def _list_sessions(self) -> str:
        found: list[object] = []
        for session in self._sessions.each():
            # One without a source is still being opened, which may yet fail or be cancelled.
            sources = list(session.names("source"))
            if sources and len(found) < _MOST_SESSIONS_LISTED and self._sources.is_allowed(session):
                counts = {"findings": len(session.names("finding")), "calls_left": MOST_CALLS - session.calls}
                found.append({"session": session.name, "sources": sources, **counts})
        return _page(found, 1)


def _outcome(outcome: Outcome, shows_text: bool) -> str:
    if shows_text:
        found = [shown(one, MOST_PEEK_CHARS - 1_000, MOST_PEEK_CHARS // 2) for one in outcome.evidence]
    elif len(outcome.evidence) == 1:
        found = [shown(outcome.evidence[0], _LISTED_CHARS)]
    else:
        found = shown_together(outcome.evidence)
    return "\n".join(filter(None, [*found, outcome.remark]))


def _opened(session: Session, view: SourceView, was_read: bool) -> str:
    dataset = view.visible
    return as_json(
        {
            "session": session.name,
            "source": view.source.name,
            "sha256": view.source.sha256,
            "was_stored_already": not was_read,
            "kind": dataset.kind,
            "rows": dataset.height,
            "rejects": dataset.rejects.height,
            "notes": [*view.exclusions, *dataset.notes][:30],
            "column_count": len(dataset.schema),
            "columns": list(dataset.database.column_types("data").items())[:200],
        }
    )


def _described(name: str, stored: dict[str, object]) -> dict[str, object]:
    statement = stored["statement"]
    assert isinstance(statement, Statement)
    said = {
        "id": name,
        "text": statement.text,
        "evidence": statement.evidence,
        "confidence": statement.confidence,
    }
    return said | {key: value for key, value in stored.items() if key != "statement"}


def _page(items: Sequence[object], first: int) -> str:
    lines = fitting(map(as_json, items[first - 1 :]), _LISTED_CHARS)
    if (following := first + len(lines)) <= len(items):
        lines.append(f"There are {len(items):,} in all. Go on with first={following}.")
    return "\n".join(lines) or "There are none."


def _written(run: Run, path: Path) -> str:
    html.write_page(run, path)
    return f"Wrote {path}"
