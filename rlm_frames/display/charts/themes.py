"""Charts of the themes that analysts found."""

import polars as pl

from rlm_frames.base.formatting import figure
from rlm_frames.display.charts.dispatch import charting
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.facts.themes import CommonThemes, ThemeFact, ThemeGroup, ThemePeriod, ThemeTrend
from rlm_frames.wording.themes import theme_title


def _share(fact: ThemeFact) -> str:
    is_of_some = fact.has_unlabelled and not isinstance(fact, CommonThemes)
    return f"share of {'rows with text' if is_of_some else 'rows'} ({fact.evidence.basis})"


@charting.register
def _commonest(fact: CommonThemes) -> Chart:
    bars = fact.evidence.frame.select(label="theme", value="share")
    return Chart("bars", "The commonest themes", bars, _share(fact), "theme", "percent")


@charting.register
def _trend(fact: ThemeTrend) -> Chart:
    return Chart("series", theme_title(fact), fact.points, "", _share(fact), "percent")


@charting.register
def _period(fact: ThemePeriod) -> Chart:
    periods = ((fact.start, fact.end),)
    return Chart("series", theme_title(fact), fact.points, "", _share(fact), "percent", periods=periods)


@charting.register
def _group(fact: ThemeGroup) -> Chart:
    labels = [figure(value, "plain") for value in fact.evidence.frame["value"]]
    bars = fact.evidence.frame.select(label=pl.Series(labels), value="share_within")
    return Chart("bars", theme_title(fact), bars, _share(fact), fact.column, "percent", highlight=labels[0])
