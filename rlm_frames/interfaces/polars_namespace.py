"""`pl.col("text").rlm.classify(...)`: the row operators as expressions."""

from typing import Any

import polars as pl

import rlm_frames as rlm
from rlm_frames.base.errors import UsageError
lazy from rlm_frames.operations.rows.extraction import extracting


@pl.api.register_expr_namespace("rlm")
class Operators:
    """Each takes the arguments of the function of its name. Use `pl.struct(...)` for several columns."""

    def __init__(self, expression: pl.Expr) -> None:
        self._expression = expression

    def classify(self, labels: Any = None, **options: Any) -> pl.Expr:
        """As `rlm.classify`, in an expression.

        Examples
        --------
        >>> texts = pl.DataFrame({"text": ["Charged twice"]})
        >>> texts.select(pl.col("text").rlm.classify(["billing", "bug"])).dtypes
        [String]
        """
        return self._mapped(
            "classify", labels, pl.List(pl.String) if options.get("multi") else pl.String(), options
        )

    def matches(self, condition: str, **options: Any) -> pl.Expr:
        """As `rlm.matches`, in an expression.

        Examples
        --------
        >>> texts = pl.DataFrame({"text": ["Charged twice"]})
        >>> texts.select(pl.col("text").rlm.matches("is about money")).dtypes
        [Boolean]
        """
        return self._mapped("matches", condition, pl.Boolean(), options)

    def score(self, rubric: str, **options: Any) -> pl.Expr:
        """As `rlm.score`, in an expression.

        Examples
        --------
        >>> texts = pl.DataFrame({"text": ["Charged twice"]})
        >>> texts.select(pl.col("text").rlm.score("How angry is the writer?")).dtypes
        [Float64]
        """
        return self._mapped("score", rubric, pl.Float64(), options)

    def extract(self, schema: Any, **options: Any) -> pl.Expr:
        """As `rlm.extract`, in an expression.

        Examples
        --------
        >>> texts = pl.DataFrame({"text": ["Charged twice"]})
        >>> texts.select(pl.col("text").rlm.extract({"order": int})).dtypes
        [Struct({'order': Int64})]
        """
        return self._mapped("extract", schema, extracting(schema).dtype, options)

    def _mapped(self, name: str, argument: Any, dtype: pl.DataType, options: dict[str, Any]) -> pl.Expr:
        if options.get("details"):
            raise UsageError(f"An expression is one column. For details, call rlm.{name} on the Series.")
        # Under group_by polars calls it once for each group, and all must share one budget.
        options = options | {"_budgets": {}}
        # As elementwise, polars may run it before a filter, and pay for rows that are then dropped.
        return self._expression.map_batches(
            lambda values: getattr(rlm, name)(values, argument, **options), dtype, is_elementwise=False
        )
