"""Delimited text and other grids of cells, read as typed tables."""
