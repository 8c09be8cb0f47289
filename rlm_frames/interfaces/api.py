"""`analyze`, `plan` and `load`."""

import os
from collections.abc import Sequence
from typing import Any, Literal

from rlm_frames import pipeline
from rlm_frames.base.settings import CALL_SETTINGS, Settings, current_settings
from rlm_frames.display import html
from rlm_frames.display.progress import shown_progress
from rlm_frames.interfaces.analysis import Analysis
from rlm_frames.interfaces.reading import read
from rlm_frames.planning import plan as estimate
from rlm_frames.reading.exclusion import require_names
from rlm_frames.results import plan as planning
from rlm_frames.supervisor.values import Output
from rlm_frames.survey.partitions.specs import PartitionSpec
lazy from rlm_frames.interfaces.saving import read_result


class Plan(planning.Plan):
    __doc__ = planning.Plan.__doc__

    def _repr_html_(self) -> str:
        return html.fragment("plan.html", plan=self)


def analyze(
    data: Any,
    question: str,
    *,
    partition: PartitionSpec | str = "auto",
    analysts: bool | Literal["auto"] | None = None,
    context: str | None = None,
    output: Any = None,
    exclude: str | Sequence[str] | None = None,
    repl: bool = False,
    budget: float | None = None,
    max_calls: int | None = None,
    client: Any = None,
    supervisor: str | None = None,
    analyst: str | None = None,
    offline: bool | None = None,
    cache: bool | None = None,
    cluster: Any = None,
    **options: Any,
) -> Analysis:
    """Ask a question of a table or a log. Without credentials the result is a survey of the data.

    Parameters
    ----------
    data
        Anything that `read` takes, or a Dataset.
    question : str
    partition
        ``"auto"``, or one of `by_rows`, `by_time`, `by_lines`, `by_chars`, `by_pattern`, `by_column` and
        `by_search`. Any but ``"auto"`` sends an analyst to each partition.
    analysts : "auto" or bool
        Whether analysts read the rows. By default they do where the question is open and the data has text.
    context : str
        What the columns mean, in words.
    output : type
        The type of ``result.value``, such as ``int``, ``list[str]``, a pydantic model or a polars frame.
    exclude : str or list of str
        Columns that no model may see or query. ``"table.column"`` names one in a single table.
    repl : bool
        Let the supervisor write Python too, which runs in a sandbox. Needs the ``repl`` extra.
    budget, max_calls
        Caps in dollars (default 1.00) and in calls, checked before each request.
    client
        An Anthropic client, such as one for Bedrock or Vertex. Default: the SDK's own credentials.
    supervisor, analyst : str
        Model ids. Default: the current Sonnet and Haiku.
    offline : bool
        Use no model even where there are credentials.
    cache : bool
        With False, ask afresh and keep nothing on disk.
    cluster : distributed.Client
        Have its workers read the files and digest the partitions. Model calls stay here.
    **options
        As for `read`.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> result = rlm.analyze("sample_data/app.log", "Why did errors spike on 3 March?", offline=True)
    >>> result.level
    'offline'
    """
    models = {"client": client, "supervisor": supervisor, "analyst": analyst, "offline": offline}
    settings = current_settings().overridden(
        budget=budget, max_calls=max_calls, cache=cache, cluster=cluster, analysts=analysts, **models
    )
    job = _job(question, settings, partition, context, output, exclude, repl)
    with shown_progress():
        dataset = read(data, cluster=cluster, **options)
        return Analysis(pipeline.run(dataset, job), dataset, job)


def plan(data: Any, question: str, **options: Any) -> Plan:
    """Show the partitions, calls, tokens and dollars to expect from `analyze`, whose arguments it takes.

    It makes no model call and needs no credentials.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.plan("sample_data/tickets.csv", "What do customers complain about?").dollars < 1
    True
    """
    settings = current_settings().overridden(**{name: options.pop(name, None) for name in CALL_SETTINGS})
    asked = {
        name: options.pop(name)
        for name in ("partition", "context", "output", "exclude", "repl")
        if name in options
    }
    job = _job(question, settings, **asked)
    with shown_progress():
        return Plan(**vars(estimate(read(data, cluster=settings.cluster, **options), job)))


def load(path: str | os.PathLike[str], data: Any = None, **options: Any) -> Analysis:
    """Open a result that `Analysis.save` wrote.

    With the same `data` again, `rows`, `labelled` and `ask` work too. It is read with the options that it was
    read with then, unless others are given, and filtered as it was then. Files may be moved or renamed.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.analyze("sample_data/metrics.csv", "What stands out?", offline=True).save("result.rlm")
    >>> rlm.load("result.rlm").question
    'What stands out?'
    """
    return Analysis(*read_result(path, data, options))


def _job(
    question: str,
    settings: Settings,
    partition: PartitionSpec | str = "auto",
    context: str | None = None,
    output: Any = None,
    exclude: str | Sequence[str] | None = None,
    repl: bool = False,
) -> pipeline.Job:
    wanted = None if output is None else Output(output)
    return pipeline.Job(question, context, partition, settings, require_names(exclude), wanted, repl)
