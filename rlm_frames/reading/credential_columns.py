"""Find the columns whose values are credentials as a whole."""

import re
from collections.abc import Mapping

from rlm_frames.engine.database import Database
from rlm_frames.engine.secret_forms import is_card_number
from rlm_frames.engine.secret_names import certainty_of, is_id_name, is_secret_under
from rlm_frames.engine.sql import quote

_SAMPLE = 200
_NUMBER = re.compile(r"U?(?:SMALLINT|INTEGER|BIGINT|HUGEINT)|DOUBLE|DECIMAL\(.*\)")
_WIDE_NUMBER = re.compile(r"U?(?:BIG|HUGE)INT|DOUBLE|DECIMAL\(.*\)")
# One random id in ten has a card's check digit.
_LEAST_CARD_SHARE, _LEAST_SECRET_SHARE = 0.7, 0.25


def credential_columns(database: Database, table: str, types: Mapping[str, str]) -> set[str]:
    """Judge by the name and the values, since a `token` may be a word and a `secret` may be yes or no."""

    def sample(name: str) -> list[str]:
        is_number = _NUMBER.fullmatch(types[name])
        value = f"TRY_CAST({quote(name)} AS BIGINT)" if is_number else quote(name)
        # Smaller numbers are flags and counts.
        kept = "v >= 100" if is_number else "v IS NOT NULL"
        query = f"SELECT DISTINCT v::VARCHAR AS t FROM (SELECT {value} AS v FROM {quote(table)}) WHERE {kept}"
        return database.query(f"FROM ({query}) ORDER BY md5(t) LIMIT {_SAMPLE}").to_series().to_list()

    found = set()
    for name, kind in types.items():
        if (certainty := certainty_of(name)) and (kind in ("VARCHAR", "BLOB") or _NUMBER.fullmatch(kind)):
            secret = [is_secret_under(name, value) for value in sample(name)]
            if sum(secret) > (0 if certainty == "sure" else _LEAST_SECRET_SHARE * len(secret)):
                found.add(name)
    # A reader types a column of card numbers as numbers, where no mask can stand.
    if wide := [
        name for name, kind in types.items() if _WIDE_NUMBER.fullmatch(kind) and not is_id_name(name)
    ]:
        cells = ", ".join(f"max({quote(name)}) AS {quote(name)}" for name in wide)
        largest = database.fetch(f"SELECT {cells} FROM {quote(table)}").row(0, named=True)
        for name in (name for name in wide if 1e13 <= (largest[name] or 0) < 1e19):
            cards = list(map(is_card_number, sample(name)))
            if sum(cards) > _LEAST_CARD_SHARE * len(cards):
                found.add(name)
    return found
