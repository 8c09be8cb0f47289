"""Run a query until it lacks no answer, and pay between the runs for what it lacked."""

import math
from collections import Counter

import duckdb
import polars as pl

from rlm_frames.base.cancellation import raise_if_cancelled
from rlm_frames.base.progress import progress
from rlm_frames.base.waiting import awaited
from rlm_frames.engine.fetching import to_polars
from rlm_frames.interfaces.sql.gathering import Gathering, Site
from rlm_frames.interfaces.sql.repeating import Repeater
from rlm_frames.interfaces.sql.rewriting.rules import Rewritten, rewritten
from rlm_frames.interfaces.sql.rewriting.scope import Binder

_MOST_PAYMENTS_FOR_A_CALL = 2


class Passes:
    """The result always comes from a run in which every call got its true answer."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, query: str, bind: Binder, gathering: Gathering
    ) -> None:
        self._connection, self._bind, self._gathering = connection, bind, gathering
        self._repeater = Repeater(connection, query)
        self._query = self._as_written = Rewritten(query)
        self._payments = Counter[Site]()
        gathering.spares_transaction = self._repeater.is_users_transaction and self._repeater.can_repeat

    def result(self) -> pl.DataFrame:
        with self._repeater.snapshot():
            # DuckDB runs a query that moves a sequence as soon as it is bound, which a rewrite does often.
            if not self._repeater.has_side_effects:
                self._query = rewritten(self._as_written.text, self._bind, self._repeater.seed)
            if not self._repeater.can_repeat:
                self._pay_at_once()
            while True:
                frame = self._run()
                if self._widen_waves() or self._pay():
                    continue
                if frame is not None:
                    return frame
                self._drop_rewrite()

    def _run(self, *, may_fail: bool = True) -> pl.DataFrame | None:
        """Return None after an error that a missing answer or the rewrite may have caused."""
        self._gathering.begin_pass()
        progress().begin("Running the query")
        try:
            with self._repeater.same_rows():
                frame = awaited(self._fetch, math.inf, look=_look, stop=self._connection.interrupt)
        except duckdb.Error as error:
            if self._gathering.error:
                raise self._gathering.error from None
            may_pass = may_fail and (self._gathering.wanted or self._query.tree)
            if (
                may_pass
                and self._repeater.can_repeat
                and _is_about_values(error)
                and self._repeater.recover()
            ):
                return None
            raise
        if self._gathering.error:
            raise self._gathering.error
        return frame

    def _fetch(self) -> pl.DataFrame:
        return self._query.named(to_polars(self._bind(self._query.sql())))

    def _widen_waves(self) -> bool:
        tallies = self._gathering.tallies
        widened = [
            self._query.waves[number].widen(tally.seen, tally.kept)
            for number, tally in tallies.items()
            if tally.is_certain
        ]
        if any(widened):
            self._payments.clear()
        return any(widened)

    def _pay(self) -> bool:
        """Pay for the first call that lacked answers. Later ones may have been misled by its NULLs."""
        if not (wanted := self._gathering.wanted):
            return False
        site = next(iter(wanted))
        self._gathering.recall()
        if wanted[site].needs_model:
            self._gathering.require_room("This query", wanted.values())
        if self._payments[site] and not self._repeater.uses_one_thread:
            self._repeater.uses_one_thread = True
        elif self._payments[site] >= _MOST_PAYMENTS_FOR_A_CALL or self._ignores_seed(site):
            self._pay_at_once()
        else:
            self._payments[site] += 1
            self._gathering.pay(wanted[site])
        return True

    def _ignores_seed(self, site: Site) -> bool:
        """Tell, before the first payment, whether a random query asks for other rows when it runs again."""
        if self._payments or not self._repeater.is_random:
            return False
        before = self._gathering.wanted[site]
        if not before.needs_model:
            return False
        self._run()
        return self._gathering.wanted.get(site) != before

    def _pay_at_once(self) -> None:
        """Make the next run the last, for a query that does not read the same rows twice."""
        self._gathering.pays_at_once = True
        for wave in self._query.waves:
            wave.take_all()

    def _drop_rewrite(self) -> None:
        """Go on with the query as written, since the rewrite may work a value out before its filter."""
        self._query = self._as_written
        self._payments.clear()
        # If this fails too, the fault is the query's own, and no more is spent on it.
        self._run(may_fail=False)


def _look() -> None:
    raise_if_cancelled()
    progress().refresh()


def _is_about_values(error: duckdb.Error) -> bool:
    return isinstance(error, duckdb.DataError | duckdb.InvalidInputException)
