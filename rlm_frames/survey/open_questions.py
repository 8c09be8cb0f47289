"""Tell a question about what the data holds or means from one that asks for a figure. English only."""

import re
from collections.abc import Sequence

from rlm_frames.survey.question import Question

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
    r"|issues|problems?|pain points?|workarounds?|(?:is|are) new"
    r"|new (?:kind|sort|type|complaint|issue|fault|error)s?|spreading"
    r"|(?:main|top|biggest|recurring|common) complaints|complaints (?:is|are) (?:growing|rising))\b"
)
_ASKS_FOR_A_FIGURE = re.compile(
    r"(?i)\W*(?:(?:and|also|please|then) )*(?:how (?:many|much|long|often)|count|calculate|compute|when"
    r"|which \w+ (?:has|had)|what (?:share|fraction|percent\w*|proportion)|what(?:['’]s| is| was| are| were)"
    r" the (?:mean|average|median|total|sum|number|count|share|max\w*|min\w*|correlation))\b"
)
_CLAUSE_END = re.compile(r"[.?!;\n]|,? and (?=why|what|how|is|are|explain)")
_INVITES = re.compile(r"(?i)\W*(?:what|how|tell|read|help|go through|do you see|(?:is|are) there some)")
_QUANTITY = re.compile(
    r"(?i)\d|\b(?:mean|average|median|total|sum|number|count|rate|ratio|share|percent\w*|most|least|max\w*|min"
    r"|minimum|\w{3,}est|top|per|by|each|first|last|values?|columns?|rows?|size|range|distribution|time|date)\b"
)


def is_open(question: Question, measures: Sequence[str], groups: Sequence[str]) -> bool:
    """Tell whether any clause is open. SQL can compute from the columns `measures`, and group by `groups`."""
    return any(_is_open_clause(clause, measures, groups) for clause in _CLAUSE_END.split(question.text))


def _is_open_clause(clause: str, measures: Sequence[str], groups: Sequence[str]) -> bool:
    if _ASKS_FOR_A_FIGURE.match(clause):
        return False
    if _ASKS_FOR_MEANING.search(clause):
        return True
    if ASKS_FOR_ANYTHING.search(clause):
        return not Question(clause).mentions(measures)
    # There are endless ways to ask openly, but they name no quantity and no column to compute it from.
    return (
        bool(_INVITES.match(clause))
        and not _QUANTITY.search(clause)
        and not Question(clause).mentions([*measures, *groups])
    )
