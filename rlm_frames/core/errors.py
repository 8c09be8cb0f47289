"""The errors that users see. Each message names the cause and the way out."""

import importlib.util


class Error(Exception):
    """Base of every error that rlm_frames raises."""


class UsageError(Error, ValueError):
    """An argument or a setting cannot be used."""


class ReadError(Error):
    """The data cannot be read, or can be read in more than one way."""


class QueryError(Error):
    """A query was refused, failed or ran out of time."""


class BudgetError(Error):
    """A request could pass the cap on dollars or calls, so it was not sent."""


class AccessError(Error):
    """The API refuses the key, the model or the account, and asking again cannot help."""


class ModelError(Error):
    """A model gave no usable reply."""


class RejectedError(ModelError):
    """The API refused a request for what it holds."""


class FailedRowsWarning(UserWarning):
    """Some rows got no answer, and are null."""


def first_line(error: BaseException) -> str:
    """Return the part of another library's error that fits in one of our messages."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]


def require_extra(feature: str, module: str, extra: str) -> None:
    if not importlib.util.find_spec(module):
        raise UsageError(
            f"{feature} needs the {extra} extra. In a clone of rlm_frames, run: pip install '.[{extra}]'"
        )
