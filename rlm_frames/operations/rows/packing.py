"""Pack many texts into one request, and match the answers in its reply to them by id."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rlm_frames.claude.calls import Call
from rlm_frames.claude.models import quick_request
from rlm_frames.claude.prices import Tokens
from rlm_frames.claude.prompting import as_text
from rlm_frames.operations.rows.tasks import Task

_MOST_ROWS, _MOST_ROWS_WITH_CODES = 100, 200
_BYTES_FOR_A_ROW, _PACK_ANSWER_TOKENS = 240, 4_000
_TOKENS_AROUND_AN_ANSWER, _TOKENS_AROUND_CODES, _MOST_REPLY_TOKENS = 12, 4, 16_000
_CODED_ANSWER = re.compile(r"\s*([0-9]{1,9})\s*:(.*)", re.DOTALL)
_LINE_ENDS = re.compile(r"\r\n|[\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")


def most_rows(task: Task) -> int:
    return _MOST_ROWS_WITH_CODES if task.expanded else _MOST_ROWS


def packs(task: Task, texts: Sequence[str]) -> Iterator[list[str]]:
    pack: list[str] = []
    size, answers, most = 0, 0, most_rows(task)
    for text in texts:
        length, answer = len(text.encode()), _answer_tokens(task, text)
        if pack and (
            len(pack) == most
            or size + length > most * _BYTES_FOR_A_ROW
            or answers + answer > _PACK_ANSWER_TOKENS
        ):
            yield pack
            pack, size, answers = [], 0, 0
        pack.append(text)
        size, answers = size + length, answers + answer
    if pack:
        yield pack


def _answer_tokens(task: Task, text: str) -> int:
    around = _TOKENS_AROUND_CODES if task.expanded else _TOKENS_AROUND_AN_ANSWER
    return around + task.answer_tokens + task.quotes_text * len(text) // 20


def expected_tokens(task: Task, pack: Sequence[str], bytes_per_token: float) -> Tokens:
    size = task.prefix_bytes + sum(len(text.encode()) + 5 for text in pack)
    return Tokens(int(size / bytes_per_token), sum(_answer_tokens(task, text) for text in pack) * 3 // 4)


def numbered_rows(numbers: Sequence[int], texts: Sequence[str]) -> str:
    """Put each text on a line of its own, so that none can pose as another row."""
    lines = (f"{number}|{_LINE_ENDS.sub('⏎', text)}" for number, text in zip(numbers, texts, strict=True))
    return "<rows>\n" + as_text("\n".join(lines)) + "\n</rows>"


def pack_request(model: str, task: Task, pack: Sequence[str], more_room: int = 0) -> dict[str, Any]:
    # A text that is alone may be so because its answer was cut off.
    room = 2 * sum(_answer_tokens(task, text) for text in pack) + (
        4_000 if len(pack) == 1 and task.quotes_text else 200
    )
    rows = numbered_rows(range(1, len(pack) + 1), pack)
    return quick_request(
        model, task.system, rows, min(room, _MOST_REPLY_TOKENS) + more_room, task.reply_schema
    )


def reply_field(call: Call, name: str, kind: type | tuple[type, ...]) -> Any:
    """Return a field of the JSON reply, or raise ValueError with what is wrong with it."""
    if call.stop_reason != "end_turn":
        raise ValueError(call.ending)
    try:
        value = json.loads(call.json_text)[name]
    except ValueError, KeyError, TypeError, RecursionError:
        value = None
    if not isinstance(value, kind):
        raise ValueError("the reply was not in the form asked for")
    return value


def _entries(task: Task, answers: list[Any]) -> list[dict[str, Any]]:
    """Return the `id` and `answer` of each of a reply's answers that has an id."""
    if task.expanded:
        found = (_CODED_ANSWER.fullmatch(answer) for answer in answers if isinstance(answer, str))
        return [{"id": int(match[1]), "answer": task.expanded(match[2])} for match in found if match]
    return [answer for answer in answers if isinstance(answer, dict) and type(answer.get("id")) is int]


def unpacked(task: Task, call: Call, size: int) -> tuple[dict[int, Any], dict[int, str]]:
    """Return the valid answers, and why each other row has none, both by position in the pack."""
    entries = _entries(task, reply_field(call, "answers", list))
    given = Counter(entry["id"] for entry in entries)
    # Numbered in some other way, the rest would land on the wrong rows.
    if not all(1 <= number <= size for number in given):
        raise ValueError("the reply had ids that were not sent")
    answers, reasons = {}, dict.fromkeys(range(size), "the model left it out")
    for entry in entries:
        try:
            if given[entry["id"]] > 1:
                raise ValueError("given more than once")
            answers[entry["id"] - 1] = task.checked(entry.get("answer"))
        except ValueError as error:
            reasons[entry["id"] - 1] = f"the answer was {error}"
    return answers, {position: reason for position, reason in reasons.items() if position not in answers}
