"""`analyze` and `plan`."""

from __future__ import annotations

from typing import Any

from rlm_frames import pipeline
from rlm_frames.core.settings import current_settings
from rlm_frames.interfaces.analysis import Analysis
from rlm_frames.reading.read import read
from rlm_frames.results.plan import Plan
from rlm_frames.survey.schemes import Scheme


def analyze(
    data: Any,
    question: str,
    *,
    partition: Scheme | str = "auto",
    context: str | None = None,
    budget: float | None = None,
    max_calls: int | None = None,
    client: Any = None,
    supervisor: str | None = None,
    analyst: str | None = None,
    offline: bool | None = None,
    **options: Any,
) -> Analysis:
    """Ask a question of a table or a log. Without credentials the result is a survey of the data.

    Parameters
    ----------
    data
        Anything that `read` takes, or a Dataset.
    question : str
    partition
        ``"auto"``, or one of `by_rows`, `by_time`, `by_lines` and `by_column`.
    context : str
        What the columns mean, in words.
    budget, max_calls
        Caps in dollars (default 1.00) and in calls (default 200), checked before each request.
    client
        An Anthropic client, such as one for Bedrock or Vertex. Default: the SDK's own credentials.
    supervisor, analyst : str
        Model ids. Default: the current Sonnet and Haiku.
    offline : bool
        Use no model even where there are credentials.
    **options
        As for `read`.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> result = rlm.analyze("sample_data/app.log", "Why did errors spike on 3 March?", offline=True)
    >>> result.level
    'offline'
    """
    settings = current_settings().overridden(
        budget=budget,
        max_calls=max_calls,
        client=client,
        supervisor=supervisor,
        analyst=analyst,
        offline=offline,
    )
    job = pipeline.Job(question, context, partition, settings)
    dataset = read(data, **options)
    return Analysis(pipeline.run(dataset, job), dataset)


def plan(
    data: Any, question: str, *, partition: Scheme | str = "auto", context: str | None = None, **options: Any
) -> Plan:
    """Show the partitions, calls, tokens and dollars to expect from `analyze`, whose arguments it takes.

    It makes no model call and needs no credentials.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.plan("sample_data/tickets.csv", "What do customers complain about?").dollars < 1
    True
    """
    names = ("budget", "max_calls", "client", "supervisor", "analyst", "offline")
    settings = current_settings().overridden(**{name: options.pop(name, None) for name in names})
    job = pipeline.Job(question, context, partition, settings)
    return pipeline.plan(read(data, **options), job)
