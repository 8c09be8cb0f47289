"""A command for each operation, made from its fields."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from cyclopts import App, Parameter
from pydantic.fields import FieldInfo

import rlm_frames as rlm
from rlm_frames.base.errors import UsageError
from rlm_frames.display.text import one_line, without_controls
from rlm_frames.engine.masking import masked_output
from rlm_frames.interfaces.command_parts import Json, Reading, print_json, require_writable
from rlm_frames.interfaces.filtering import Filtering
from rlm_frames.interfaces.operations import perform
from rlm_frames.operations.operation import Operation
from rlm_frames.operations.registry import build, operations_without_model

# The command line has its own --where, and its data is one table.
_NOT_OPTIONS = ("where", "table", "title")
_WHOLE_TABLE: dict[str, Any] = {
    "tbl_rows": -1,
    "tbl_cols": -1,
    "tbl_width_chars": 60_000,
    "fmt_str_lengths": 10_000,
}
_WHOLE_TABLE |= {
    "tbl_formatting": "NOTHING",
    "tbl_hide_column_data_types": True,
    "tbl_hide_dataframe_shape": True,
}


def add_commands(app: App) -> None:
    for name, kind in operations_without_model().items():
        app.command(_command(kind), name=name, help=inspect.getdoc(kind))


def _command(kind: type[Operation]) -> Callable[..., None]:
    """Its required fields come first, then the paths. The other fields are options."""
    fields = {name: field for name, field in kind.model_fields.items() if name not in _NOT_OPTIONS}
    required = [name for name, field in fields.items() if field.is_required()]

    def command(
        *paths: Annotated[
            str, Parameter(help="Files, folders or quoted globs, which are read as one table.")
        ],
        output: Annotated[
            Path | None, Parameter(name=("--output", "-o"), help="Write an HTML report here.")
        ] = None,
        as_json: Json = False,
        exclude: Annotated[
            list[str] | None, Parameter(help="A column to leave out. Repeat it for several.")
        ] = None,
        filtering: Filtering | None = None,
        reading: Reading = None,
        **optional: Any,
    ) -> None:
        operation = build(kind, dict(zip(required, paths, strict=False)) | optional)
        if not (files := list(paths[len(required) :])):
            raise UsageError("Give a file, a folder or a quoted glob.")
        if output:
            for file in files:
                require_writable(output, Path(file))
        dataset = (filtering or Filtering()).apply(rlm.read(files, **(vars(reading) if reading else {})))
        _show(perform(operation, dataset, exclude, {}), as_json, output)

    paths, *shared, _ = inspect.signature(command, eval_str=True).parameters.values()
    own = {name: _parameter(name, field) for name, field in fields.items()}
    options = [parameter for name, parameter in own.items() if name not in required]
    parameters = [*(own[name] for name in required), paths, *options, *shared]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    annotation = Annotated[field.annotation, Parameter(help=field.description)]  # type: ignore[name-defined]
    if field.is_required():
        return inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY, annotation=annotation)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=field.default
    )


def _show(result: rlm.Analysis, as_json: bool, output: Path | None) -> None:
    """Only the result goes to standard output, so that a pipe gets nothing else."""
    if as_json:
        print_json({"value": result.value, "notes": result.notes})
    else:
        *others, _ = result.evidence.values()
        print(_table(result.value), flush=True)
        for aside in [*map(one_line, result._run.caveats), *(_table(one.frame) for one in others)]:
            print(aside, file=sys.stderr)
    if output:
        result.to_html(output)
        print(f"Wrote {output}", file=sys.stderr)


def _table(frame: pl.DataFrame) -> str:
    with pl.Config(**_WHOLE_TABLE):
        return without_controls(masked_output(str(frame)).replace("\r", " "))
