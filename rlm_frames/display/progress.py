"""Progress as widgets in a notebook, as a bar in a terminal, and not at all in a pipe."""

import sys
import threading
from contextlib import AbstractContextManager
from html import escape

lazy import ipywidgets
lazy from IPython.display import display
lazy from tqdm import tqdm

from rlm_frames.base.formatting import clipped
from rlm_frames.base.progress import Progress, View, watched
from rlm_frames.base.settings import current_settings
from rlm_frames.display.text import one_line


def shown_progress() -> AbstractContextManager[None]:
    view: type[View] | None = None
    # Output from another thread would land in whichever cell ran last.
    if current_settings().progress and threading.current_thread() is threading.main_thread():
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        view = _Widgets if hasattr(shell, "kernel") else _Bar if sys.stderr and sys.stderr.isatty() else None
    return watched(view)


def _status(progress: Progress) -> str:
    return clipped(one_line(progress.status()), 200)


def _share(progress: Progress) -> float:
    return min(progress.done / progress.total, 1.0) if progress.total else 0.0


class _Widgets:
    def __init__(self) -> None:
        self._bar = ipywidgets.FloatProgress(max=1.0, layout={"width": "12em", "flex": "none"})
        self._status, self._findings = ipywidgets.HTML(), ipywidgets.HTML()
        self._top = ipywidgets.HBox([self._bar, self._status])
        self._box = ipywidgets.VBox([self._top, self._findings]).add_class("rlm-progress")
        self._output = display(self._box, display_id=True)

    def show(self, progress: Progress) -> None:
        self._bar.value, self._status.value = _share(progress), escape(_status(progress))
        items = "".join(f"<li>{escape(clipped(one_line(found), 200))}</li>" for found in progress.findings)
        self._findings.value = f'<ul class="mathjax_ignore" style="line-height: 1.5; margin: 0">{items}</ul>'

    def close(self) -> None:
        # A saved notebook must hold no widget, which a viewer could not show.
        self._output.update({"text/plain": ""}, raw=True)
        for widget in (self._box, self._top, self._bar, self._status, self._findings):
            for part in filter(None, (widget, widget.layout, getattr(widget, "style", None))):
                part.close()


class _Bar:
    def __init__(self) -> None:
        self._bar = tqdm(total=1.0, bar_format="|{bar:16}| {desc}", leave=False, dynamic_ncols=True)

    def show(self, progress: Progress) -> None:
        self._bar.n = _share(progress)
        self._bar.set_description_str(_status(progress))

    def close(self) -> None:
        self._bar.close()
