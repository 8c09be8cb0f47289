"""One request over HTTP. Its reply is streamed, with one limit on silence and another on the whole."""

import json
import threading
import time
from collections.abc import Iterator, Mapping
from contextvars import copy_context
from dataclasses import replace
from typing import Any

import anthropic
import httpx2

from rlm_frames.base.cancellation import raise_if_cancelled
from rlm_frames.base.progress import progress
from rlm_frames.base.settings import Settings
from rlm_frames.claude import failures
from rlm_frames.claude.failures import Failure
from rlm_frames.claude.steps import CHECK_SECONDS
from rlm_frames.claude.streams import Message, Transcript, as_reply

_SECONDS_TO_CONNECT = 10.0


def with_limits(client: Any, settings: Settings) -> Any:
    """Return the client with the limit on silence, and with no retries of its own."""
    timeout = anthropic.Timeout(settings.silence, connect=min(settings.silence, _SECONDS_TO_CONNECT))
    return client.with_options(max_retries=0, timeout=timeout)


class Exchange:
    """After `run`, it has a `reply` or a `failure`. Until then, it counts as a failure that may be billed."""

    def __init__(self, client: Any, request: dict[str, Any]) -> None:
        self.reply: Message | None = None
        self.failure: Failure | None = Failure("the request was abandoned")
        self.headers: Mapping[str, str] = {}
        self.transcript = Transcript()
        self._client, self._request = client, request
        self._outcome: Message | Failure | BaseException | None = None
        self._is_over = threading.Event()

    def run(self, seconds: float) -> None:
        """Another thread reads the socket, so that this one can show progress and leave at any time."""
        deadline = time.monotonic() + seconds
        threading.Thread(target=copy_context().run, args=(self._receive,), daemon=True).start()
        try:
            while not self._is_over.wait(min(CHECK_SECONDS, seconds)) and self._outcome is None:
                raise_if_cancelled()
                progress().refresh()
                if time.monotonic() > deadline:
                    way_out = "configure(request_timeout=) allows longer"
                    self.failure = Failure(f"the request timed out after {seconds:g} s; {way_out}")
                    return
        finally:
            self._is_over.set()
        if isinstance(outcome := self._outcome, BaseException):
            raise outcome
        self.reply, self.failure = (None, outcome) if isinstance(outcome, Failure) else (outcome, None)

    def _receive(self) -> None:
        try:
            response = self._client.messages.with_raw_response.create(**self._request)
            self.headers = response.headers
            try:
                self._read(response)
            except ValueError, LookupError, TypeError, AttributeError, RecursionError:
                self._end(Failure("the server's reply was cut short, or is not a message of the Claude API"))
            finally:
                response.http_response.close()
        except (anthropic.AnthropicError, httpx2.HTTPError, UnicodeEncodeError) as error:
            self.headers = (
                error.response.headers if isinstance(error, anthropic.APIStatusError) else self.headers
            )
            self._end(failures.from_exception(error))
        except BaseException as error:
            self._outcome = error
        finally:
            self._is_over.set()

    def _read(self, response: Any) -> None:
        if "html" in (kind := response.headers.get("content-type", "")):
            response.http_response.read()
            self._end(failures.from_body(response.http_response.text, response.status_code))
            return
        if "stream" not in kind:
            # Some servers answer whole although a stream was asked for.
            body = json.loads(response.http_response.read())
            self._end(failures.from_body(body) if body.get("type") == "error" else as_reply(body))
            return
        # Reading on to the end of the body leaves the connection fit for the next request.
        for event in _events(response):
            if self._is_over.is_set():
                return
            if event.get("type") == "error":
                self._end(failures.from_body(event))
            elif self._outcome is None:
                self.transcript.add(event)
                if self.transcript.is_whole:
                    self._end(as_reply(self.transcript.message))
        self._end(Failure("the reply was cut short"))

    def _end(self, outcome: Message | Failure) -> None:
        """The first outcome stands. Once the model has begun to write, any failure may be billed."""
        if isinstance(outcome, Failure) and self.transcript.has_content:
            outcome = replace(outcome, may_be_billed=True)
        self._outcome = self._outcome or outcome


def _events(response: Any) -> Iterator[dict[str, Any]]:
    if "text/event-stream" not in response.headers["content-type"]:
        # Bedrock frames its events in a binary form, which the SDK reads.
        yield from (event.to_dict(mode="json", warnings=False) for event in response.parse())
        return
    for event in anthropic.Stream.raw_events(response.http_response):
        if event.event and event.data:
            yield {"type": event.event} | event.json()
