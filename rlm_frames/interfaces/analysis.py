"""The result of `analyze`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from rlm_frames import pipeline
from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import listed
from rlm_frames.base.settings import CALL_SETTINGS, current_settings
from rlm_frames.claude.calls import Call
from rlm_frames.display import html, text
from rlm_frames.display.gallery import Gallery
from rlm_frames.display.progress import shown_progress
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import NUMBERED, ROW
from rlm_frames.evidence.labels import with_labels
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.reading.dataset import Dataset, with_filters
from rlm_frames.reading.exclusion import own_values, with_own_values, without
from rlm_frames.reading.rejects import database_with_rejects
from rlm_frames.replay.comparison import changes_frame
from rlm_frames.replay.inputs import in_old_order, require_portable
from rlm_frames.replay.script import script
from rlm_frames.results.origin.identity import Origin
from rlm_frames.results.origin.match import Match
from rlm_frames.results.run import Level, Run
from rlm_frames.supervisor.values import Output
lazy from rlm_frames.interfaces.reading import read
lazy from rlm_frames.interfaces.saving import write_result
lazy from rlm_frames.rerunning import rerun

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rlm_frames.interfaces.explorer import Explorer

_FINDINGS: dict[str, Any] = {
    "text": pl.String,
    "confidence": pl.Float64,
    "evidence": pl.List(pl.String),
    "kind": pl.String,
    "by": pl.String,
}


class Analysis:
    """An answer, the frames and charts behind it, and an account of the run. A notebook displays it.

    Examples
    --------
    The examples of its attributes use this result.

    >>> import polars as pl, rlm_frames as rlm
    >>> sales = pl.DataFrame({"region": ["north"] * 3 + ["south"], "amount": [1.5, 2.5, 3.0, 9.0]})
    >>> result = rlm.analyze(sales, "What stands out?", offline=True)
    >>> result.level
    'offline'
    """

    def __init__(
        self,
        run: Run,
        dataset: Dataset | None,
        job: pipeline.Job,
        origin: Origin | None = None,
        match: Match | None = None,
    ) -> None:
        """A result that was loaded has the `origin` of its data, and a `match` with the data given now."""
        self._run, self._data, self._job = run, dataset, job
        self._origin, self._match = origin, match or Match()

    @property
    def _dataset(self) -> Dataset:
        if self._data is None:
            raise UsageError(
                "That needs the data, which a saved result does not hold. Use rlm.load(path, data)."
            )
        return self._data

    @property
    def question(self) -> str:
        """The question as it was asked, with any secret masked.

        Examples
        --------
        >>> result.question
        'What stands out?'
        """
        return self._run.question

    @property
    def answer(self) -> str:
        """The narrative, as Markdown.

        Examples
        --------
        >>> "No model read the question" in result.answer
        True
        """
        return text.narrative(self._run, text.MARKDOWN)

    @property
    def value(self) -> Any:
        """The direct answer, made from evidence and of the type in `output=`. None where there is none.

        Examples
        --------
        >>> result.value is None
        True
        """
        return self._run.value

    @property
    def level(self) -> Level:
        """How much of the run took place. `notes` says why.

        Examples
        --------
        >>> result.level
        'offline'
        """
        return self._run.level

    @property
    def notes(self) -> list[str]:
        """What was lost or withheld, what was covered, and how the data was read.

        Examples
        --------
        >>> result.notes[2]
        'No model read any row, and nothing left this machine.'
        """
        run = self._run
        # The doubts are among the notes on reading already.
        caveats = [caveat for caveat in run.caveats if caveat not in run.doubts]
        return [*run.warnings, *caveats, *run.coverage, *run.reading, *self._match.notes]

    @property
    def findings(self) -> pl.DataFrame:
        """`text, confidence, evidence, kind, by`. Only a model's findings have a confidence.

        It has all of the survey's findings, also those that the answer leaves out as beside the question.

        Examples
        --------
        >>> result.findings["by"][0]
        'survey'
        """
        rows = [
            (
                f.statement.text,
                f.statement.confidence,
                list(f.statement.evidence),
                f.kind,
                "model" if f.kind == "key" else "survey",
            )
            for f in self._run.findings
        ]
        return pl.DataFrame(rows, schema=_FINDINGS, orient="row")

    @property
    def frequencies(self) -> pl.DataFrame:
        """`column, value, count, share, basis, low, high, label`, over all rows.

        Examples
        --------
        >>> result.frequencies.select("value", "count").rows()
        [('north', 3), ('south', 1)]
        """
        return self._run.frames.frequencies

    @property
    def by_partition(self) -> pl.DataFrame:
        """The frequencies of the commonest values in each partition.

        Examples
        --------
        >>> result.by_partition["partition"][0]
        'Rows 1 to 4'
        """
        return self._run.frames.by_partition

    @property
    def distributions(self) -> pl.DataFrame:
        """`column, count, nulls, min, p25, median, p75, p95, max, mean, std, not_finite`.

        Examples
        --------
        >>> result.distributions["median"].item()
        2.75
        """
        return self._run.frames.distributions

    @property
    def anomalies(self) -> pl.DataFrame:
        """`kind, column, group, at, start, end, row, observed, expected, score, explanation`.

        Examples
        --------
        >>> result.anomalies.height
        0
        """
        return self._run.frames.anomalies

    @property
    def trends(self) -> pl.DataFrame:
        """`column, group, kind, change, q`, for those that hold up.

        Examples
        --------
        >>> result.trends.height
        0
        """
        return self._run.frames.trends

    @property
    def associations(self) -> pl.DataFrame:
        """`left, right, strength, q`, for those that hold up.

        Examples
        --------
        >>> result.associations.height
        0
        """
        return self._run.frames.associations

    @property
    def partitions(self) -> pl.DataFrame:
        """`label, rows, rows_read, start, end, status`.

        Examples
        --------
        >>> result.partitions["rows"].sum()
        4
        """
        return self._run.frames.partitions

    @property
    def usage(self) -> pl.DataFrame:
        """Calls, tokens, dollars and seconds by model.

        Examples
        --------
        >>> result.usage["dollars"].sum()
        0.0
        """
        return self._run.frames.usage

    @property
    def trace(self) -> list[Call]:
        """Every request and its reply, in the order sent.

        Examples
        --------
        >>> [call.purpose for call in result.trace]
        []
        """
        return list(self._run.calls)

    @property
    def evidence(self) -> Mapping[str, Evidence]:
        """Each query and its frame, by id.

        Examples
        --------
        >>> result.evidence["s1"].query
        'SELECT count(*) AS rows FROM data'
        """
        return self._run.evidence

    @cached_property
    def charts(self) -> Mapping[str, Figure]:
        """Matplotlib figures by title, each drawn when it is first asked for.

        Examples
        --------
        >>> {len(figure.axes) for figure in result.charts.values()}
        {1}
        """
        return Gallery(
            [*self._run.charts, *(finding.chart for finding in self._run.findings if finding.chart)]
        )

    def rows(self, evidence: str) -> pl.DataFrame:
        """Return the source rows behind a piece of evidence that selects rows, with their secrets unmasked.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> result = rlm.analyze("sample_data/app.log", "What failed?", offline=True)
        >>> result.rows(result.findings["evidence"][0][0])["level"].unique().to_list()
        ['ERROR']
        """
        if evidence not in self.evidence:
            raise UsageError(f"There is no evidence {evidence!r}. The ids are {', '.join(self.evidence)}.")
        if not (query := self.evidence[evidence].rows_query):
            raise UsageError(
                f"{evidence} does not select particular rows. Its result is .evidence[{evidence!r}].frame."
            )
        self._match.require(query)
        database = self._queried(with_own_values(self._dataset, self._job.exclude))
        rows = database.select(query, timeout=current_settings().query_timeout).frame
        return own_values(rows, [name for table in self._dataset.members for name in table.schema])

    def _select(self, query: str) -> pl.DataFrame:
        self._match.require(query)
        return self._database.select(query, timeout=current_settings().query_timeout).frame

    @cached_property
    def _database(self) -> Database:
        """The tables as the run's queries saw them."""
        return self._queried(without(self._dataset, self._job.exclude)[0])

    def _queried(self, visible: Dataset) -> Database:
        database = database_with_rejects(visible)
        for labels in self._match.usable_part(self._run).labels:
            database = labels.added_to(database)
        return database

    @property
    def labelled(self) -> pl.DataFrame:
        """Your rows, with a column for each label or field that a model gave, null where it gave none.

        After an estimate only a random sample has labels, each standing for `<name>_weight` rows.

        Examples
        --------
        >>> result.labelled.columns
        ['region', 'amount']
        """
        own = [one for one in self._run.labels if self._dataset.database.is_first(one.source)]
        self._match.require(" ".join(one.table for one in own))
        numbers = self._dataset.database.fetch(f"SELECT {ROW} FROM {NUMBERED}")
        return with_labels(self._dataset.to_polars(), numbers, own)

    def ask(
        self, question: str, *, output: Any = None, context: str | None = None, **settings: Any
    ) -> Analysis:
        """Ask a follow-up, which starts from this result's data, labels, evidence and answer.

        It has a budget of its own. The arguments are as for `analyze`, and all but `output` carry over.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> result = rlm.analyze("sample_data/tickets.csv", "What stands out?")
        >>> set(result.evidence) <= set(result.ask("And by channel?").evidence)
        True
        """
        if unknown := sorted(settings.keys() - set(CALL_SETTINGS)):
            raise UsageError(
                f"There is no option {unknown[0]!r}. There are output, context, {listed(CALL_SETTINGS)}."
            )
        job = replace(
            self._job,
            question=question,
            context=context or self._job.context,
            output=None if output is None else Output(output),
            settings=(current_settings() if self._origin else self._job.settings).overridden(**settings),
        )
        with shown_progress():
            run = pipeline.run(self._dataset, job, before=self._match.usable_part(self._run))
        return Analysis(self._match.noted_in(run), self._dataset, job)

    def rerun(
        self, data: Any, *, budget: float | None = None, client: Any = None, **options: Any
    ) -> Analysis:
        """Repeat this result's steps on new data, and set each old figure beside the new.

        No model is asked, except to label texts that were not seen before, and no sentence of a model's is
        repeated. Unless `data` is a Dataset, it is read with the options and filters of the old data.

        Examples
        --------
        >>> import polars as pl
        >>> later = pl.DataFrame({"region": ["north", "south"], "amount": [4.0, 1.0]})
        >>> result.rerun(later).findings["text"][0]
        'In the result titled “Size and reach”: rows was 4 and is now 2.'
        """
        settings = current_settings() if self._origin else self._job.settings
        job = replace(self._job, settings=settings.overridden(budget=budget, client=client))
        with shown_progress():
            dataset: Dataset
            if isinstance(data, Dataset):
                dataset = read(data, **options)
            else:
                earlier = self._origin or self._dataset
                require_portable(earlier.filters)
                unfiltered = read(in_old_order(data, self._run), **dict(earlier.options) | options)
                dataset = with_filters(unfiltered, earlier.filters)
            return Analysis(rerun(self._run, dataset, job), dataset, job)

    @property
    def changes(self) -> pl.DataFrame:
        """For a rerun, `evidence, title, row, column, before, after, change, before_text, after_text`.

        Examples
        --------
        >>> result.changes.height
        0
        """
        return changes_frame([]) if self._run.changes is None else self._run.changes

    def to_sql(self) -> str:
        """Return the queries as a commented script, which runs in plain DuckDB on tables of the same names.

        Examples
        --------
        >>> "SELECT count(*) AS rows FROM data;" in result.to_sql()
        True
        """
        return script(self._run)

    def explore(self) -> Explorer:
        """Return a widget in which to choose a finding, an anomaly or a partition, and to ask follow-ups.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.analyze("sample_data/metrics.csv", "What stands out?", offline=True).explore().follow_ups
        []
        """
        from rlm_frames.interfaces.explorer import Explorer

        return Explorer(self, self._run, self._select)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the report as one page that needs no network, and write it to `path` if one is given.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.analyze("sample_data/metrics.csv", "What stands out?", offline=True).to_html()[:15]
        '<!doctype html>'
        """
        return html.page(self._run) if path is None else html.write_page(self._run, path)

    def to_markdown(self) -> str:
        """Return the question, the narrative and how the data was read.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> result = rlm.analyze("sample_data/metrics.csv", "What stands out?", offline=True)
        >>> result.to_markdown().splitlines()[0]
        '# What stands out?'
        """
        return text.report(self._run, text.MARKDOWN)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole result, without the source data, as one file that `load` opens.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.analyze("sample_data/metrics.csv", "What stands out?", offline=True).save("result.rlm")
        """
        write_result(path, self._run, self._data, self._job, self._origin, self._match)

    def __repr__(self) -> str:
        return text.narrative(self._run, text.PLAIN)

    def _repr_html_(self) -> str:
        return html.cell(self._run)
