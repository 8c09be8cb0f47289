"""Labels of which a handful hold most of a measure that can be added up."""

import math
from collections.abc import Iterator
from functools import partial

import polars as pl

from rlm_frames.evidence.facts.groups import Concentration
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.roles import Field
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import MOST_LISTED, lines

_MOST_LABELS, _MOST_MEASURES, _FEWEST_VALUES, _MOST_AT_THE_TOP = 4, 4, 20, 5


def concentrations(profile: Profile) -> Iterator[Candidate]:
    roles, sample, numbers = profile.roles, profile.sample, profile.numbers
    labels = [field for field in (*roles.labels, *roles.categories) if field not in roles.texts]
    labels = [field for field in labels if sample[field.name].n_unique() >= _FEWEST_VALUES]
    amounts = [m for m in profile.measures if numbers[m.name].count() and not (numbers[m.name] < 0).any()]
    for label in profile.shortlist(labels)[:_MOST_LABELS]:
        for measure in (m for m in amounts[:_MOST_MEASURES] if m.name != label.name):
            rows = pl.DataFrame({"label": sample[label.name], "amount": numbers[measure.name]}).drop_nulls()
            totals = rows.group_by("label").sum()["amount"].sort(descending=True)
            top, whole = min(math.ceil(len(totals) / 10), _MOST_AT_THE_TOP), float(totals.sum())
            if whole and (share := round(float(totals[:top].sum()) / whole, 6)) >= 0.5:
                yield Candidate(
                    weight=0.3 + 0.35 * share,
                    columns=(label.name, *measure.columns),
                    confirm=partial(_concentration, label, measure, top),
                    effect=("concentration", label.name),
                )


def _concentration(label: Field, measure: Field, top: int, runner: QueryRunner) -> Concentration:
    query = lines(
        "SELECT value, total, total / sum(total) OVER () AS share, count(*) OVER () AS kinds,",
        "  sum(total) OVER (ORDER BY total DESC, value) / sum(total) OVER () AS share_so_far",
        "FROM (",
        f"  SELECT {label.sql}::VARCHAR AS value, fsum({measure.sql}) AS total",
        f"  FROM {runner.relation} GROUP BY 1",
        f") ORDER BY total DESC NULLS LAST, value LIMIT {MOST_LISTED}",
    )
    evidence = runner.cite(f"Total {measure.name} by {label.name}", query)
    top_share = evidence.frame["share_so_far"][top - 1]
    largest = first_row(evidence, "value", "total", "share", distinct="kinds")
    return Concentration(evidence, label.name, measure.name, measure.unit, top, top_share, **largest)
