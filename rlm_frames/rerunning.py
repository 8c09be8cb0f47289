"""A rerun: the steps of a result on new data, with each old figure beside the new."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from rlm_frames import pipeline
from rlm_frames.base.formatting import counted, listed
from rlm_frames.claude.calls import Call, Meter
from rlm_frames.display.charts.dispatch import finding_of
from rlm_frames.evidence.ledger import Finding
from rlm_frames.operations.context import MOST_RESULT_ROWS, Context
from rlm_frames.operations.rows.job import RowJob
from rlm_frames.operations.rows.row_selection import Allowance
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.exclusion import without
from rlm_frames.replay.comparison import Pair, changes_frame, paired
from rlm_frames.replay.recording import SUBMIT, SURVEY, read_step
from rlm_frames.replay.repeating import Repeater
from rlm_frames.replay.sentences import change_sentence
from rlm_frames.replay.values import repeated_value
from rlm_frames.results import run_status
from rlm_frames.results.outcomes import record_outcome
from rlm_frames.results.run import Run

_MOST_FINDINGS = 8
_FIXED_TIME = re.compile(r"(?:TIMESTAMP|TIMESTAMPTZ|DATE) '|[0-9]{9}")
_COMPARED_FRAMES = {"frequencies": ("column", "value"), "distributions": ("column",)}


def rerun(old: Run, dataset: Dataset, job: pipeline.Job) -> Run:
    visible, exclusions = without(dataset, job.exclude)
    has_survey = not old.steps or any(step.operation == SURVEY for step in old.steps)
    row_job = RowJob(job.settings, meter=None)
    for earlier in old.labels:
        if earlier.answers is not None:
            row_job.reuse(earlier.provenance.prompt_hash, earlier.answers)
    # The budget alone bounds the labelling, since a count must not turn into an estimate.
    context = Context(
        visible,
        given=[old.question, *(one.title for one in old.evidence.values())],
        most_rows=MOST_RESULT_ROWS if has_survey else None,
        model=(row_job, Allowance(math.inf, math.inf)),
    )
    (repeater := Repeater(old, context)).run()
    labels = tuple(context.labels.values())
    if has_survey:
        repeated = replace(
            old, evidence=context.ledger, labels=labels, steps=tuple(repeater.steps), history=()
        )
        new = pipeline.run(
            dataset, replace(job, settings=job.settings.overridden(offline=True)), before=repeated
        )
    else:
        new = record_outcome(
            old.question, visible, context.ledger, list(map(finding_of, repeater.facts)), exclusions
        )
        new = replace(new, steps=(read_step(visible, bool(exclusions), context.ledger), *repeater.steps))
    pairs = _pairs(old, context, repeater)
    compared = [(name, old.evidence[name].title, own) for name, own in pairs.items()]
    submitted = next((step for step in old.steps if step.operation == SUBMIT), None)
    value = submitted and repeated_value(
        submitted.arguments["value"], old.evidence, context.ledger, job.output
    )
    return replace(
        new,
        level="rerun",
        warnings=(
            f"This repeats on new data the steps of an earlier analysis of {old.source}. No model read the"
            " question or the new figures, so the earlier answer is not repeated and may no longer hold.",
        ),
        remarks=tuple(_remarks(old, visible, context, repeater.skipped, value is None)),
        value=value if has_survey else new.value,
        key_findings=(*_change_findings(old, new, pairs), *new.key_findings),
        coverage=_coverage(new, row_job.calls),
        frames=replace(new.frames, usage=Meter(row_job.calls).frame),
        calls=tuple(row_job.calls),
        steps=(*new.steps, submitted) if submitted else new.steps,
        changes=changes_frame([*compared, *_compared_frames(old, new)]),
    )


def _pairs(old: Run, context: Context, repeater: Repeater) -> dict[str, list[Pair]]:
    pairs = {}
    for name, new in context.ledger.items():
        if name in old.evidence and name not in repeater.texts:
            groups = ["filter", "label"] if "filter" in new.typed else repeater.grouping_columns(new)
            pairs[name] = list(paired(old.evidence[name].frame, new.frame, groups))
    return pairs


def _compared_frames(old: Run, new: Run) -> Iterator[tuple[str, str, list[Pair]]]:
    """They list only the commonest values, so one that is not listed may still occur."""
    for name, keys in _COMPARED_FRAMES.items():
        before, after = (
            getattr(run.frames, name).drop("basis", "low", "high", "label", strict=False)
            for run in (old, new)
        )
        named = [key for key in ("table", *keys) if key in before.columns and key in after.columns]
        both = (pair for pair in paired(before, after, named) if pair.is_on_both_sides)
        yield name, f"The survey's {name}", list(both)


def _change_findings(old: Run, new: Run, pairs: Mapping[str, Sequence[Pair]]) -> list[Finding]:
    """Speak of what the old answer rested on. Surveys of fixed times are only in `changes`."""
    cited = [*old.answer_evidence, *old.overview.evidence]
    timeless = (name for name in pairs if not _FIXED_TIME.search(new.evidence[name].query))
    names = [name for name in dict.fromkeys([*cited, *timeless]) if pairs.get(name)]
    names = [name for name in names if name in cited or any(pair.has_changed for pair in pairs[name])]
    del names[max(_MOST_FINDINGS, len({*cited} & {*names})) :]
    return [Finding("change", change_sentence(new.evidence[name], pairs[name])) for name in names]


def _remarks(
    old: Run, dataset: Dataset, context: Context, skipped: Mapping[str, str], lacks_value: bool
) -> Iterator[str]:
    yield from run_status.filtering(dataset)
    yield from dict.fromkeys(labels.remark for labels in context.labels.values() if labels.remark)
    cited = {name for said in old.statements for name in said.evidence}
    for reason in dict.fromkeys(skipped.values()):
        if names := [name for name in skipped if skipped[name] == reason and name in cited]:
            yield f"Not repeated: {listed(names, 20)}, as {reason}."
    if old.value is not None and lacks_value and any(step.operation == SURVEY for step in old.steps):
        yield "The value is None, as the earlier one depended on what the model saw."


def _coverage(new: Run, calls: Sequence[Call]) -> tuple[str, ...]:
    """Every offline run ends its coverage by saying that nothing was sent."""
    if not calls:
        return new.coverage
    sent = (
        f"Texts that had not been seen before were sent to be labelled, in {counted(len(calls), 'request')}."
    )
    return (*new.coverage[:-1], sent, *run_status.spending(calls))
