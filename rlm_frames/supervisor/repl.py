"""The supervisor's Python, run in pydantic-monty over the same tools and budget."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from decimal import Decimal
from functools import wraps
from typing import TYPE_CHECKING, Any

import pydantic_monty as monty

from rlm_frames.base.cancellation import Cancelled
from rlm_frames.base.errors import AccessError, BudgetError, Error, ModelError, UsageError
from rlm_frames.claude.models import quick_request
from rlm_frames.claude.prompting import as_text, prompt
from rlm_frames.claude.steps import Halted
from rlm_frames.engine.sql import TABLE
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.operations.context import Context
from rlm_frames.operations.operation import Operation
from rlm_frames.operations.peek import Peek
from rlm_frames.operations.search import Search
from rlm_frames.operations.sql import Sql
from rlm_frames.supervisor import tools

if TYPE_CHECKING:
    from rlm_frames.claude.gateway import Gateway

MOST_BYTES, MOST_PROMPTS, MOST_PROMPT_CHARS = 500_000_000, 1_000, 200_000
_PRINTED_CHARS, _MOST_SECONDS, _WAITS_PER_TIMEOUT, _REPLY_TOKENS = 8_000, 30.0, 10, 2_000


class Repl(ExitStack):
    """One sandbox, whose variables last until it hits a limit."""

    def __init__(self, context: Context, gateway: Gateway) -> None:
        super().__init__()
        self._context, self._gateway = context, gateway
        self._session: monty.MontySession | None = None
        self._submitted: tools.Submit | None = None
        # Code can catch an exception, so one that must end it is kept here too.
        self._stop: BaseException | None = None
        self._deadline = 0.0

    def run(self, code: str) -> str | tools.Submit:
        printed, timeout = monty.CollectString(), self._context.timeout
        self._submitted, self._stop, self._deadline = (
            None,
            None,
            time.monotonic() + _WAITS_PER_TIMEOUT * timeout,
        )
        if not self._session:
            seconds = min(timeout, _MOST_SECONDS)
            limits = monty.ResourceLimits(
                max_feed_duration_secs=seconds, max_memory=MOST_BYTES, max_total_sleep_secs=seconds
            )
            self._session = self.enter_context(self.enter_context(monty.Monty()).checkout(limits=limits))
        hosted = [self.sql, self.peek, self.search, self.llm_query, self.llm_query_batched, self.SUBMIT]
        functions = {function.__name__: self._guarded(function) for function in hosted}
        failure = last = None
        try:
            last = self._session.feed_run(code, external_lookup=functions, print_callback=printed)
        except monty.MontyError as error:
            failure = error.display() if isinstance(error, monty.MontyRuntimeError) else str(error)
            if isinstance(error, monty.MontyCrashedError) or isinstance(
                error.exception(), TimeoutError | MemoryError
            ):
                self.close()
                self._session, failure = None, f"{failure}\nAll variables were lost."
        if self._stop:
            raise self._stop
        output = _cut(printed.output + ("" if last is None else repr(last)))
        if failure:
            raise UsageError(f"{output}\n{_cut(failure)}")
        return self._submitted or as_text(output) or "Nothing was printed."

    def _guarded(self, function: Any) -> Callable[..., Any]:
        @wraps(function)
        def guarded(*arguments: Any, **named: Any) -> Any:
            if not self._stop and time.monotonic() > self._deadline:
                self._stop = UsageError("The code waited too long on its calls, and was stopped.")
            try:
                if self._stop:
                    raise self._stop
                return function(*arguments, **named)
            except (AccessError, BudgetError, KeyboardInterrupt, Cancelled, Halted) as error:
                self._stop = error
                raise RuntimeError("stopped") from None
            except Error as error:
                raise ValueError(str(error)) from None

        return guarded

    def sql(self, query: str, title: str = "") -> dict[str, Any]:
        return self._performed(Sql(title=title, query=query))[0]

    def peek(self, first_row: int = 1, rows: int = 20, where: str = "", table: str = TABLE) -> dict[str, Any]:
        return self._performed(Peek(first_row=first_row, rows=rows, where=where, table=table))[0]

    def search(self, query: str, mode: Any = "words", table: str = TABLE) -> list[dict[str, Any]]:
        return self._performed(Search(query=query, mode=mode, table=table))

    def _performed(self, operation: Operation) -> list[dict[str, Any]]:
        return list(map(_handed, self._context.perform(operation).evidence))

    def llm_query(self, text: str) -> str | None:
        return self.llm_query_batched([text])[0]

    def llm_query_batched(self, texts: list[str]) -> list[str | None]:
        fits = all(isinstance(text, str) and 0 < len(text.strip()) <= MOST_PROMPT_CHARS for text in texts)
        if not isinstance(texts, list) or len(texts) > MOST_PROMPTS or not fits:
            raise UsageError(
                f"Give a list of at most {MOST_PROMPTS:,} texts, each of 1 to {MOST_PROMPT_CHARS:,}"
                " characters."
            )
        # From here on a query may carry what a model said.
        self._context.basis = "labelled" if self._context.basis == "exact" else self._context.basis
        distinct = list(dict.fromkeys(texts))
        replies = dict(zip(distinct, self._gateway.in_parallel(self._asked, distinct), strict=True))
        return [replies[text] for text in texts]

    def _asked(self, text: str) -> str | None:
        model, content = self._gateway.settings.analyst, text.encode(errors="replace").decode()
        request = quick_request(model, prompt("analysts", "prompted"), content, _REPLY_TOKENS)
        try:
            call = self._gateway.send("llm_query", request, keep=lambda call: call.stop_reason == "end_turn")
        except BudgetError as error:
            self._stop = error
            return None
        except ModelError:
            return None
        return call.text if call.stop_reason == "end_turn" else None

    def SUBMIT(self, summary: str, evidence: list[str], value: str = "", **more: Any) -> None:
        parts = [{"asks": "the question", "evidence": evidence, "is_answerable": True}]
        usual = {"parts": parts, "findings": [], "confidence": 0.9}
        answer = {"summary": {"text": summary, "evidence": evidence}, "value": value}
        self._submitted = tools.Submit.model_validate(usual | more | answer)


def _handed(evidence: Evidence) -> dict[str, Any]:
    return {
        "id": evidence.id,
        "rows": _plain(evidence.frame.to_dicts()),
        "is_cut": evidence.is_cut,
        "not_computed": sorted(evidence.typed),
    }


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Decimal):
        return float(value)
    return value if isinstance(value, int | float | None) else str(value)


def _cut(text: str) -> str:
    if len(text) <= _PRINTED_CHARS:
        return text
    return f"{text[:_PRINTED_CHARS]}\nCut: {len(text):,} characters were printed."
