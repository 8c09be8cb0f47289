"""The errors that users see. Each message names the cause and the way out."""

import importlib.util


class Error(Exception):
    """Base of every error that rlm_frames raises.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> issubclass(rlm.ReadError, rlm.Error)
    True
    """


class UsageError(Error, ValueError):
    """An argument or a setting cannot be used.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.configure(budget=0)
    Traceback (most recent call last):
    rlm_frames.base.errors.UsageError: budget must be a number above zero, not 0.
    """


class ReadError(Error):
    """The data cannot be read, or can be read in more than one way.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.read("absent.csv")
    Traceback (most recent call last):
    rlm_frames.base.errors.ReadError: There is no file 'absent.csv'. Check the path.
    """


class QueryError(Error):
    """A query was refused, failed or ran out of time.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.read("sample_data/metrics.csv").sql("DROP VIEW data")
    Traceback (most recent call last):
    rlm_frames.base.errors.QueryError: Only one SELECT statement that reads is allowed.
    """


class BudgetError(Error):
    """A request could pass the cap on dollars or calls, so it was not sent.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.matches(["Charged twice"], "is about money", budget=1e-9)
    Traceback (most recent call last):
    rlm_frames.base.errors.BudgetError: Labelling 1 distinct value would take 1 request ...
    """


class AccessError(Error):
    """The API refuses the key, the model or the account, and asking again cannot help.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.matches(["Charged twice"], "is about money", analyst="claude-none")
    Traceback (most recent call last):
    rlm_frames.base.errors.AccessError: ... claude-none...
    """


class ModelError(Error):
    """A model gave no usable reply, or the API refused the request. The message has the API's own words.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> issubclass(rlm.ModelError, rlm.Error)
    True
    """


class RejectedError(ModelError):
    """The API refused a request for what it holds."""


class TooLongError(RejectedError):
    """A prompt does not fit the model's context."""


class FailedRowsWarning(UserWarning):
    """Some rows got no answer, and are null.

    Examples
    --------
    >>> import warnings, rlm_frames as rlm
    >>> with warnings.catch_warnings(action="error", category=rlm.FailedRowsWarning):
    ...     rlm.matches(["Charged twice"], "is about money").null_count()
    0
    """


def first_line(error: BaseException) -> str:
    """Return the part of another library's error that fits in one of our messages."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]


def require_extra(feature: str, module: str, extra: str) -> None:
    if not importlib.util.find_spec(module):
        raise UsageError(
            f"{feature} needs the {extra} extra. In a clone of rlm_frames, run: pip install '.[{extra}]'"
        )
