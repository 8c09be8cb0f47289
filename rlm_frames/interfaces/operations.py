"""The Python function of each operation. They call no model."""

from collections.abc import Mapping, Sequence
from typing import Any

from rlm_frames import pipeline
from rlm_frames.base.settings import current_settings
from rlm_frames.display.progress import shown_progress
from rlm_frames.interfaces.analysis import Analysis
from rlm_frames.interfaces.reading import read
from rlm_frames.operations.operation import Operation
from rlm_frames.operations.patterns import Patterns
from rlm_frames.operations.registry import build
from rlm_frames.reading.exclusion import require_names


def patterns(data: Any, *, exclude: str | Sequence[str] | None = None, **options: Any) -> Analysis:
    """List a log's message templates, the commonest first.

    `.value` has `template, level, events, first, last, example`. The arguments are as for `analyze`.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.patterns("sample_data/app.log").value["level"][0]
    'INFO'
    """
    return perform(build(Patterns, {}), data, exclude, options)


def perform(
    operation: Operation, data: Any, exclude: str | Sequence[str] | None, options: Mapping[str, Any]
) -> Analysis:
    job = pipeline.Job(operation.called(), None, "auto", current_settings(), require_names(exclude))
    with shown_progress():
        dataset = read(data, **options)
        return Analysis(pipeline.perform(dataset, job, operation), dataset, job)
