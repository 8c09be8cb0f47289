"""The widget of `Analysis.explore`."""

from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING, Any

import ipywidgets
import polars as pl

from rlm_frames.base.errors import Error
from rlm_frames.display import html
from rlm_frames.display.tables import short
from rlm_frames.display.text import one_line
from rlm_frames.results import items
from rlm_frames.results.run import Run

if TYPE_CHECKING:
    from rlm_frames.interfaces.analysis import Analysis

_ROWS = 30
_KINDS = {"Findings": items.findings, "Anomalies": items.anomalies, "Partitions": items.partitions}


class Explorer(ipywidgets.VBox):  # type: ignore[misc]
    """`follow_ups` holds the result of each question that was asked here."""

    def __init__(self, result: Analysis, run: Run, select: Callable[[str], pl.DataFrame]) -> None:
        self.follow_ups: list[Analysis] = []
        self._result, self._run, self._select = result, run, select
        self._items: list[items.Item] = []
        wide = {"width": "auto", "flex": "1"}
        self._kind = ipywidgets.ToggleButtons(options=list(_KINDS))
        self._choice = ipywidgets.Select(rows=6, layout={"width": "auto"})
        self._question = ipywidgets.Text(placeholder="Ask a follow-up", layout=wide)
        self._button = ipywidgets.Button(description="Ask")
        self._detail, self._answer, self._progress = ipywidgets.HTML(), ipywidgets.HTML(), ipywidgets.Output()
        asking = ipywidgets.HBox([self._question, self._button])
        super().__init__([self._kind, self._choice, self._detail, asking, self._progress, self._answer])
        self.add_class("rlm-explorer")
        self._kind.observe(self._list, "value")
        self._choice.observe(self._show, "index")
        self._button.on_click(self._ask)
        self._question.on_msg(
            lambda _, message, __: self._ask() if message.get("event") == "submit" else None
        )
        self._list()

    def _list(self, _: Any = None) -> None:
        self._choice.index = None
        self._items = _KINDS[self._kind.value](self._run)
        self._choice.options = [f"{i}. {short(item.text, 160)}" for i, item in enumerate(self._items, 1)]
        self._choice.index = 0 if self._items else None
        if not self._items:
            self._show()

    def _show(self, _: Any = None) -> None:
        if self._choice.index is None:
            self._detail.value = "There are none."
            return
        item = self._items[self._choice.index]
        try:
            rows = self._select(f"FROM ({item.rows_query}) LIMIT {_ROWS}")
            height = self._select(f"SELECT count(*) FROM ({item.rows_query})").item()
            self._detail.value = html.fragment("detail.html", item=item, rows=rows, height=height)
        except Error as error:
            self._detail.value = escape(one_line(str(error)))

    def _ask(self, _: Any = None) -> None:
        self._button.disabled, failure = True, "The question was interrupted."
        try:
            with self._progress:
                try:
                    earlier = self.follow_ups[-1] if self.follow_ups else self._result
                    self.follow_ups.append(earlier.ask(self._question.value))
                    failure = ""
                except Error as error:
                    failure = str(error)
            self._answer.value = escape(one_line(failure)) or self.follow_ups[-1]._repr_html_()
        finally:
            self._button.disabled = False

    def __repr__(self) -> str:
        return "An explorer, which needs a running notebook."
