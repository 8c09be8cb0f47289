"""The record of a run, its saved schema and the migrations from older versions."""
