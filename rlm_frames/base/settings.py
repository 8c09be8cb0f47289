"""Defaults for the process, and the overrides of one call."""

import dataclasses
import math
import os
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from rlm_frames.base.errors import UsageError

CALL_SETTINGS = (
    "budget",
    "max_calls",
    "client",
    "supervisor",
    "analyst",
    "analysts",
    "offline",
    "cache",
    "cluster",
)
"""The settings that one call of `analyze` can override."""


@dataclass(frozen=True)
class Settings:
    """Everything that `configure` can set."""

    budget: float = 1.0
    max_calls: int | None = None
    client: Any = None
    supervisor: str = "claude-sonnet-5-6"
    analyst: str = "claude-haiku-5-5"
    analysts: bool | Literal["auto"] = "auto"
    offline: bool = False
    concurrency: int = 32
    retries: int | None = None
    request_timeout: float = 600.0
    silence_timeout: float | None = None
    query_timeout: float = 60.0
    memory_limit: str | None = None
    cluster: Any = None
    storage: str | os.PathLike[str] | None = None
    progress: bool = True
    cache: bool = True
    cache_megabytes: float = 500.0

    def __post_init__(self) -> None:
        for name in ("budget", "request_timeout", "silence_timeout", "query_timeout", "cache_megabytes"):
            if (value := getattr(self, name)) is None and name == "silence_timeout":
                continue
            if not isinstance(value, Real) or not 0 < float(value) < math.inf:
                raise UsageError(f"{name} must be a number above zero, not {value!r}.")
        if not isinstance(self.analysts, bool) and self.analysts != "auto":
            raise UsageError(f"analysts takes 'auto', True or False, not {self.analysts!r}.")
        require_count("max_calls", 1 if self.max_calls is None else self.max_calls)
        require_count("concurrency", self.concurrency)
        require_count("retries", 0 if self.retries is None else self.retries, 0)

    @property
    def silence(self) -> float:
        """The seconds for which a server may send nothing."""
        return self.silence_timeout or max(self.request_timeout / 5, 120.0)

    def overridden(self, **overrides: Any) -> Settings:
        """Return these settings with each override that is not None."""
        return dataclasses.replace(self, **{k: v for k, v in overrides.items() if v is not None})


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}.")


_current = Settings()


def current_settings() -> Settings:
    return _current


def configure(**settings: Any) -> Settings:
    """Set defaults for this process, and return all of them. `None` restores a default.

    Parameters
    ----------
    budget, max_calls, client, supervisor, analyst, analysts, offline
        As for `analyze`.
    concurrency : int
        The most requests in flight at once. Fewer are sent while the API pushes back.
    retries : int
        Further attempts after a rate limit, an overload or a lost connection. By default there are three
        after a fault, and an overload or a rate limit is ridden out for over a minute.
    request_timeout, query_timeout : float
        Seconds allowed for one whole request, and for one query by a model or `Dataset.sql`.
    silence_timeout : float
        Seconds for which a server may send nothing. By default a fifth of `request_timeout`, at least 120.
    memory_limit : str
        DuckDB's memory for each dataset read from now on, such as ``"2GB"``. The rest spills to disk.
    cluster, storage
        As for `read`.
    progress : bool
        Show progress in a notebook or a terminal.
    cache : bool
        Keep replies on disk, so that a rerun costs nothing.
    cache_megabytes : float
        The size past which the oldest answers are dropped.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.configure(budget=0.25).budget
    0.25
    >>> rlm.configure(budget=None).budget
    1.0
    """
    global _current
    defaults = {field.name: field.default for field in dataclasses.fields(Settings)}
    if unknown := sorted(settings.keys() - defaults.keys()):
        raise UsageError(f"There is no setting {unknown[0]!r}. The settings are {', '.join(defaults)}.")
    changes: dict[str, Any] = {
        name: defaults[name] if value is None else value for name, value in settings.items()
    }
    _current = dataclasses.replace(_current, **changes)
    return _current
