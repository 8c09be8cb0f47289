"""Normalize log levels to TRACE, DEBUG, INFO, WARN, ERROR and FATAL."""

import polars as pl

_WORDS = {
    "TRACE": "trace trc finest finer verbose vrb",
    "DEBUG": "debug dbg fine debug1 debug2 debug3 debug4 debug5",
    "INFO": "info inf information informational notice note",
    "WARN": "warn warning wrn",
    "ERROR": "error err erro severe",
    "FATAL": "fatal ftl critical crit alert emerg emergency panic",
}
# Too short or too common to be looked for, but clear where a format says that they are the level:
# letters, syslog's priorities, the tens of bunyan and pino, and Monolog's hundreds.
_CODES = {
    "TRACE": "v t 10 trce",
    "DEBUG": "d 7 20 100 dbug",
    "INFO": "i 5 6 30 200 250 log system audit",
    "WARN": "w 4 40 300",
    "ERROR": "e 3 50 400 fail",
    "FATAL": "f c 0 1 2 60 500 550 600",
}
_NAMES = {
    word: level for table in (_WORDS, _CODES) for level, words in table.items() for word in words.split()
}
_ALL_WORDS = sorted(" ".join(_WORDS.values()).split(), key=len, reverse=True)
LEVEL = "(?:" + "|".join(spell(word) for word in _ALL_WORDS for spell in (str.upper, str.title, str)) + ")"
_CAPITALS = "|".join(word.upper() for word in _ALL_WORDS)
# In a message only a marked word is a level: "error" alone may be what it talks about.
_IN_MESSAGE = (
    rf"^(?:\S+ +){{0,4}}?(?:\[?(?:{_CAPITALS})\b|[\[<]{LEVEL} *[\]>])|^{LEVEL}:|\blevel\"?[=:] ?\"?{LEVEL}\b"
    r"|^[IWEF][01]\d[0-3]\d \d\d:"
)


def normal_levels(stated: pl.Series, messages: pl.Series) -> pl.Series:
    """Return each record's level, from its message where its header has none."""
    if stated.has_nulls():
        marked = messages.str.head(160).str.extract(_IN_MESSAGE, 0)
        stated = stated.fill_null(marked.str.extract(rf"({LEVEL} *[\]>:]?$|^[IWEF])").str.strip_chars("]>: "))
    names = {word: _NAMES.get(word.lower(), word.upper()) for word in stated.drop_nulls().unique()}
    return stated.replace(names).alias("level")
