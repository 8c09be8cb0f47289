"""The result in words, as Markdown or for a terminal."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlm_frames.base.formatting import percent
from rlm_frames.engine.masking import masked_output
from rlm_frames.evidence.ledger import Figure, Statement

if TYPE_CHECKING:
    from rlm_frames.results.run import Run

SECTION_TITLES = {
    "patterns": "Patterns across partitions",
    "trends": "Trends",
    "risks": "Risks",
    "recommendations": "Recommendations",
}
# Escapes and marks of direction in the data could rewrite what a terminal or a page shows.
_CONTROLS = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKUP = re.compile(
    r"[\\`*\[\]<>&$~|#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )|(?<=^\d\d)[.)](?= )"
)
_ADDRESS = re.compile(r"(?i)(?:[a-z][a-z0-9+.-]{0,30}://|www\.|mailto:|[\w.+-]{1,64}@(?=[\w-]+\.))[^\s“”`]*")


def without_controls(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


def one_line(text: str) -> str:
    return without_controls(" ".join(masked_output(text).split()))


def _escaped(text: str) -> str:
    """Keep text from becoming markup. Viewers link a bare address unless it is set as code."""
    text, pieces, position = one_line(text), [], 0
    for match in _ADDRESS.finditer(text):
        pieces += [_MARKUP.sub(r"\\\g<0>", text[position : match.start()]), f"`{match[0]}`"]
        position = match.end()
    return "".join([*pieces, _MARKUP.sub(r"\\\g<0>", text[position:])])


@dataclass(frozen=True)
class Style:
    """How text is escaped, and how a heading, a warning and a caveat are set off."""

    escaped: Callable[[str], str]
    title: str
    heading: str
    warning: str
    caveat: str
    cites: bool = True


MARKDOWN = Style(_escaped, "# {}", "## {}", "> **{}**", "> {}")
PLAIN = Style(one_line, "{}", "{}:", "{}", "Note: {}")


def key_title(run: Run) -> str:
    return "Old and new" if run.level == "rerun" else "Key findings"


def survey_title(run: Run) -> str:
    if run.level == "rerun":
        return "What the survey found in the new data"
    if any(finding.kind == "theme" for finding in run.survey_findings):
        return "Also found by the analysts and the survey" if run.summary else "What was found"
    return "Also found by the survey" if run.summary or run.key_findings else "What the survey found"


def account(run: Run) -> list[str]:
    """Say how the run went, and that there are findings which are not shown."""
    asides = sum(finding.is_aside for finding in run.survey_findings)
    said = f"Further findings of the survey, which are only in .findings: {asides:,}."
    return [*run.coverage, said] if asides else list(run.coverage)


def _said(statement: Statement, style: Style) -> str:
    bases = sorted({part.basis for part in statement.parts if isinstance(part, Figure)} - {"exact"})
    asides = [", ".join(statement.evidence) * style.cites, *(f"{basis} figures" for basis in bases)]
    if statement.confidence is not None:
        asides.append(f"the model's confidence: {percent(statement.confidence)}")
    aside = "; ".join(filter(None, asides))
    return style.escaped(statement.text) + (f" ({aside})" if aside else "")


def _section(title: str, items: Iterable[str], style: Style) -> list[str]:
    lines = "\n".join(f"- {item}" for item in items)
    return [style.heading.format(title), lines] if lines else []


def narrative(run: Run, style: Style) -> str:
    blocks = [style.warning.format(style.escaped(warning)) for warning in run.warnings]
    blocks.append(_said(run.summary or run.overview, style))
    blocks += [style.caveat.format(style.escaped(caveat)) for caveat in run.caveats]
    blocks += [_said(run.overview, style)] if run.summary else []
    sections = {
        key_title(run): [finding.statement for finding in run.key_findings],
        **{SECTION_TITLES[name]: list(statements) for name, statements in run.sections.items()},
        survey_title(run): [finding.statement for finding in run.shown_survey_findings],
    }
    for title, statements in sections.items():
        blocks += _section(title, (_said(statement, style) for statement in statements), style)
    return "\n\n".join(blocks + _section("How the run went", map(style.escaped, account(run)), style))


def report(run: Run, style: Style) -> str:
    reading = _section(f"How {style.escaped(run.source)} was read", map(style.escaped, run.reading), style)
    return (
        "\n\n".join([style.title.format(style.escaped(run.question)), narrative(run, style), *reading]) + "\n"
    )
