"""Sonnet's loop, its tools and the write-up."""
