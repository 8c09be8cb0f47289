"""Check a set-up for under three cents. Each line says what is wrong, and what to do about it."""

import secrets
import warnings
from collections.abc import Iterator
from typing import Any

import polars as pl

from rlm_frames.base.errors import Error
from rlm_frames.base.formatting import dollars
from rlm_frames.base.settings import Settings, current_settings
from rlm_frames.claude.cache import Cache, cache_folder, key_of
from rlm_frames.claude.credentials import find_client
from rlm_frames.claude.prices import Tokens, price
from rlm_frames.interfaces.checkup.verdict import Verdict
from rlm_frames.interfaces.reading import read
lazy from rlm_frames.interfaces.checkup.trials import Trials

_PART = 10_000


def doctor(*, client: Any = None, supervisor: str | None = None, analyst: str | None = None) -> pl.DataFrame:
    """Check the credentials, both models, each shape of request, the prices, the cache and the worker.

    It costs under three cents, and waits for no batch. The arguments are those of `analyze`.

    Returns
    -------
    polars.DataFrame
        ``check, status, message``. The status is ``ok``, ``warning``, ``failed`` or ``skipped``.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.doctor().filter(status="failed").height
    0
    """
    settings = current_settings().overridden(client=client, supervisor=supervisor, analyst=analyst)
    return pl.DataFrame(list(verdicts(settings)), schema=Verdict._fields, orient="row")


def verdicts(settings: Settings) -> Iterator[Verdict]:
    yield from _of_the_api(settings)
    for model in dict.fromkeys([settings.supervisor, settings.analyst]):
        yield _price(model, settings)
    yield _cache(settings)
    yield _worker()


def _of_the_api(settings: Settings) -> Iterator[Verdict]:
    if settings.offline:
        yield Verdict("credentials", "skipped", "Offline was asked for, so no request is sent.")
        return
    try:
        client = find_client(settings)
    except Error as error:
        yield Verdict("credentials", "failed", str(error))
        return
    if client is None:
        said = "There are none, so an analysis is only a survey. Set ANTHROPIC_API_KEY, or pass client=."
        yield Verdict("credentials", "failed", said)
        return
    yield from Trials(client, settings).run()


def _price(model: str, settings: Settings) -> Verdict:
    # Priced in parts, since a long prompt can cost more for each token.
    prices = [price(model, tokens, settings.client) for tokens in (Tokens(_PART), Tokens(0, _PART))]
    if None in prices:
        said = (
            f"The price of {model} is not known, so budget= cannot hold and only max_calls= does. Upgrade"
            " genai-prices, or set max_calls=."
        )
        return Verdict("price", "warning", said)
    given, written = (dollars((one or 0.0) * 1e6 / _PART) for one in prices)
    return Verdict("price", "ok", f"{model} costs {given} for a million tokens in, and {written} out.")


def _cache(settings: Settings) -> Verdict:
    if not settings.cache:
        return Verdict("cache", "warning", "It is off, so a rerun pays again. cache=True turns it on.")
    key, value = key_of("doctor"), secrets.token_hex()
    with warnings.catch_warnings(record=True, action="always") as warned:
        (cache := Cache(settings)).put({key: value})
        is_kept = cache.get([key]).get(key) == value
    if is_kept:
        return Verdict("cache", "ok", f"Answers are kept in {cache_folder()}.")
    said = str(warned[0].message) if warned else "It keeps nothing. Raise cache_megabytes=."
    return Verdict("cache", "failed", said)


def _worker() -> Verdict:
    """A join is a query that runs in a process of its own."""
    try:
        read(pl.DataFrame({"n": [1, 2]})).sql("SELECT count(*) FROM data AS a, data AS b")
    except (Error, OSError) as error:
        way_out = "Check that the temporary folder can be written, and that this Python can start itself."
        return Verdict("worker", "failed", f"{error} {way_out}")
    return Verdict("worker", "ok", "A query ran in a process of its own.")
