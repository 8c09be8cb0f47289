"""Give each cell that holds a secret a masked twin, as the rows are stored."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from rlm_frames.engine.masking import ANY_HINT, MASK, UNMISTAKABLE, replaced, secrets_among
from rlm_frames.engine.secret_forms import (
    FORMS,
    MULTILINE_FORMS,
    NAME_HINT,
    OPENING_LINE,
    Form,
    Span,
    is_card_number,
)
from rlm_frames.engine.secret_names import certainty_of, is_id_name, is_secret_under
from rlm_frames.engine.store import twin_name
from rlm_frames.reading.logs.log_table import COLUMNS
from rlm_frames.reading.logs.masked_templates import template_without
from rlm_frames.reading.spool import in_parallel

# A private key of 8,192 bits has about a hundred lines.
_MOST_LINES = 120
# A shorter secret would be found again by chance.
_SHORTEST_REPEATED = 8
_NAME_COLUMN = re.compile(r"(?i)(?:name|key|setting|parameter|property|variable|option|header)$")
_VALUE_COLUMN = re.compile(r"(?i)value$")
_TEXTS = (pl.String, pl.Categorical, pl.Enum, pl.Binary)


class Masks:
    """Numbers secrets as they first appear, so that different ones stay different in counts and joins.

    Unlike a hash, such a number gives no way to test a guess.
    """

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def of(self, secret: str) -> str:
        number = self._numbers.setdefault(secret, len(self._numbers) + 1)
        return MASK if number == 1 else f"{MASK}#{number}"


class CellMasker:
    """Masks the batches of one table, which must come in order."""

    def __init__(self, names: Sequence[str], masks: Masks) -> None:
        self._names, self._masks = list(names), masks
        is_log = set(names) >= set(COLUMNS)
        self._message, self._template = (names.index(n) if is_log else -1 for n in ("message", "template"))
        kinds = (
            [p for p, name in enumerate(names) if kind.search(name)] for kind in (_NAME_COLUMN, _VALUE_COLUMN)
        )
        self._settings = list(itertools.product(*kinds))
        """The pairs of columns that may hold names and their values, as in a table of settings."""
        self._masked_positions: set[int] = set()
        self._open_lines: dict[int, list[list[str]]] = {}
        """For each column, the runs of lines at the end of the last batch in which a secret may go on."""

    @property
    def masked_columns(self) -> list[str]:
        return [self._names[position] for position in sorted(self._masked_positions)]

    @property
    def is_inside_a_secret(self) -> bool:
        return bool(self._open_lines)

    def with_twins(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Add a column for each that has secrets: its masked values, and null where nothing is masked."""
        # The search takes nearly all the time, and only what follows it depends on the order.
        first = list(itertools.islice(batches := iter(batches), 2))
        each: Callable[..., Iterator[Any]] = in_parallel if first[1:] else map
        batches = itertools.chain(first, batches)
        for batch, suspects in each(lambda batch: (batch, self.suspects(batch)), batches):
            yield batch.hstack(self._twins(_plain(batch), suspects))

    def suspects(self, batch: pl.DataFrame) -> dict[int, pl.Series]:
        """Return the rows that have a hint of a secret, by the position of each column that has any."""
        found = {
            position: _suspect_rows(column)
            for position, column in enumerate(_plain(batch))
            if position != self._template and (column.dtype.is_nested() or isinstance(column.dtype, _TEXTS))
        }
        for name, value in self._settings:
            if isinstance(batch.dtypes[name], _TEXTS) and value in found:
                named = _names_a_secret(_as_text(batch.to_series(name))).arg_true()
                found[value] = found[value].append(named).unique().sort()
        return {position: rows for position, rows in found.items() if len(rows)}

    def _twins(self, batch: pl.DataFrame, suspects: dict[int, pl.Series]) -> list[pl.Series]:
        if not (suspects or self._open_lines):
            return []
        texts = {
            position: _as_text(column)
            for position, column in enumerate(batch)
            if isinstance(column.dtype, _TEXTS) and position != self._template
        }
        found = defaultdict[int, dict[int, Any]](dict)
        for position in sorted({*suspects, *self._open_lines}):
            rows = suspects.get(position, pl.Series(dtype=pl.UInt32))
            if position in texts:
                for row, spans in self._spans(position, texts, rows):
                    found[row][position] = [*found[row].get(position, ()), *spans]
            else:
                for row in rows:
                    found[row][position] = None
        return self._masked(batch, texts, found) if found else []

    def _spans(
        self, position: int, texts: dict[int, pl.Series], rows: pl.Series
    ) -> Iterator[tuple[int, list[Span]]]:
        suspects = texts[position].gather(rows)
        spans = secrets_among(suspects, _forms_under(self._names[position]))
        cells = list(zip(rows.to_list(), suspects.to_list(), strict=True))
        yield from ((row, spans[text]) for row, text in cells if text in spans)
        for names in (texts[name] for name, value in self._settings if value == position and name in texts):
            for (row, text), name in zip(cells, names.gather(rows), strict=True):
                if text and name and is_secret_under(name, text):
                    yield row, [(0, len(text))]
        openings = rows.filter(suspects.str.contains(OPENING_LINE)).to_list()
        runs = [(-len(lines), lines) for lines in self._open_lines.pop(position, [])]
        for first, lines in [*runs, *((row, list[str]()) for row in openings)]:
            lines += texts[position].slice(max(first, 0), _MOST_LINES - len(lines)).fill_null("").to_list()
            yield from ((first + i, [span]) for i, span in _spans_by_line(lines) if first + i >= 0)
            if len(lines) < _MOST_LINES:
                self._open_lines.setdefault(position, []).append(lines)

    def _masked(
        self, batch: pl.DataFrame, texts: dict[int, pl.Series], found: dict[int, dict[int, Any]]
    ) -> list[pl.Series]:
        rows = pl.Series(sorted(found))
        read = {*texts, *(position for cells in found.values() for position in cells), self._template} - {-1}
        values = {
            p: (texts[p] if p in texts else batch.to_series(p)).gather(rows).to_list() for p in sorted(read)
        }
        changed = defaultdict[int, dict[int, Any]](dict)
        # Going by rows makes the numbers the same however the rows were cut into batches.
        for i, row in enumerate(rows):
            cells = {position: column[i] for position, column in values.items()}
            for position, value in self._masked_row(cells, found[row]).items():
                changed[position][row] = value
        self._masked_positions.update(changed)
        return [_twin(batch.to_series(position), position, cells) for position, cells in changed.items()]

    def _masked_row(self, cells: dict[int, Any], found: dict[int, Any]) -> dict[int, Any]:
        secrets: list[str] = []

        def mask_for(secret: str) -> str:
            secrets.append(secret)
            return self._masks.of(secret)

        new = {
            position: replaced(cells[position], spans, mask_for)
            if spans
            else _masked_value(cells[position], self._names[position], mask_for)
            for position, spans in found.items()
        }
        # A field that a reader cut out of a message has lost the words that gave the secret away.
        for secret in secrets:
            for position, value in cells.items() if len(secret) >= _SHORTEST_REPEATED else ():
                value = new.get(position, value)
                if isinstance(value, str) and secret in value and position != self._template:
                    new[position] = value.replace(secret, self._masks.of(secret))
        if self._message in new and isinstance(template := cells[self._template], str):
            new[self._template] = template_without(template, secrets, new[self._message])
        return {position: value for position, value in new.items() if value != cells[position]}


