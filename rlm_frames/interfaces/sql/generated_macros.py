"""The macros for the statistical tests, and for the operations whose result has fixed columns."""

import json
from collections.abc import Collection, Iterator

from rlm_frames.engine.hypothesis_tests import TESTS, macro_for
from rlm_frames.engine.sql import literal, quote
from rlm_frames.operations.registry import operations_without_model

# The caller passes the one table, and can filter it first.
_NOT_PARAMETERS = ("table", "where")
_OPERATION = """
CREATE OR REPLACE TEMP MACRO rlm_{name}({parameters}) AS TABLE
    WITH _rlm_result AS MATERIALIZED (
        SELECT {python}_operate(
            _rlm_job(0, 0), _table, {request},
            count({python}_spool(_rlm_job(0, 0), _table, {request}, _rlm_row))
        ) AS lines
        FROM (SELECT _rlm_row FROM query_table(_table) AS _rlm_row QUALIFY row_number() OVER () > 0)
    )
    SELECT unnest(from_json(lines, {columns}), max_depth := 2) FROM _rlm_result
"""


def macros_for_tests(python: str, taken: Collection[str]) -> Iterator[str]:
    """Each test is `rlm_` and its name, and its name alone unless the user has a function called that."""
    for test in TESTS:
        for name in [f"rlm_{test}", *[test] * (test not in taken)]:
            yield macro_for(test, name, f"{python}_test")


def macros_for_operations(python: str) -> Iterator[str]:
    for name, kind in operations_without_model().items():
        if kind.sql_columns:
            fields = {key: field for key, field in kind.model_fields.items() if key not in _NOT_PARAMETERS}
            required = [quote(key) for key, field in fields.items() if field.is_required()]
            optional = [f"{quote(key)} := NULL" for key, field in fields.items() if not field.is_required()]
            arguments = "".join(f", {literal(key)}, {quote(key)}" for key in fields)
            yield _OPERATION.format(
                name=name,
                parameters=", ".join(["_table", *required, *optional]),
                python=python,
                request=f"json_object('operation', {literal(name)}{arguments})::VARCHAR",
                columns=literal(json.dumps([dict(kind.sql_columns)])),
            )
