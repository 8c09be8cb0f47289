"""The version of this package."""

from importlib import metadata


def installed_version() -> str:
    """Return the version, or an empty string for a checkout that is not installed."""
    return next((found.version for found in metadata.distributions(name="rlm-frames")), "")
