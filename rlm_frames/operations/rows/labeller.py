"""Get an answer for each distinct text, or the reason why there is none."""

import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from rlm_frames.base.errors import AccessError, BudgetError, Error, ModelError, RejectedError
from rlm_frames.base.formatting import counted
from rlm_frames.base.progress import progress
from rlm_frames.base.waiting import acquired
from rlm_frames.claude import batches
from rlm_frames.claude.cache import key_of
from rlm_frames.claude.calls import Call
from rlm_frames.claude.density import bytes_per_token
from rlm_frames.claude.gateway import Gateway, Request
from rlm_frames.operations.rows import packing
from rlm_frames.operations.rows.control import HARMLESS_ROW, Control
from rlm_frames.operations.rows.tasks import Task

MOST_CHARS = 200_000
_MOST_TRIES, _MOST_REFUSALS, _PARTS = 8, 2, 4
_MORE_ROOM = 4_000
_TURNS = [threading.Lock() for _ in range(64)]
_WAYS_OUT = (
    "Raise budget=, filter the rows first, count from a sample with rlm.estimate, or pass accuracy= or"
    " batch=True."
)


class Labeller:
    """Gets the answers for one task, and remembers them. It is for one caller at a time."""

    def __init__(self, task: Task, gateway: Gateway, *, in_batches: bool = False) -> None:
        self.task, self.gateway = task, gateway
        self.answers: dict[str, Any] = {}
        self.reasons: dict[str, str] = {}
        self._cache, self._in_batches, self._model = gateway.cache, in_batches, gateway.settings.analyst
        # With the address in it, another server's answers are never taken for this one's.
        self._identity = key_of(str(gateway.client.base_url), self._model, task.identity).hex()
        self._tries, self._fruitless = Counter[str](), 0
        self._last_failure, self._control, self._more_room = "", Control(), 0
        self._is_warm = not isinstance(self._request([HARMLESS_ROW])["system"], list)

    def unanswered(self, texts: Sequence[str]) -> list[str]:
        """Take what the cache holds, and return the texts that would have to be sent."""
        keys = {
            self._key(text): text for text in texts if text not in self.answers and text not in self.reasons
        }
        for key, answer in self._cache.get(list(keys)).items():
            # A model's validators may have changed since.
            with suppress(ValueError):
                self.answers[keys[key]] = self.task.checked(answer)
        self.reasons |= {
            t: f"it is over {MOST_CHARS:,} characters long" for t in keys.values() if len(t) > MOST_CHARS
        }
        return [text for text in keys.values() if text not in self.answers and text not in self.reasons]

    def label(self, texts: Sequence[str]) -> None:
        """Put each of these distinct texts into `answers` or `reasons`."""
        # Two threads with the same values, such as two polars expressions, must not both pay.
        with acquired(_TURNS[hash(self._identity) % len(_TURNS)]):
            self._collect_batch()
            self._label(texts)

    def _label(self, texts: Sequence[str]) -> None:
        wanted = self.unanswered(texts)
        if pending := list(packing.packs(self.task, wanted)):
            job = f"Labelling {counted(len(wanted), 'distinct value')}"
            self.gateway.budget.require_room(job, *self.expected_cost(wanted), _WAYS_OUT)
            step = "Waiting for a batch" if self._in_batches else "Reading rows"
            progress().begin(step, len(wanted), "distinct values", is_slow=True)
        try:
            while pending:
                pending = self._batch_round(pending) if self._in_batches else self._round(pending)
        except BudgetError as error:
            done = sum(text in self.answers for text in texts)
            raise BudgetError(
                f"Stopped after {done:,} of {len(texts):,} values: {error}. A rerun pays only for the rest."
            ) from None

    def _key(self, text: str) -> bytes:
        return key_of(self._identity, text)

    def expected_cost(self, texts: Sequence[str]) -> tuple[float, int]:
        """Return the dollars and the requests that these unanswered texts should take."""
        packs = list(packing.packs(self.task, texts))
        density = bytes_per_token(self.gateway.client, self._model)
        prices = (
            self.gateway.dollars(self._model, packing.expected_tokens(self.task, p, density)) for p in packs
        )
        return sum(prices) * (batches.DISCOUNT if self._in_batches else 1), len(packs)

    def _request(self, pack: Sequence[str]) -> Request:
        return packing.pack_request(self._model, self.task, pack, self._more_room)

    def _harmless(self, request: Request) -> Request:
        """Return the same request with other rows."""
        return request | {"messages": self._request([HARMLESS_ROW])["messages"]}

    def _round(self, pending: list[list[str]]) -> list[list[str]]:
        # A long prefix is in the prompt cache only once a first reply has begun.
        first, self._is_warm = [] if self._is_warm else [self._ask_in_parts(pending.pop())], True
        return self._regrouped([*first, *self.gateway.in_parallel(self._ask_in_parts, pending)])

    def _ask_in_parts(self, pack: list[str]) -> tuple[list[str], list[list[str]]]:
        """Ask for a pack, and at once for its parts if it fails.

        A run of failures then means that nothing works.
        """
        loose, parts = self._ask(pack)
        return [*loose, *(text for part in parts for text in self._ask_in_parts(part)[0])], []

    def _regrouped(self, outcomes: Sequence[tuple[list[str], list[list[str]]]]) -> list[list[str]]:
        loose = [text for texts, _ in outcomes for text in texts]
        return [*packing.packs(self.task, loose), *(part for _, parts in outcomes for part in parts)]

    def _ask(self, pack: list[str]) -> tuple[list[str], list[list[str]]]:
        """Return the texts to ask for again among any others, and those to ask for in these smaller packs."""
        # Every thread may have to split a pack down to one row before any succeeds.
        if self._fruitless > 5 * self.gateway.settings.concurrency + 20:
            reason = f"the model's replies kept failing, the last because {self._last_failure}"
            self.reasons.update(dict.fromkeys(pack, reason))
            return [], []
        try:
            call = self.gateway.send("rows", request := self._request(pack))
        except RejectedError as error:
            self._control.rejected(lambda: self.gateway.send("rows", self._harmless(request)))
            return self._spoiled(pack, str(error), tries=_MOST_TRIES // _MOST_REFUSALS)
        except ModelError as error:
            self._fruitless += _PARTS
            return self._retry(dict.fromkeys(pack, str(error)), _MOST_TRIES // 2), []
        self._control.passed()
        return self._take(pack, call)

    def _take(self, pack: list[str], call: Call) -> tuple[list[str], list[list[str]]]:
        try:
            answers, reasons = packing.unpacked(self.task, call, len(pack))
        except ValueError as error:
            # Splitting makes room for answers, but not for thinking or for one long answer.
            if call.stop_reason == "max_tokens" and (
                call.has_thinking or (len(pack) == 1 and self.task.quotes_text)
            ):
                self._more_room = min(2 * self._more_room or _MORE_ROOM, 4 * _MORE_ROOM)
            is_refusal = call.stop_reason == "refusal"
            return self._spoiled(
                pack, str(error), _MOST_TRIES // _MOST_REFUSALS if is_refusal else 1, is_refusal
            )
        self._cache.put({self._key(pack[position]): answer for position, answer in answers.items()})
        self.answers.update({pack[position]: answer for position, answer in answers.items()})
        progress().advance(len(answers), "distinct values")
        self._fruitless = 0 if answers else self._fruitless + 1
        return self._retry({pack[position]: reason for position, reason in reasons.items()}), []

    def _spoiled(
        self, pack: list[str], reason: str, tries: int, is_refusal: bool = False
    ) -> tuple[list[str], list[list[str]]]:
        """Split a pack whose whole reply failed, until the text that is to blame stands alone."""
        self._fruitless += not is_refusal or len(pack) == 1
        self._last_failure = reason
        if len(pack) > 1:
            return [], [pack[start::_PARTS] for start in range(min(_PARTS, len(pack)))]
        again = self._retry({pack[0]: reason}, tries)
        return [], [again] if again else []

    def _retry(self, reasons: dict[str, str], tries: int = 1) -> list[str]:
        for text, reason in reasons.items():
            self._tries[text] += tries
            self._last_failure = reason
            if self._tries[text] >= _MOST_TRIES:
                self.reasons[text] = reason
        return [text for text in reasons if text not in self.reasons]

    def _batch_round(self, pending: list[list[str]]) -> list[list[str]]:
        def remember(batch: str, count: int) -> None:
            keys = [[self._key(text).hex() for text in pack] for pack in pending[:count]]
            self._cache.put({key_of(self._identity): {"batch": batch, "keys": keys}})

        requests = list(map(self._request, pending))
        sent = batches.send(self.gateway, requests, remember)
        outcomes = list(map(self._take_batched, pending, sent, strict=False))
        self._cache.put({key_of(self._identity): None})
        for outcome in sent:
            if isinstance(outcome, AccessError):
                raise outcome
        if all(isinstance(outcome, RejectedError) for outcome in sent):
            Control().rejected(lambda: self._send_alone(self._harmless(requests[0])))
        return [*pending[len(sent) :], *self._regrouped(outcomes)]

    def _take_batched(
        self, pack: list[str], outcome: Call | Error | None
    ) -> tuple[list[str], list[list[str]]]:
        if outcome is None:
            return [], [pack]
        if isinstance(outcome, Error):
            return self._spoiled(pack, str(outcome), _MOST_TRIES // _MOST_REFUSALS)
        if outcome.error:
            return self._retry(dict.fromkeys(pack, outcome.error), 3), []
        return self._take(pack, outcome)

    def _send_alone(self, request: Request) -> None:
        if isinstance(outcome := batches.send(self.gateway, [request], lambda *_: None)[0], Error):
            raise outcome

    def _collect_batch(self) -> None:
        """Cache the answers of a batch that an earlier run left behind. Only a batched run waits for it."""
        left = self._cache.get([key_of(self._identity)]).get(key_of(self._identity))
        if not left or not (self._in_batches or batches.is_ready(self.gateway, left["batch"], self._model)):
            return
        for position, call in batches.collected(self.gateway, left["batch"], self._model).items():
            keys = left["keys"][position]
            with suppress(ValueError):
                answers, _ = packing.unpacked(self.task, call, len(keys))
                self._cache.put({bytes.fromhex(keys[i]): answer for i, answer in answers.items()})
        self._cache.put({key_of(self._identity): None})
