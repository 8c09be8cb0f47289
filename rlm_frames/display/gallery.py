"""Charts by title, drawn when first asked for."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from rlm_frames.evidence.charts import Chart
lazy from rlm_frames.display.drawing import draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Gallery(Mapping[str, "Figure"]):
    """A mapping that does not import matplotlib until a figure is wanted."""

    def __init__(self, charts: Iterable[Chart]) -> None:
        self._charts: dict[str, Chart] = {}
        self._drawn: dict[str, Figure] = {}
        for chart in charts:
            is_taken = chart.title in self._charts
            self._charts[f"{chart.title} ({len(self._charts) + 1})" if is_taken else chart.title] = chart

    def __getitem__(self, title: str) -> Figure:
        if title not in self._drawn:
            self._drawn[title] = draw(self._charts[title])
        return self._drawn[title]

    def __iter__(self) -> Iterator[str]:
        return iter(self._charts)

    def __len__(self) -> int:
        return len(self._charts)

    def __repr__(self) -> str:
        return f"Charts: {list(self._charts)}"
