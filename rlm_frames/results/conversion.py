"""Convert between the package's own classes and the models of the saved schema.

This is the only place that knows both. When a class moves or is renamed, only this file follows it.
"""

from collections.abc import Mapping
from typing import Any

from rlm_frames.claude.calls import Call
from rlm_frames.claude.prices import Tokens
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import Evidence, Figure, Finding, Provenance, Statement
from rlm_frames.evidence.steps import Step
from rlm_frames.results import schema
from rlm_frames.results.origin.identity import FileDigest, Origin, TableOrigin
from rlm_frames.results.run import Frames, Run
from rlm_frames.supervisor.briefing import Earlier
from rlm_frames.survey.partitions import specs
from rlm_frames.survey.periods import Period

CLASSES: dict[type[schema.Model], type] = {
    schema.Run: Run,
    schema.Frames: Frames,
    schema.Evidence: Evidence,
    schema.Provenance: Provenance,
    schema.Statement: Statement,
    schema.Figure: Figure,
    schema.Finding: Finding,
    schema.Chart: Chart,
    schema.Call: Call,
    schema.Tokens: Tokens,
    schema.Labels: Labels,
    schema.Earlier: Earlier,
    schema.Step: Step,
    schema.Origin: Origin,
    schema.TableOrigin: TableOrigin,
    schema.FileDigest: FileDigest,
    schema.Period: Period,
    schema.ByRows: specs.ByRows,
    schema.ByLines: specs.ByLines,
    schema.ByTime: specs.ByTime,
    schema.ByColumn: specs.ByColumn,
    schema.ByChars: specs.ByChars,
    schema.ByPattern: specs.ByPattern,
    schema.BySearch: specs.BySearch,
}
RENAMED: dict[tuple[type[schema.Model], str], str] = {}
"""The attribute that holds a model's field, where a class has given it another name."""
_MODELS = {kind: model for model, kind in CLASSES.items()}


def attributes(model: type[schema.Model]) -> Mapping[str, str]:
    """Map each field to its attribute. A field with a default only tells the members of a union apart."""
    fields = (name for name, field in model.model_fields.items() if field.is_required())
    return {name: RENAMED.get((model, name), name) for name in fields}


def to_fields(value: Any) -> Any:
    """Replace the package's objects in `value` with dicts that the models can validate."""
    if not (model := _MODELS.get(type(value))):
        return _each(value, to_fields)
    fields = {name: field.default for name, field in model.model_fields.items()}
    return fields | {name: to_fields(getattr(value, own)) for name, own in attributes(model).items()}


def to_objects(value: Any) -> Any:
    """Replace the models in `value` with the package's objects. One without a class becomes a dict."""
    if not isinstance(value, schema.Model):
        return _each(value, to_objects)
    fields = {own: to_objects(getattr(value, name)) for name, own in attributes(type(value)).items()}
    return CLASSES.get(type(value), dict)(**fields)


def _each(value: Any, convert: Any) -> Any:
    """Objects are held in tuples and mappings. Lists are plain JSON, which need not be walked."""
    if isinstance(value, tuple):
        return tuple(map(convert, value))
    return {key: convert(item) for key, item in value.items()} if isinstance(value, Mapping) else value
