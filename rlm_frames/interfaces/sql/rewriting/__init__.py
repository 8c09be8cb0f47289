"""Rewrite a query so that DuckDB calls a model on as few rows as it can, with the same result."""
