"""A log's times: parsed, and given the year or the date that the log leaves out."""

import calendar
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import polars as pl

from rlm_frames.base.errors import ReadError
from rlm_frames.base.formatting import clipped, moment
from rlm_frames.reading.options import DateOrder
from rlm_frames.reading.state import LINE, OWN, ReadState
from rlm_frames.reading.tables import dates
from rlm_frames.reading.tables.casts import Tally
from rlm_frames.reading.times import Parsed, shape_of

TIMESTAMP = "timestamp"
WALL, OFFSET = f"{OWN}wall", f"{OWN}offset"
# A leap year, so that 29 February parses before the real year is known.
_SOME_DAY = datetime(2000, 1, 1)


@dataclass
class Clock:
    """Reads the times of one file."""

    source: str
    format: str | None
    modified: float
    state: ReadState
    order: DateOrder = "dmy"
    offsets: set[int] = field(default_factory=set)
    traits: set[str] = field(default_factory=set)

    @property
    def lacks(self) -> str | None:
        """What the times leave out: the year, the date or nothing."""
        if self.format is None or re.search("%[YysFDc+]", self.format):
            return None
        return "year" if re.search("%[dej]", self.format) else "date"

    def needs_order(self, times: pl.Series) -> bool:
        shapes = (shape_of(text, "dmy") for text in times.drop_nulls().head(20))
        return self.format is None and any(shape and "open_order" in shape.traits for shape in shapes)

    def infer_order(self, all_times: Iterable[pl.Series]) -> None:
        counts: Tally = Counter()
        for times in all_times:
            counts.update(dates.tally(times.drop_nulls(), self.state.options))
        self.order = dates.infer_order(self.source, counts, self.state.options.date_order)
        if dates.is_order_a_guess(self.order, counts):
            self.state.doubt("guess", dates.order_note(self.order), self.source, TIMESTAMP)
        else:
            self.state.note(dates.order_note(self.order), self.source)

    def read(self, records: pl.DataFrame) -> pl.DataFrame:
        """Replace the column `time` by WALL and OFFSET."""
        texts, options = records["time"], self.state.options
        if self.format is None:
            parsed = dates.read_times(texts, self.order, options.first_year)
        else:
            parsed = self._parse_format(texts, self.format)
        if parsed.wall.null_count() > texts.null_count():
            bad = records.filter(parsed.wall.is_null()).select(LINE, text="time").drop_nulls()
            if options.time_format and bad.height > records.height / 2:
                line, text = bad.row(0)
                raise ReadError(
                    f"time_format does not fit line {line} of {self.source}: {clipped(text, 100)}"
                )
            self.state.reject(self.source, bad, "not a time, so timestamp is null in this row")
            said = "some times could not be read and became null; see the rejects."
            self.state.doubt("loss", said, self.source, TIMESTAMP)
        self.traits.update(parsed.traits)
        self.offsets.update(parsed.offset.drop_nulls().unique())
        return records.drop("time").with_columns(parsed.wall.alias(WALL), parsed.offset.alias(OFFSET))

    def _parse_format(self, texts: pl.Series, form: str) -> Parsed:
        # Python's %f is a fraction of any length; polars has that only after a point.
        form = re.sub(r"[.,:]%f", "%.f", form)
        if "%.f" in form:
            texts = (
                texts.str.replace(r"(:\d\d[:.]\d\d)[,:](\d+)", "$1.$2")
                if texts.str.contains(r",|(:\d\d){2}:").any()
                else texts
            )
        if self.lacks:
            known = "%Y " if self.lacks == "year" else "%Y-%m-%d "
            texts, form = _SOME_DAY.strftime(known) + texts, known + form
        times = texts.str.to_datetime(form.replace("%z", "%#z"), time_unit="us", strict=False)
        naive = Parsed.naive(times.dt.replace_time_zone(None))
        has_offset = "%z" in form or "%:z" in form or form == "%s"
        offset = naive.offset.set(times.is_not_null(), 0) if has_offset else naive.offset
        return Parsed(naive.wall, offset, naive.traits)


class Calendar:
    """Supplies the year or date that times lack, by counting rollovers across the files in order."""

    def __init__(self, lacks: str) -> None:
        self._is_yearless = lacks == "year"
        self._last: datetime | None = None
        self._passed = self.start = 0
        self._leap_days: set[int] = set()

    def passed(self, walls: pl.Series) -> pl.Series:
        """Return how many years or days after the first record each one is."""
        filled = pl.concat([pl.Series([self._last], dtype=walls.dtype), walls]).forward_fill()
        steps = filled.diff().tail(-1)
        # Lines of several writers are a little out of order, and clocks go back an hour in autumn.
        back, forth = (
            (timedelta(183), timedelta(335))
            if self._is_yearless
            else (timedelta(hours=2), timedelta(hours=23.5))
        )
        turns = (steps < -back).cast(pl.Int64) - (steps > forth).cast(pl.Int64)
        passed = turns.fill_null(0).cum_sum() + self._passed
        if len(passed):
            self._last, self._passed = filled[-1], passed[-1]
            self._leap_days.update(passed.filter(walls.dt.ordinal_day() == 60).unique())
        return passed

    def infer_start(self, clocks: Sequence[Clock], state: ReadState) -> None:
        """Choose the start so that the last record is not after the last change to the files."""
        latest = datetime.fromtimestamp(max(c.modified for c in clocks), UTC).replace(tzinfo=None)
        last = self._last or _SOME_DAY
        if self._is_yearless:
            tomorrow = latest + timedelta(1)
            year = tomorrow.year - ((last.month, last.day) > (tomorrow.month, tomorrow.day)) - self._passed
            year = next(
                (
                    y
                    for y in range(year, year - 9, -1)
                    if all(calendar.isleap(y + n) for n in self._leap_days)
                ),
                year,
            )
            self.start = (state.options.year or year) - _SOME_DAY.year
            basis = "as year= says" if state.options.year else "from the file's date; year= overrides that"
            said = (
                f"the times state no year. The first record is taken to be in {self.start + 2000}, {basis}."
            )
        else:
            self.start = (latest - _SOME_DAY).days - self._passed
            day = moment(_SOME_DAY + timedelta(self.start))
            said = f"the times state no date. The first record is taken to be on {day}, from the file's date."
        for clock in clocks:
            if self._is_yearless and state.options.year:
                state.note(said, clock.source)
            else:
                state.doubt("guess", said, clock.source, TIMESTAMP)

    def dated(self, walls: pl.Series) -> pl.Series:
        return walls.dt.offset_by(
            (self.passed(walls) + self.start).cast(pl.String) + ("y" if self._is_yearless else "d")
        )
