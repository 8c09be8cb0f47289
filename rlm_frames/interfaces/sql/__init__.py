"""The `rlm_` functions in a DuckDB connection, and `rlm.sql`."""
