"""Replay the steps of a run: on new data, or as a script for plain DuckDB."""
