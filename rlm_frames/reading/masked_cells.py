"""Give each cell that holds a secret a masked twin, as the rows are stored."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rlm_frames.engine.secret_forms import MULTILINE_FORMS, OPENING_LINE, Span
from rlm_frames.engine.secret_names import is_secret_under
from rlm_frames.engine.secret_spans import SPANS, SUSPECT, spans_in
from rlm_frames.engine.store import twin_name
from rlm_frames.reading.cell_types import TEXTS, as_text, beneath, from_text, with_free_text
from rlm_frames.reading.logs.log_table import COLUMNS
from rlm_frames.reading.logs.masked_templates import masked_templates
from rlm_frames.reading.masks import Masks, cut_at, rejoined, repeats_masked
from rlm_frames.reading.nested_secrets import (
    forms_under,
    masked_value,
    names_a_secret,
    secrets_inside,
    suspect_cells,
)
from rlm_frames.reading.spool import in_parallel

# A private key of 8,192 bits has about a hundred lines.
_MOST_LINES = 120
_NAME_COLUMN = re.compile(r"(?i)(?:name|key|setting|parameter|property|variable|option|header)$")
_VALUE_COLUMN = re.compile(r"(?i)value$")
_SECRETS = pl.Schema({"row": pl.Int64, "secret": pl.String})


@dataclass(frozen=True)
class _Found:
    """What a batch shows by itself, by the position of each column."""

    spans: dict[int, pl.DataFrame]
    openings: dict[int, list[int]]
    """The rows whose secret is on the lines after them."""
    nested: dict[int, pl.Series]
    """The rows of nested columns that have a hint of a secret."""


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
        # The search does not depend on the order, so it runs ahead: by one batch, since they are large.
        first = list(itertools.islice(batches := iter(batches), 2))
        each: Callable[..., Iterator[Any]] = partial(in_parallel, workers=1) if first[1:] else map
        batches = itertools.chain(first, batches)
        for batch, found in each(lambda batch: (batch, self._found(batch)), batches):
            yield batch.hstack(self._twins(list(map(beneath, batch)), found))

    def suspects(self, batch: pl.DataFrame) -> dict[int, pl.Series]:
        """Return the rows that have a hint of a secret, by the position of each column that has any."""
        columns = list(map(beneath, batch))
        searched = {p: column for p, column in enumerate(columns) if p != self._template}
        found = _suspect_rows({p: as_text(c) for p, c in searched.items() if isinstance(c.dtype, TEXTS)})
        found |= {p: suspect_cells(c, self._names[p]) for p, c in searched.items() if c.dtype.is_nested()}
        for name, value in self._settings:
            if isinstance(columns[name].dtype, TEXTS) and value in found:
                named = names_a_secret(as_text(columns[name])).arg_true()
                found[value] = found[value].append(named).unique().sort()
        return {position: rows.cast(pl.Int64) for position, rows in found.items() if len(rows)}

    def _found(self, batch: pl.DataFrame) -> _Found:
        found, columns = _Found({}, {}, {}), list(map(beneath, batch))
        for position, rows in self.suspects(batch).items():
            if columns[position].dtype.is_nested():
                found.nested[position] = rows
                continue
            cells = pl.DataFrame({"row": rows, "text": as_text(columns[position].gather(rows))})
            spans, others = spans_in(cells, forms_under(self._names[position]))
            settings = [
                (row, 0, len(text))
                for names in (columns[name] for name, value in self._settings if value == position)
                if isinstance(names.dtype, TEXTS)
                for (row, text), name in zip(cells.iter_rows(), as_text(names.gather(rows)), strict=True)
                if text and name and is_secret_under(name, text)
            ]
            if (spans := pl.concat([spans, pl.DataFrame(settings, SPANS, orient="row")])).height:
                found.spans[position] = spans
            if openings := others["row"].filter(others["text"].str.contains(OPENING_LINE)).to_list():
                found.openings[position] = openings
        return found

    def _twins(self, columns: list[pl.Series], found: _Found) -> list[pl.Series]:
        if not (found.spans or found.openings or found.nested or self._open_lines):
            return []
        texts = {p: as_text(column) for p, column in enumerate(columns) if isinstance(column.dtype, TEXTS)}
        pieces = {p: cut_at(texts[p], spans) for p, spans in self._all_spans(texts, found).items()}
        cells = {
            position: dict(zip(rows, columns[position].gather(rows).to_list(), strict=True))
            for position, rows in found.nested.items()
        }
        for position, own in cells.items():
            inside = [(row, one) for row in own for one in secrets_inside(own[row], self._names[position])]
            pieces[position] = pl.DataFrame(inside, _SECRETS, orient="row")
        secrets = self._numbered(pieces)
        of_column = secrets.partition_by("position", as_dict=True)
        changes = {
            position: rejoined(pieces[position].with_columns(own["mask"]))
            for (position,), own in of_column.items()
            if position in texts
        }
        twins = {
            position: from_text(twin, columns[position].dtype)
            for position, twin in self._text_twins(texts, changes, secrets).items()
        }
        for position, own in cells.items():
            masks = dict(secrets.filter(position=position).select("secret", "mask").iter_rows())
            new = {row: masked_value(own[row], self._names[position], masks.__getitem__) for row in own}
            if new := {row: value for row, value in new.items() if value != own[row]}:
                values = pl.Series(list(new.values()), dtype=with_free_text(columns[position].dtype))
                twins[position] = _spread(values, pl.Series(list(new)), len(columns[position]))
        self._masked_positions.update(twins)
        return [twin.alias(twin_name(position)) for position, twin in twins.items()]

    def _all_spans(self, texts: dict[int, pl.Series], found: _Found) -> dict[int, pl.DataFrame]:
        """Add the secrets that run over several rows."""
        spans = dict(found.spans)
        for position in {*found.openings, *self._open_lines}:
            runs = [(-len(lines), lines) for lines in self._open_lines.pop(position, [])]
            more = list[tuple[int, int, int]]()
            for first, lines in [*runs, *((row, list[str]()) for row in found.openings.get(position, ()))]:
                lines += (
                    texts[position].slice(max(first, 0), _MOST_LINES - len(lines)).fill_null("").to_list()
                )
                more += ((first + i, *span) for i, span in _spans_by_line(lines) if first + i >= 0)
                if len(lines) < _MOST_LINES:
                    self._open_lines.setdefault(position, []).append(lines)
            before = spans.get(position, SPANS.to_frame())
            spans[position] = pl.concat([before, pl.DataFrame(more, SPANS, orient="row")])
        return spans

    def _numbered(self, pieces: dict[int, pl.DataFrame]) -> pl.DataFrame:
        """List `row, secret, position, mask`. Going by rows gives the same numbers in any batches."""
        listed = (pieces[position].select("row", "secret", position=position) for position in sorted(pieces))
        secrets = pl.concat(listed).sort("row", maintain_order=True)
        return secrets.with_columns(mask=self._masks.of(secrets["secret"]))

    def _text_twins(
        self, texts: dict[int, pl.Series], changes: dict[int, pl.DataFrame], secrets: pl.DataFrame
    ) -> dict[int, pl.Series]:
        twins = dict[int, pl.Series]()

        def change(position: int, cells: pl.DataFrame) -> None:
            if cells.height:
                new = _spread(cells["text"], cells["row"], len(texts[position]))
                twins[position] = new.fill_null(twins[position]) if position in twins else new

        for position, column in texts.items():
            if position == self._template or not secrets.height:
                continue
            if position in changes:
                change(position, changes[position])
            # A field that a reader cut out of a message has lost the words that gave the secret away.
            shown = column.gather(secrets["row"])
            if position in twins:
                shown = twins[position].gather(secrets["row"]).fill_null(shown)
            change(position, repeats_masked(secrets.with_columns(text=shown)))
        if self._message in twins and self._template in texts:
            rows = twins[self._message].is_not_null().arg_true().cast(pl.Int64)
            lines = {
                "template": texts[self._template].gather(rows),
                "message": twins[self._message].gather(rows),
            }
            change(
                self._template,
                masked_templates(pl.DataFrame({"row": rows, **lines}), secrets[["row", "secret"]]),
            )
        return twins


def _spread(values: pl.Series, rows: pl.Series, height: int) -> pl.Series:
    """Put the values in these rows of a column that is null elsewhere."""
    if len(values) == height and rows.is_sorted():
        return values
    places = np.full(height, len(values), np.uint32)
    places[rows.to_numpy()] = np.arange(len(values))
    return values.alias("cell").extend_constant(None, 1).gather(places)


def _spans_by_line(lines: list[str]) -> Iterator[tuple[int, Span]]:
    spans = [span for form in MULTILINE_FORMS for span in form.find("\n".join(lines))]
    offset = 0
    for i, line in enumerate(lines):
        for start, end in spans:
            if (own := (max(start - offset, 0), min(end - offset, len(line))))[0] < own[1]:
                yield i, own
        offset += len(line) + 1


def _suspect_rows(columns: dict[int, pl.Series]) -> dict[int, pl.Series]:
    """Search all columns at once, since preparing the pattern takes as long as 20,000 lines."""
    if not columns:
        return {}
    # Most columns repeat a few values, and dropping repeats takes a third of the time of a search.
    values = [
        texts.unique() if len(texts) > 1_000 and texts.head(1_000).n_unique() < 200 else texts
        for texts in columns.values()
    ]
    hits, found, done = pl.concat(values).str.contains(SUSPECT), dict[int, pl.Series](), 0
    for (position, texts), own in zip(columns.items(), values, strict=True):
        is_hit, done = hits.slice(done, len(own)), done + len(own)
        if own is not texts and is_hit.any():
            is_hit = texts.is_in(own.filter(is_hit).implode())
        found[position] = is_hit.arg_true()
    return found
