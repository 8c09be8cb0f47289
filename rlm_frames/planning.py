"""The estimate of what an analysis will take."""

import math

import polars as pl

from rlm_frames.analysts.briefs import Brief, briefs
from rlm_frames.analysts.sizing import PROMPT_BYTES, REPORT_TOKENS, SHARE_OF_BUDGET, Means
from rlm_frames.analysts.texts import text_source
from rlm_frames.base.settings import Settings
from rlm_frames.claude.budget import budget_for
from rlm_frames.claude.density import bytes_per_token
from rlm_frames.claude.prices import Tokens, price
from rlm_frames.claude.prompting import prompt
from rlm_frames.engine.sql import TABLE
from rlm_frames.evidence.ledger import Ledger
from rlm_frames.pipeline import Job, starts_with_analysts, survey_dataset
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.exclusion import without
from rlm_frames.results.plan import Plan
from rlm_frames.results.run_status import filtering
from rlm_frames.supervisor.briefing import opening, system_prompt
from rlm_frames.survey.study import Study
lazy from rlm_frames.operations.rows import packing
lazy from rlm_frames.operations.rows.row_selection import Allowance
lazy from rlm_frames.operations.rows.tagging import tagging

# What a plan assumes of replies and results in tokens, and of what it cannot size in bytes.
_TURN_REPLY, _TURN_RESULT, _VERDICTS, _THEME_TOKENS, _THEMES = 1_200, 2_500, 600, 45, 30
_TOOLS, _REVIEWED, _ANALYSTS_FINDINGS = 10_000, 4_000, 12_000
_OVER_A_CAP = "This is more than budget= or max_calls= allows, so the run would stop short of it."


def plan(dataset: Dataset, job: Job) -> Plan:
    """Size the real prompts, and assume the number of turns and themes and the length of replies."""
    study, settings = Study(without(dataset, job.exclude)[0], job.question, Ledger()), job.settings
    surveyed, tables = survey_dataset(study, job.question, job.scheme)
    allowance = Allowance.under(settings, budget_for(settings, settings.supervisor, settings.analyst).calls)
    means, written = Means.within(settings, allowance), list[Brief]()
    if starts_with_analysts(study, job):
        written = briefs(study, surveyed, surveyed.partitioning.wanted, job.question, job.context, means)
    reports = [
        Tokens(_tokens(one.text, PROMPT_BYTES, settings.analyst, settings), REPORT_TOKENS) for one in written
    ]
    said = system_prompt(job.repl) + opening(
        study, surveyed, job.question, job.context, job.output, others=tables.others
    )
    first = _tokens(said, _TOOLS + _ANALYSTS_FINDINGS * bool(written), settings.supervisor, settings)
    review = Tokens(_tokens(prompt("supervisor", "review"), _REVIEWED, settings.analyst, settings), _VERDICTS)
    allowance.spend(means.cost_of(one.text for one in written), len(written))
    allowance.dollars = min(allowance.dollars, SHARE_OF_BUDGET * settings.budget)
    steps = [
        _step("supervisor", settings.supervisor, _turns(first, study.is_open), settings),
        _step("analysts", settings.analyst, reports, settings),
        _step("themes", settings.analyst, _themes(study, len(written), allowance, settings), settings),
        _step("review", settings.analyst, [review], settings),
    ]
    frame = pl.DataFrame(steps, schema_overrides={"dollars": pl.Float64})
    is_over = frame["dollars"].sum() > settings.budget or frame["calls"].sum() > (
        settings.max_calls or math.inf
    )
    return Plan(
        surveyed.partitioning.description,
        surveyed.partitioning.frame,
        frame.clear() if settings.offline else frame,
        settings.budget,
        (*filtering(study.dataset), *[_OVER_A_CAP] * (is_over and not settings.offline)),
    )


def _turns(first: int, is_open: bool) -> list[Tokens]:
    growth = _TURN_REPLY + _TURN_RESULT
    later = (
        Tokens(output=_TURN_REPLY, cache_write=growth, cache_read=first + i * growth)
        for i in range(1 + is_open)
    )
    return [Tokens(output=_TURN_REPLY, cache_write=first), *later]


def _themes(study: Study, analysts: int, left: Allowance, settings: Settings) -> list[Tokens]:
    """Size the merging of the themes, and the labelling of as many texts as what is left pays for."""
    if not analysts or not (source := text_source(study)) or study.dataset.kind == "text":
        return []
    sizes = f"SELECT count(t), avg(strlen(t)) FROM (SELECT DISTINCT {source.sql} AS t FROM {TABLE})"
    count, length = study.query(sizes).row(0)
    task = tagging({f"theme {number}": "x" * 100 for number in range(_THEMES)})
    pack = next(packing.packs(task, ["x" * round(length or 0)] * min(count or 1, packing.most_rows(task))))
    each = packing.expected_tokens(task, pack, bytes_per_token(settings.client, settings.analyst))
    cost = price(settings.analyst, each, settings.client)
    packs = min(math.ceil(count / len(pack)), left.dollars / cost if cost else math.inf, left.calls)
    merging = Tokens(analysts * _THEMES // 2 * _THEME_TOKENS, _THEMES * _THEME_TOKENS)
    return [merging] * (analysts > 1) + [each] * int(packs)


def _tokens(text: str, more_bytes: int, model: str, settings: Settings) -> int:
    return int((len(text.encode(errors="replace")) + more_bytes) / bytes_per_token(settings.client, model))


def _step(name: str, model: str, calls: list[Tokens], settings: Settings) -> dict[str, object]:
    prices = [price(model, tokens, settings.client) for tokens in calls]
    return {
        "step": name,
        "model": model,
        "calls": len(calls),
        "input_tokens": sum(tokens.prompt for tokens in calls),
        "output_tokens": sum(tokens.output for tokens in calls),
        "dollars": None if None in prices else sum(filter(None, prices)),
    }
