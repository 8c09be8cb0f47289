"""Count labels from a stratified random sample, with intervals that hold for rare labels and failed rows.

Groups are sampled at different rates, so their samples are never simply pooled: a total weights each group
by its size.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.claude.cache import key_of
from rlm_frames.engine.sql import ROW, quote
from rlm_frames.operations.rows.job import RowJob, texts_of
from rlm_frames.operations.rows.tasks import Task
from rlm_frames.stats.count_intervals import sample_size
from rlm_frames.stats.stratified import Stratum, total_interval

MOST_GROUPS, GROUP_ROWS = 10_000, "group_rows"
COLUMNS = {
    "value": pl.String,
    "count": pl.Int64,
    "low": pl.Int64,
    "high": pl.Int64,
    "share": pl.Float64,
    "basis": pl.String,
}


def draw_sample(
    run: Callable[[str], pl.DataFrame], source: str, column: str, by: Sequence[str], margin: float, seed: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the groups (`g0`…, `group`, `rows`, `blank`), and the sample (`group`, `text`, `weight`).

    A true sample also has each row's number, and the `place` at which it was drawn in its group. Without
    those it holds every distinct text.
    """
    keys = "".join(f"{quote(name)} AS g{i}, " for i, name in enumerate(by))
    names = [f"g{i}" for i in range(len(by))]
    text = f"if(regexp_matches({quote(column)}::VARCHAR, '[^\\s\\v\\x85\\pZ]'), {quote(column)}, NULL)"
    rows = f"(SELECT {keys}{text} AS text, {ROW} FROM {source})"
    listed = "".join(f"{name}, " for name in names)
    groups = (
        f'(SELECT *, row_number() OVER ({"ORDER BY " + ", ".join(names) if by else ""}) AS "group" FROM'
        f" (SELECT {listed}count(text) AS rows, count(*) - count(text) AS blank FROM {rows} GROUP BY ALL))"
    )
    found = run(f'FROM {groups} ORDER BY "group" LIMIT {MOST_GROUPS + 1}')
    if found.height > MOST_GROUPS:
        raise UsageError(f"by= makes more than {MOST_GROUPS:,} groups. Choose coarser ones.")
    wanted = [sample_size(rows, margin) for rows in found["rows"]]
    joined = f"{rows} AS r JOIN {groups} AS g ON " + (
        " AND ".join(f"r.{n} IS NOT DISTINCT FROM g.{n}" for n in names) or "true"
    )
    values = run(f"SELECT count(DISTINCT text) FROM {rows}").item()
    # Where the distinct values are no more than the sample would be, all rows can be labelled for its price.
    if values <= sum(wanted):
        query = f'SELECT "group", text, count(*) AS weight FROM {joined} WHERE text IS NOT NULL GROUP BY ALL'
    else:
        luck = f"hash(xor(hash({ROW}), {int.from_bytes(key_of(str(seed))[:8])}::UBIGINT))"
        # The first condition spares sorting rows that cannot be among the luckiest.
        query = f"""
            SELECT "group", text, 1::BIGINT AS weight, {ROW},
                row_number() OVER (PARTITION BY "group" ORDER BY {luck}) AS place
            FROM {joined}
            WHERE text IS NOT NULL AND {luck} / 2 ** 64 <= {2 * max(wanted) + 100} / rows
            QUALIFY place <= [{",".join(map(str, wanted))}]["group"]
        """
    return found, run(f"FROM ({query}) ORDER BY ALL")


@dataclass(frozen=True)
class Estimates:
    """Both frames of counts have `COLUMNS`, and then `GROUP_ROWS`, which a share is a share of."""

    by_group: pl.DataFrame
    """It starts with the groups' keys, `g0` and so on."""
    total: pl.DataFrame
    sample: pl.DataFrame
    """The sample with its `value` and `reason`."""


@dataclass(frozen=True)
class _Tally:
    """What the sample of one group showed. `size` leaves out its blank rows."""

    size: int
    blank: int
    read: int
    failed: int
    hits: dict[str, int]


def estimated(
    row_job: RowJob, task: Task, labels: Sequence[str], groups: pl.DataFrame, sample: pl.DataFrame
) -> Estimates:
    """Have the sample labelled. A row with several labels counts under each."""
    sample = sample.hstack(row_job.answers(task, texts_of(sample["text"]), is_shuffled=True))
    tallies, schema = _tallies(labels, groups, sample), {**COLUMNS, GROUP_ROWS: pl.Int64}
    rows = [(group, *row) for group, tally in tallies.items() for row in _counts(labels, [tally])]
    counts = pl.DataFrame(rows, schema={"group": pl.Int64, **schema}, orient="row")
    return Estimates(
        groups.drop("rows", "blank").join(counts, on="group", maintain_order="right").drop("group"),
        pl.DataFrame(list(_counts(labels, list(tallies.values()))), schema=schema, orient="row"),
        sample,
    )


def _tallies(labels: Sequence[str], groups: pl.DataFrame, sample: pl.DataFrame) -> dict[int, _Tally]:
    def weights(rows: pl.DataFrame, *keys: str) -> dict[tuple[object, ...], int]:
        return {row[:-1]: row[-1] for row in rows.group_by(keys).agg(pl.col("weight").sum()).iter_rows()}

    each = sample.explode("value") if sample["value"].dtype == pl.List else sample
    hits, read = weights(each, "group", "value"), weights(sample, "group")
    failed = weights(sample.filter(pl.col("value").is_null()), "group")
    return {
        group: _Tally(
            size,
            blank,
            read.get((group,), 0),
            failed.get((group,), 0),
            {label: hits.get((group, label), 0) for label in labels},
        )
        for group, size, blank in groups.select("group", "rows", "blank").iter_rows()
    }


def _counts(labels: Sequence[str], tallies: Sequence[_Tally]) -> Iterator[tuple[object, ...]]:
    """Count each label, and the blank rows, over these groups together."""
    blank = sum(one.blank for one in tallies)
    if not (rows := blank + sum(one.size for one in tallies)):
        return
    basis = "labelled" if all(one.read == one.size and not one.failed for one in tallies) else "estimated"
    # Rounded for each group, so that the total is the sum of the groups' counts.
    counts = {
        label: sum(round(one.size * one.hits[label] / max(one.read - one.failed, 1)) for one in tallies)
        for label in labels
    }
    for label in sorted(labels, key=lambda label: -counts[label]):
        # A failed row may have any label.
        low = total_interval([Stratum(one.hits[label], one.read, one.size) for one in tallies])[0]
        high = total_interval([Stratum(one.hits[label] + one.failed, one.read, one.size) for one in tallies])[
            1
        ]
        count = counts[label]
        yield label, count, min(low, count), max(high, count), count / rows, basis, rows
    if blank:
        yield None, blank, blank, blank, blank / rows, "exact", rows
