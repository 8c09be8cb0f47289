"""The DuckDB store, the guard on SQL, the worker process and the masking of secrets."""
