"""One job on rows: a Python call, or a whole SQL query. All its tasks share one budget."""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from rlm_frames.base.errors import AccessError, ModelError, UsageError
from rlm_frames.base.settings import Settings
from rlm_frames.claude.budget import budget_for
from rlm_frames.claude.cache import key_of
from rlm_frames.claude.calls import PROCESS_METER, Call, Meter
from rlm_frames.claude.credentials import find_client
from rlm_frames.claude.models import quick_request
from rlm_frames.claude.prompting import as_json
from rlm_frames.claude.providers import require_batches
from rlm_frames.engine.masking import masked_texts
from rlm_frames.operations.rows import packing
from rlm_frames.operations.rows.tasks import Task

if TYPE_CHECKING:
    from rlm_frames.claude.gateway import Gateway
    from rlm_frames.operations.rows.labeller import Labeller

_TRIES, _REPLY_TOKENS = 4, 3_000
_BLANK = r'^(?:\s*|\{(?:"(?:[^"\\]|\\.)*":(?:null|"\s*"),?)+\})$'


class RowJob:
    """The budget, the gateway and the answers of one job on rows.

    Hold `lock` to use it from several threads.
    """

    def __init__(
        self, settings: Settings, *, meter: Meter | None = PROCESS_METER, in_batches: bool = False
    ) -> None:
        if in_batches:
            require_batches(settings.client)
        self.settings, self.lock = settings, threading.Lock()
        self.meter, self._keeps_calls, self._in_batches = meter or PROCESS_METER, meter is None, in_batches
        self.budget = budget_for(settings, settings.analyst)
        self._labellers: dict[str, Labeller] = {}
        self._known: dict[str, dict[str, Any]] = {}
        self._earlier: dict[str, dict[bytes, str]] = {}

    @classmethod
    def through(cls, gateway: Gateway) -> RowJob:
        """Work as part of an analysis, under its budget and in its trace."""
        job = cls(gateway.settings)
        job.budget, job.gateway = gateway.budget, gateway
        return job

    @cached_property
    def gateway(self) -> Gateway:
        settings = self.settings
        if (client := find_client(settings)) is None:
            way_out = "Turn offline off" if settings.offline else "Set ANTHROPIC_API_KEY, or pass client="
            raise AccessError(f"Working on rows needs a model, and none can be asked. {way_out}.")
        from rlm_frames.claude.gateway import Gateway

        return Gateway(client, settings, self.budget, None if self._keeps_calls else self.meter)

    @property
    def calls(self) -> list[Call]:
        """The requests so far, which only a job without a meter keeps."""
        return self.gateway.calls if "gateway" in vars(self) else []

    def labeller(self, task: Task) -> Labeller:
        gateway = self.gateway
        from rlm_frames.operations.rows.labeller import Labeller

        if task.identity not in self._labellers:
            self._labellers[task.identity] = Labeller(task, gateway, in_batches=self._in_batches)
        return self._labellers[task.identity]

    def answers(self, task: Task, texts: pl.Series, *, is_shuffled: bool = False) -> pl.DataFrame:
        """Return `value, reason` for each text. A null is not sent, and has neither.

        Shuffled texts are sent in the order of their hashes. A reader's drift from one request to the next
        then cannot pass for a difference between times or groups.
        """
        distinct = texts.drop_nulls().unique(maintain_order=True)
        listed, known = distinct.to_list(), self._known.setdefault(task.digest, {})
        if earlier := self._earlier.get(task.digest):
            known |= {text: json.loads(earlier[key]) for text in listed if (key := _key(text)) in earlier}
        failed: Mapping[str, str] = {}
        if wanted := [text for text in listed if text not in known]:
            (labeller := self.labeller(task)).label(sorted(wanted, key=_key) if is_shuffled else wanted)
            known |= {text: labeller.answers[text] for text in wanted if text in labeller.answers}
            failed = labeller.reasons
        values = [known.get(text) for text in listed]
        values = (
            [None if value is None else task.finished(value) for value in values] if task.finished else values
        )
        reasons = pl.Series([failed.get(text) for text in listed], dtype=pl.String)
        found = pl.DataFrame(
            {"text": distinct, "value": pl.Series(values, dtype=task.dtype), "reason": reasons}
        )
        return texts.to_frame("text").join(found, on="text", how="left", maintain_order="left").drop("text")

    def answers_by_hash(self, task: Task) -> pl.DataFrame:
        """Return the answers so far in a form that can be saved, since it holds none of the texts."""
        known = self._known.get(task.digest, {})
        columns = {"key": list(map(_key, known)), "answer": list(map(json.dumps, known.values()))}
        return pl.DataFrame(columns, schema={"key": pl.Binary, "answer": pl.String})

    def reuse(self, task_digest: str, answers: pl.DataFrame) -> None:
        """Take in what `answers_by_hash` gave in an earlier run, so that those texts are not sent again."""
        self._earlier.setdefault(task_digest, {}).update(answers.iter_rows())

    def ask(self, system: str, content: str, schema: dict[str, Any], checked: Callable[[Any], Any]) -> Any:
        """Ask one question whose reply has one field. `checked` raises ValueError for a bad answer."""
        gateway, (name,), room = self.gateway, schema["properties"], _REPLY_TOKENS
        key = key_of(str(gateway.client.base_url), self.settings.analyst, system, content, as_json(schema))
        if found := gateway.cache.get([key]):
            return found[key]
        for _ in range(_TRIES):
            call = gateway.send(name, quick_request(self.settings.analyst, system, content, room, schema))
            try:
                answer = checked(packing.reply_field(call, name, (str, list)))
            except ValueError as error:
                reason, room = str(error), 2 * room if call.stop_reason == "max_tokens" else room
                continue
            gateway.cache.put({key: answer})
            return answer
        raise ModelError(f"The model gave no usable {name}: {reason}.")


def _key(text: str) -> bytes:
    """Hash a text. Saved results hold these, so the hash must never change."""
    return hashlib.sha256(text.encode(errors="replace")).digest()[:16]


def texts_of(values: Any) -> pl.Series:
    """Write each row as the text that a model reads: masked, several columns as JSON, and a blank as null."""
    try:
        if isinstance(values, str | bytes | pl.Expr | pl.LazyFrame):
            raise TypeError
        series = values
        if hasattr(values, "columns"):
            frame = pl.DataFrame(values)
            series = (
                frame.to_struct("")
                if pl.Object not in frame.dtypes
                else frame[:, frame.dtypes.index(pl.Object())]
            )
        series = series if isinstance(series, pl.Series) else pl.Series(series)
        if re.search(r"\b(Binary|Object)\b(?!')", str(series.dtype)):
            raise TypeError
        if series.dtype.is_nested():
            fields = series if series.dtype == pl.Struct else series.to_frame("value").to_struct(series.name)
            texts = fields.struct.json_encode().set(series.is_null(), None)
        else:
            texts = (series.fill_nan(None) if series.dtype.is_float() else series).cast(pl.String)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise UsageError(
            f"Cannot take rows from a {type(values).__name__}. Pass a Series, a list or a frame, without"
            " bytes or objects."
        ) from error
    return masked_texts(texts.set(texts.str.contains(_BLANK), None))
