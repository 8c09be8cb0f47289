"""`classify`, `matches`, `score`, `extract` and `estimate`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, overload

import polars as pl

from rlm_frames.base.errors import FailedRowsWarning, UsageError
from rlm_frames.base.formatting import listed
from rlm_frames.base.settings import current_settings
from rlm_frames.claude.budget import Budget
from rlm_frames.display.progress import shown_progress
from rlm_frames.engine.sql import NUMBERED
from rlm_frames.operations.rows import tasks
from rlm_frames.operations.rows.discovery import find_labels
from rlm_frames.operations.rows.extraction import Schema, extracting
from rlm_frames.operations.rows.job import RowJob, texts_of
from rlm_frames.operations.rows.tasks import Labels, Task
lazy from rlm_frames.interfaces.reading import read
lazy from rlm_frames.operations.rows.estimates import COLUMNS, GROUP_ROWS, draw_sample, estimated
lazy from rlm_frames.reading.dataset import require_columns

_SETTINGS = ("budget", "max_calls", "client", "analyst", "cache")


def classify(
    values: Any,
    labels: Labels | int | None = None,
    *,
    examples: Mapping[str, Any] | None = None,
    multi: bool = False,
    context: str | None = None,
    accuracy: float | None = None,
    **options: Any,
) -> Any:
    """Give each row one of the labels, and return a Series of the same length and order.

    Parameters
    ----------
    values
        A Series or a list. A frame or a struct gives the model several columns of each row.
    labels
        Names, or a dict of names and descriptions. With a number or None, up to that many (default 10) are
        found from a sample, and "other" is added.
    examples : dict
        Texts and their labels.
    multi : bool
        Give each row a list of all the labels that fit.
    context : str
        What the texts are, or what to sort them by.
    accuracy : float
        Let a local model label the rows that it is sure of, while at least this share of all rows get the
        label that Claude would give, at 95% confidence.
    **options
        ``details=True`` returns a frame with the reason beside each failed row. ``batch=True`` takes up to a
        day, at half the price. `budget`, `max_calls`, `client`, `analyst` and `cache` are as for `configure`.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.classify(["Charged twice", None], ["billing", "bug"]).is_null().to_list()
    [False, True]
    """
    if accuracy is not None and multi:
        raise UsageError("accuracy= works with one label for each row, not with multi=True.")

    def task(row_job: RowJob, texts: pl.Series) -> Task:
        return tasks.classifying(_known(labels, row_job, texts, context), examples, multi, context)

    return _applied(values, task, accuracy, **options)


def matches(values: Any, condition: str, *, accuracy: float | None = None, **options: Any) -> Any:
    """Tell for each row whether the condition holds. The other arguments are as for `classify`.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.matches(["Charged twice"], "asks for a refund").dtype
    Boolean
    """
    return _applied(values, lambda *_: tasks.matching(condition), accuracy, **options)


def score(values: Any, rubric: str, *, scale: tuple[float, float] | None = None, **options: Any) -> Any:
    """Score each row by the rubric: within `scale`, else on the rubric's own, else from 0 to 1.

    The other arguments are as for `classify`.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.score(["Charged twice"], "How angry is the writer?", scale=(0, 10)).dtype
    Float64
    """
    return _applied(values, lambda *_: tasks.scoring(rubric, scale), None, **options)


def extract(values: Any, schema: Schema, **options: Any) -> Any:
    """Fill in a pydantic model, or a dict of names and types, from each row. Returns a Series of structs.

    The other arguments are as for `classify`.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.extract(["Order 17 is late"], {"order": int, "problem": str}).struct.fields
    ['order', 'problem']
    """
    return _applied(values, lambda *_: extracting(schema), None, **options)


@overload
def estimate(
    data: Any,
    column: str,
    labels: Labels | int | None = None,
    by: str | Sequence[str] | None = None,
    margin: float = 0.02,
    seed: int | None = None,
    *,
    context: str | None = None,
    total: Literal[False] = False,
    **options: Any,
) -> pl.DataFrame: ...


@overload
def estimate(
    data: Any,
    column: str,
    labels: Labels | int | None = None,
    by: str | Sequence[str] | None = None,
    margin: float = 0.02,
    seed: int | None = None,
    *,
    context: str | None = None,
    total: Literal[True],
    **options: Any,
) -> tuple[pl.DataFrame, pl.DataFrame]: ...


def estimate(
    data: Any,
    column: str,
    labels: Labels | int | None = None,
    by: str | Sequence[str] | None = None,
    margin: float = 0.02,
    seed: int | None = None,
    *,
    context: str | None = None,
    total: bool = False,
    **options: Any,
) -> pl.DataFrame | tuple[pl.DataFrame, pl.DataFrame]:
    """Count the rows with each label from a random sample of each group.

    Returns the `by` columns and `value, count, low, high, share, basis`. `low` and `high` bound the count at
    95%, and `margin` holds for the share in each group. The same `seed` draws the same rows, as does None.
    `data` is anything that `read` takes, and the other arguments are as for `classify`.

    With ``total=True`` it returns two frames: those counts, and the counts over all groups. The totals weight
    each group by its rows, have intervals of their own, and cost nothing more.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.estimate("sample_data/tickets.csv", "description", ["money", "other"], margin=0.1).columns
    ['value', 'count', 'low', 'high', 'share', 'basis']
    """
    if not isinstance(margin, float) or not 0 < margin < 0.5:
        raise UsageError(f"margin is a share between 0 and 0.5, such as 0.02, not {margin!r}.")
    row_job, dataset, keys = (
        _row_job(**options),
        read(data),
        [by] if isinstance(by, str) else list(dict.fromkeys(by or ())),
    )
    require_columns(dataset, column, *keys)
    if taken := [name for name in keys if name in COLUMNS]:
        raise UsageError(f"The result has a column {taken[0]!r} of its own. Rename that one to group by it.")
    with shown_progress():
        groups, sample = draw_sample(dataset.database.query, NUMBERED, column, keys, margin, seed or 0)
        known = _known(labels, row_job, texts_of(sample["text"]), context)
        task = tasks.classifying(known, context=context)
        found = estimated(row_job, task, list(known), groups, sample)
    warn_of_failures(found.sample["reason"], "The intervals allow for them.")
    counts = found.by_group.drop(GROUP_ROWS).rename({f"g{i}": name for i, name in enumerate(keys)})
    return (counts, found.total.drop(GROUP_ROWS)) if total else counts


def warn_of_failures(reasons: pl.Series, remark: str) -> None:
    if failed := reasons.count():
        reason = reasons.drop_nulls().mode().min()
        said = f"{failed:,} of {len(reasons):,} rows got no answer, mostly because {reason!s}. {remark}"
        warnings.warn(said, FailedRowsWarning, stacklevel=4)


def _known(labels: Labels | int | None, row_job: RowJob, texts: pl.Series, context: str | None) -> Labels:
    return (
        find_labels(row_job, texts, labels, context) if labels is None or isinstance(labels, int) else labels
    )


def _row_job(batch: bool = False, _budgets: dict[float, Budget] | None = None, **settings: Any) -> RowJob:
    if unknown := sorted(settings.keys() - set(_SETTINGS)):
        raise UsageError(f"There is no option {unknown[0]!r}. There are details, batch, {listed(_SETTINGS)}.")
    row_job = RowJob(current_settings().overridden(**settings), in_batches=batch)
    if _budgets is not None:
        row_job.budget = _budgets.setdefault(row_job.settings.budget, row_job.budget)
    return row_job


def _applied(
    values: Any,
    task_for: Callable[[RowJob, pl.Series], Task],
    accuracy: float | None,
    details: bool = False,
    **options: Any,
) -> pl.Series | pl.DataFrame:
    row_job, texts = _row_job(**options), texts_of(values)
    with shown_progress():
        task = task_for(row_job, texts)
        if accuracy is None:
            found = row_job.answers(task, texts)
        else:
            from rlm_frames.operations.rows.cascade import cascaded

            found = cascaded(row_job, task, texts, accuracy)
    if details:
        return found
    warn_of_failures(found["reason"], "They are null; details=True gives each reason.")
    return found["value"].alias(texts.name)
