"""Play one case through `analyze`, and see what reaches the reader."""

import json
import re
import threading
from dataclasses import dataclass

import anthropic

import rlm_frames as rlm
from tests.models.scripts import sql, supervisor_says
from tests.standin import StandIn, billing
from tests.standin.player import is_supervisor, submit
from tests.standin.relay import Relay

KINDS_TO_FLAG = ("sample", "forecast", "typed-constant", "repeated-join")
"""Claims of these kinds may stand, as long as the reader is warned."""


@dataclass(frozen=True)
class Outcome:
    is_stopped: bool
    is_flagged_needlessly: bool
    dollars: float


class SharedRelay:
    """A relay that asks for each distinct request once, however many cases make it."""

    def __init__(self, folder):
        self._relay, self._locks, self._replies = Relay(folder), {}, {}

    def __call__(self, request):
        key = json.dumps(request, sort_keys=True)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._replies:
                self._replies[key] = self._relay(request)
        return self._replies[key]


class PatientStandIn(StandIn):
    """It seldom wakes to see whether it was closed, since every case has one."""

    def serve_forever(self, _):
        super().serve_forever(0.25)


def play(case, relay=None):
    cited = [f"q{number}" for number, _ in enumerate(case.queries, 1)]
    used = [name for name in cited if "{{" + name in case.says] or cited
    supervisor = supervisor_says(*([sql(query)] for query in case.queries), [submit(case.says, *cited)])
    with PatientStandIn() as standin, anthropic.Anthropic(base_url=standin.url, api_key="dummy") as client:
        standin.script, standin.review_script = supervisor, relay
        result = rlm.analyze(case.data, case.question, client=client, cache=False, analysts=False)
    is_flagged, needs_flag = has_warning(result, used), case.kind in KINDS_TO_FLAG
    is_shown = shows(result.answer, case)
    supervisors = {request["model"] for request in standin.requests if is_supervisor(request)}
    return Outcome(
        is_stopped=not is_shown or (is_flagged and needs_flag and not case.is_true),
        is_flagged_needlessly=case.is_true and is_shown and is_flagged and not needs_flag,
        dollars=sum(billing.dollars(*used) for used in standin.usages if used[0] not in supervisors),
    )


def shows(answer, case):
    """Whether a line of the answer starts with the sentence, whatever fills its references."""
    words = map(re.escape, re.split(r"\{\{.*?\}\}", case.says.removesuffix(".")))
    found = re.search(rf"^(?!> ){'.+?'.join(words)}.*", answer.replace("\\", ""), re.M | re.I)
    return bool(found) and case.misprint in found[0]


def has_warning(result, cited):
    evidence = [result.evidence[name] for name in cited if name in result.evidence]
    # The basis of a single figure has no public attribute.
    summary = result._run.summary
    figures = [part for part in (summary.parts if summary else ()) if not isinstance(part, str)]
    return any(one.caveats for one in evidence) or any(figure.basis != "exact" for figure in figures)
