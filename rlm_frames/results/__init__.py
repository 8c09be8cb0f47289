"""The plain record of a run."""
