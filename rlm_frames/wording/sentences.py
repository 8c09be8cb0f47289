"""The sentence for a fact. Each kind of fact registers the function that writes its own."""

from functools import singledispatch

from rlm_frames.base.discovery import import_modules
from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.evidence.ledger import Statement


@singledispatch
def wording(fact: Fact) -> Statement:
    raise NotImplementedError(f"No sentence is registered for {type(fact).__name__}.")


def sentence_of(fact: Fact) -> Statement:
    import_modules("rlm_frames.wording")
    return wording(fact)
