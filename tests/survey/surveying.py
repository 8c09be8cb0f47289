"""Run the survey alone, to assert on its facts."""

import rlm_frames as rlm
from rlm_frames.evidence.ledger import Ledger
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import survey


def facts(data, question="What stands out?"):
    return survey(Study(rlm.read(data), question, Ledger()), "auto").facts


def first(kind, found):
    """Return the highest-ranked fact of exactly that class."""
    return next(fact for fact in found if type(fact) is kind)
