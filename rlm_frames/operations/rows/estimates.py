"""Count labels from a stratified random sample, with intervals that hold for rare labels and failed rows.

Each count rests on one simple random sample of its own group. Groups are sampled at different rates, so their
samples are never pooled: a count over all groups takes a sample of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.claude.cache import key_of
from rlm_frames.engine.sql import ROW, quote
from rlm_frames.operations.rows.job import RowJob, texts_of
from rlm_frames.operations.rows.tasks import Task
from rlm_frames.stats.count_intervals import count_interval, sample_size

MOST_GROUPS = 10_000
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
    """Return the groups (`g0`…, `group`, `rows`, `blank`), and the sample (`group`, `text`, `weight`)."""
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
            SELECT "group", text, 1::BIGINT AS weight FROM {joined}
            WHERE text IS NOT NULL AND {luck} / 2 ** 64 <= {2 * max(wanted) + 100} / rows
            QUALIFY row_number() OVER (PARTITION BY "group" ORDER BY {luck})
                <= [{",".join(map(str, wanted))}]["group"]
        """
    return found, run(f"FROM ({query}) ORDER BY ALL")


def estimated(
    row_job: RowJob, task: Task, labels: Sequence[str], groups: pl.DataFrame, sample: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the counts with the columns of `groups`, and the sample with its `value` and `reason`.

    The counts also have `rows`, the size of the group. A row with several labels counts under each.
    """
    sample = sample.hstack(row_job.answers(task, texts_of(sample["text"]), is_shuffled=True))
    has_value = pl.col("value").is_not_null()
    each = sample.filter(has_value).explode("value") if task.dtype == pl.List else sample
    seen = {
        (group, value): weight
        for group, value, weight in each.group_by("group", "value").agg(pl.col("weight").sum()).iter_rows()
    }
    sampled, unanswered = (
        dict(part.group_by("group").agg(pl.col("weight").sum()).iter_rows())
        for part in (sample, sample.filter(~has_value))
    )
    rows: list[tuple[object, ...]] = []
    for group, size, blank in groups.select("group", "rows", "blank").iter_rows():
        hits = {label: seen.get((group, label), 0) for label in labels}
        read, failed = sampled.get(group, 0), unanswered.get(group, 0)
        basis = "labelled" if read == size and not failed else "estimated"
        for label in sorted(labels, key=lambda label: -hits[label]):
            count = round(size * hits[label] / max(read - failed, 1))
            # A failed row may have any label.
            low = count_interval(hits[label], read, size)[0]
            high = count_interval(hits[label] + failed, read, size)[1]
            rows.append((group, label, count, low, high, count / (size + blank), basis))
        if blank:
            rows.append((group, None, blank, blank, blank, blank / (size + blank), "exact"))
    counts = pl.DataFrame(rows, schema={"group": pl.Int64, **COLUMNS}, orient="row")
    return (
        groups.with_columns(rows=pl.col("rows") + pl.col("blank"))
        .drop("blank")
        .join(counts, on="group", maintain_order="right")
        .drop("group"),
        sample,
    )
