"""Sentences for facts about a log."""

from rlm_frames.base.formatting import listed
from rlm_frames.evidence.facts.logs import (
    CommonMessages,
    CommonProblems,
    Episodes,
    RareLine,
    RareTemplates,
    TemplateChange,
    TopTraffic,
)
from rlm_frames.evidence.ledger import Statement
from rlm_frames.wording.sentences import sentence_of, wording
from rlm_frames.wording.templates import fill, for_rows, joined, quoted

_COMMONEST = " The commonest, with {events} ({share:percent}), is {template:name}."
_CHANGES = {
    "new": "A new kind of message starts at {start} and has come {events} times since: {template:name}.",
    "vanished": "A kind of message that had come {events} times stops at {end}: {template:name}.",
    "burst": "One kind of message comes only in a burst, {events} times {start:span}: {template:name}.",
}


@wording.register
def _common_problems(fact: CommonProblems) -> Statement:
    if fact.kinds > 1:
        return fill(fact, "The {all_events} {severity}s are of {kinds} kinds." + _COMMONEST)
    if fact.events > 1:
        return fill(fact, "All {events} {severity}s are of one kind: {template:name}.")
    return fill(fact, "The only {severity} is {example:name}.")


@wording.register
def _common_messages(fact: CommonMessages) -> Statement:
    if fact.kinds > 1:
        return fill(fact, "There are {kinds} kinds of message." + _COMMONEST)
    return fill(fact, "All messages are of one kind: {template:name}.")


@wording.register
def _top_traffic(fact: TopTraffic) -> Statement:
    return fill(
        fact,
        "The {column} with the most {measure} is {value:name}, with {total:unit} ({share:percent});"
        " next is {value[1]:name} ({share[1]:percent}).",
    )


@wording.register
def _episodes(fact: Episodes) -> Statement:
    first, *later = (f"{{events[{i}]}} times {{start[{i}]:span}}" for i in fact.largest)
    words = f"Messages like {{message:name}}{{origin}} came {first}."
    words += f" They came back {'; and '.join(later)}." if later else ""
    return joined(fill(fact, words, origin=_origin(fact)), *map(sentence_of, fact.rare_lines))


def _origin(fact: Episodes) -> str:
    """Name the part of the program that wrote the message, and the exception unless the message does."""
    parts = [f"from {fact.logger}"] if fact.logger else []
    if fact.exception and fact.exception not in fact.message:
        thrown = ": ".join(filter(None, [fact.exception, fact.exception_message]))
        parts.append(f"with {quoted(thrown, 120)}")
    return f" ({', '.join(parts)})" if parts else ""


@wording.register
def _rare_line(fact: RareLine) -> Statement:
    when = "Just before they began" if fact.is_before else "Just after they first stopped"
    return fill(fact, when + ", at {timestamp}, comes the rare line {text}.", text=quoted(fact.message, 110))


@wording.register
def _template_change(fact: TemplateChange) -> Statement:
    return fill(fact, _CHANGES[fact.change])


@wording.register
def _rare_templates(fact: RareTemplates) -> Statement:
    words = (
        "One kind of message is rare:" if fact.kinds == 1 else "{kinds} kinds of message are rare, such as"
    )
    return fill(fact, f"{words} {listed(for_rows(fact, '{message[i]:name}', 2))}.")
