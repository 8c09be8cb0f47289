"""The words of a question, which decide which columns come first."""

import re
from collections.abc import Iterable

from rlm_frames.survey.roles import words_of

_STEM_LENGTH = 5
ASKS_FOR_ANYTHING = re.compile(
    r"(?i)\b(?:st(?:an|oo)d(?:s|ing)? out|going on|happen(?:ed|ing)|wrong|unusual|unexpected|odd|strange"
    r"|anomal\w+|surpris\w+|interesting|notable|noteworthy|insights?|findings|highlights|patterns|trends"
    r"|overview|summar\w+|describe|explore|analy[sz]e|tell me about|should (?:I|we) know|anything)\b"
)
_ASKS_FOR_MEANING = re.compile(
    r"(?i)\b(?:why|how come|caus\w+|reasons?|explain\w*|behind|driv(?:es|ing)|led to|investigat\w+|diagnos\w+"
    r"|look (?:into|at|through|over)|dig into|^review|themes?|topics?|emerg\w+|worr\w+|concern\w+|act on"
    r"|attention|(?:what|how) (?:should|can|could) (?:I|we)|any (?:new|signs?)|(?:kinds?|sorts?) of"
    r"|what(?:['’]s| is| has| have)? (?:new|chang\w+|different|failed|broke)|what (?:are|were) .{0,40} about"
    r"|saying|(?:say|talk|ask|complain|writ)\w* about|(?:unhappy|happy|feel) (?:about|with)"
    r"|(?:main|top|biggest|recurring|common|new) (?:issues|problems|complaints))\b"
)
_ASKS_FOR_A_FIGURE = re.compile(
    r"(?i)\W*(?:(?:and|also|please|then) )*(?:how (?:many|much|long|often)|count|calculate|compute|when"
    r"|which \w+ (?:has|had)|what (?:share|fraction|percent\w*|proportion)|what(?:['’]s| is| was| are| were)"
    r" the (?:mean|average|median|total|sum|number|count|share|max\w*|min\w*|correlation))\b"
)
_CLAUSE_END = re.compile(r"[.?!;\n]|,? and (?=why|what|how|is|are|explain)")


class Question:
    """A question, matched against column names by the stems of its words."""

    def __init__(self, text: str) -> None:
        self._stems = set(map(_stem, words_of(text)))
        self._clauses = _CLAUSE_END.split(text)

    @property
    def is_open(self) -> bool:
        """Whether some part of it asks what the data holds or means, and not for a figure. English only."""
        return any(
            (ASKS_FOR_ANYTHING.search(clause) or _ASKS_FOR_MEANING.search(clause))
            and not _ASKS_FOR_A_FIGURE.match(clause)
            for clause in self._clauses
        )

    def mentions(self, columns: Iterable[str]) -> bool:
        """Return whether it has a word from the name of any of these columns."""
        words = (word for name in columns for word in words_of(name) if len(word) > 2 or word == name.lower())
        return any(_stem(word) in self._stems for word in words)


def _stem(word: str) -> str:
    return word[:_STEM_LENGTH].removesuffix("s")
