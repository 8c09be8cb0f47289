"""Errors, settings, progress and formatting, which every other part uses."""
