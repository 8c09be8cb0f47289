"""The check that code makes on a model's sentences."""