def _plain(batch: pl.DataFrame) -> pl.DataFrame:
    """Show a column of an Arrow extension type, such as JSON, as the values beneath it."""
    if not any(isinstance(dtype, pl.BaseExtension) for dtype in batch.dtypes):
        return batch
    return pl.DataFrame([c.ext.storage() if isinstance(c.dtype, pl.BaseExtension) else c for c in batch])


def _as_text(values: pl.Series) -> pl.Series:
    if values.dtype != pl.Binary:
        # Polars takes a name such as ^a$ for a pattern.
        return values.alias("text").cast(pl.String)
    # Any bytes are Latin-1, and come back from it as they were.
    return pl.Series([None if one is None else one.decode("latin-1") for one in values], dtype=pl.String)


def _names_a_secret(names: pl.Series) -> pl.Series:
    likely = names.filter(names.str.contains(NAME_HINT)).unique()
    return names.is_in([name for name in likely if certainty_of(name)])


def _forms_under(name: str) -> tuple[Form, ...]:
    return UNMISTAKABLE if is_id_name(name) else FORMS


def _spans_by_line(lines: list[str]) -> Iterator[tuple[int, Span]]:
    spans = [span for form in MULTILINE_FORMS for span in form.find("\n".join(lines))]
    offset = 0
    for i, line in enumerate(lines):
        for start, end in spans:
            if (own := (max(start - offset, 0), min(end - offset, len(line))))[0] < own[1]:
                yield i, own
        offset += len(line) + 1


