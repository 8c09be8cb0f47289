"""A small real model behind a server that we did not write, for an opt-in test."""