def _suspect_rows(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        leaves = _suspect_leaves(pl.int_range(len(column), eager=True), column)
        return pl.Series(sorted({row for rows in leaves for row in rows}), dtype=pl.UInt32)
    texts, hint = _as_text(column), f"{ANY_HINT}|{OPENING_LINE}"
    # Most columns repeat a few values, and dropping repeats takes a third of the time of a search.
    if (
        len(texts) > 1_000
        and texts.head(1_000).n_unique() < 200
        and not texts.unique().str.contains(hint).any()
    ):
        return pl.Series(dtype=pl.UInt32)
    return texts.str.contains(hint).arg_true()


def _suspect_leaves(rows: pl.Series, values: pl.Series) -> Iterator[list[int]]:
    """Yield the rows in which some value, at any depth, has a hint of a secret or the name of one."""
    if certainty_of(values.name):
        yield rows.filter(values.is_not_null()).to_list()
    elif isinstance(values.dtype, pl.Struct):
        for field in values.struct.unnest():
            yield from _suspect_leaves(rows, field)
    elif isinstance(values.dtype, pl.Array) and isinstance(values.dtype.inner, pl.Enum | pl.Categorical):
        # DuckDB is given only their codes.
        return
    elif values.dtype.is_nested():
        lists = values.map.entries() if isinstance(values.dtype, pl.Map) else values
        items = pl.DataFrame({"row": rows, "item": lists}).explode("item")
        yield from _suspect_leaves(items["row"], items["item"])
    elif isinstance(values.dtype, _TEXTS) or values.dtype in (pl.Int64, pl.UInt64):
        texts = _as_text(values)
        # It may be the name of the value beside it.
        if values.name.lower() in ("name", "key"):
            yield rows.filter(_names_a_secret(texts)).to_list()
        yield rows.filter(texts.str.contains(ANY_HINT)).to_list()


def _masked_value(value: Any, name: str, mask_for: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        keys = (item for key, item in value.items() if str(key).lower() in ("name", "key"))
        label = str(next(keys, name))
        names = {key: label if str(key).lower() == "value" else str(key) for key in value}
        return {key: _masked_value(item, names[key], mask_for) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked_value(item, name, mask_for) for item in value]
    if isinstance(value, bytes):
        return _masked_value(value.decode("latin-1"), name, mask_for).encode("latin-1")
    if isinstance(value, int) and not isinstance(value, bool):
        is_card = is_card_number(str(value)) and not is_id_name(name)
        return None if is_card or is_secret_under(name, str(value)) else value
    if not isinstance(value, str):
        return value
    if is_secret_under(name, value):
        return mask_for(value)
    return replaced(value, [span for form in _forms_under(name) for span in form.find(value)], mask_for)


def _twin(column: pl.Series, position: int, cells: dict[int, Any]) -> pl.Series:
    values = (
        [text.encode("latin-1") for text in cells.values()] if column.dtype == pl.Binary else cells.values()
    )
    places = np.full(len(column), len(cells), np.uint32)
    places[list(cells)] = range(len(cells))
    twin = pl.Series(twin_name(position), [*values, None], dtype=_with_free_text(column.dtype))
    return twin.gather(places)


def _with_free_text(dtype: Any) -> Any:
    """An Enum has no room for a mask. DuckDB holds it as text anyway."""
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _with_free_text(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.List):
        return pl.List(_with_free_text(dtype.inner))
    return pl.String if isinstance(dtype, pl.Enum | pl.Categorical) else dtype
