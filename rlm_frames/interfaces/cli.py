"""The `rlm-frames` command."""

import errno
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Group, Parameter

import rlm_frames as rlm
from rlm_frames.base.errors import Error, require_extra
from rlm_frames.interfaces.command_list import operation_commands
from rlm_frames.interfaces.command_parts import Json, Reading, print_json, require_writable
from rlm_frames.interfaces.filtering import Filtering
from rlm_frames.reading.options import ReadOptions
lazy from rlm_frames.display.text import one_line
lazy from rlm_frames.interfaces.checkup.checks import verdicts
lazy from rlm_frames.interfaces.mcp.server import serve
lazy from rlm_frames.survey.partitions.specs import parse_partition_spec

app = App(
    name="rlm-frames",
    help=rlm.__doc__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_FRAMES = (
    "findings",
    "frequencies",
    "distributions",
    "anomalies",
    "trends",
    "associations",
    "partitions",
    "usage",
)


@Parameter(name="*", group=Group("Asking", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Asking:
    """The options of `analyze`."""

    partition: str = "auto"
    """auto, time:1mo, time:1d:COLUMN, column:NAME, rows:5000, lines:200:20 (with overlap), chars:20000,
    pattern:REGEX or search:WORDS."""
    analysts: Literal["auto", "true", "false"] = "auto"
    """Whether analysts read the rows. With auto they do where the question is open and the data has text."""
    context: str | None = None
    """What the columns mean, in words."""
    exclude: list[str] | None = None
    """A column that no model may see or query. Repeat it for several."""
    repl: bool = False
    """Let the supervisor write Python, which runs in a sandbox."""
    budget: float | None = None
    """The most dollars to spend. Default: 1.00."""
    max_calls: int | None = None
    """The most requests to send."""
    supervisor: str | None = None
    """The model that plans and writes."""
    analyst: str | None = None
    """The model that reads partitions."""
    offline: bool = False
    """Use no model, even where there are credentials."""


@app.command
def analyze(
    file: str,
    question: str,
    *,
    output: Annotated[Path | None, Parameter(name=("--output", "-o"))] = None,
    as_json: Json = False,
    asking: Asking | None = None,
    filtering: Filtering | None = None,
    reading: Reading = None,
) -> None:
    """Ask a question of a table or a log.

    Parameters
    ----------
    file
        A file, a folder or a quoted glob.
    question
        What you want to know.
    output
        Write an HTML report here.
    as_json
        Print the result as JSON.
    """
    if output:
        require_writable(output, Path(file))
    result = rlm.analyze(question=question, **_inputs(file, asking, filtering, reading))
    if as_json:
        fields = {
            name: getattr(result, name)
            for name in ("question", "level", "answer", "value", "notes", *_FRAMES)
        }
        evidence = {
            e.id: {"title": e.title, "basis": e.basis, "query": e.query, "frame": e.frame}
            for e in result.evidence.values()
        }
        print_json(fields | {"evidence": evidence})
    else:
        print(result)
    if output:
        result.to_html(output)
        print(f"Wrote {output}", file=sys.stderr)


@app.command
def plan(
    file: str,
    question: str,
    *,
    as_json: Json = False,
    asking: Asking | None = None,
    filtering: Filtering | None = None,
    reading: Reading = None,
) -> None:
    """Show the partitions and the cost to expect, without calling a model.

    Parameters
    ----------
    file
        A file, a folder or a quoted glob.
    question
        What you want to know.
    as_json
        Print the plan as JSON.
    """
    expected = rlm.plan(question=question, **_inputs(file, asking, filtering, reading))
    if as_json:
        print_json(
            {
                name: getattr(expected, name)
                for name in ("scheme", "partitions", "steps", "calls", "tokens", "dollars", "notes")
            }
        )
    else:
        print(expected)


@app.command
def doctor(*, supervisor: str | None = None, analyst: str | None = None, as_json: Json = False) -> None:
    """Check the credentials, models, requests, prices, cache and worker, for under three cents.

    Parameters
    ----------
    supervisor
        The model that plans and writes.
    analyst
        The model that reads partitions and rows.
    as_json
        Print the checks as JSON.
    """
    found = []
    for verdict in verdicts(rlm.configure(supervisor=supervisor, analyst=analyst)):
        found.append(verdict)
        if not as_json:
            print(f"{verdict.status:8} {verdict.check}: {one_line(verdict.message)}", flush=True)
    if as_json:
        print_json({"checks": [verdict._asdict() for verdict in found]})
    if any(verdict.status == "failed" for verdict in found):
        sys.exit(1)


@app.command
def mcp(
    *folders: Path, state: Path | None = None, budget: float | None = None, offline: bool = False
) -> None:
    """Serve the tools to an agent over stdio. It needs no key.

    Parameters
    ----------
    folders
        Where it may read files and write reports. Default: the current folder.
    state
        Where sessions are kept. Default: your data folder.
    budget
        The most dollars for each call of analyze. Default: 1.00.
    offline
        Do not offer analyze, even where there are credentials.
    """
    require_extra("The MCP server", "mcp", "mcp")
    rlm.configure(budget=budget, offline=offline, progress=False)
    serve(folders, state)


def _inputs(
    file: str, asking: Asking | None, filtering: Filtering | None, reading: ReadOptions | None
) -> dict[str, Any]:
    asking, options = asking or Asking(), vars(reading) if reading else {}
    asked = {**vars(asking), "partition": parse_partition_spec(asking.partition)}
    asked["analysts"] = {"true": True, "false": False}.get(asking.analysts)
    # Without a filter the file is passed on, so that the other arguments are checked before it is read.
    data = {"data": filtering.apply(rlm.read(file, **options))} if filtering else {"data": file, **options}
    return asked | data


def _add_operations(command: str) -> None:
    """Import the operations only to run one, or to show its own help."""
    if command in app and not command.startswith("-"):
        return
    listed = dict(operation_commands())
    if command in listed:
        from rlm_frames.interfaces.commands import add_commands

        add_commands(app)
    else:
        for name, summary in listed.items():
            app.command(lambda: None, name=name, help=summary)


def main() -> None:
    # Windows would write a pipe or a file in a code page that lacks most letters.
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        _add_operations(sys.argv[1] if sys.argv[1:] else "")
        app()
        sys.stdout.flush()
    except Error as error:
        sys.exit(f"rlm-frames: {' '.join(str(error).split())}")
    except OSError as error:
        # Windows reports a closed pipe as an invalid argument.
        if not isinstance(error, BrokenPipeError) and (os.name != "nt" or error.errno != errno.EINVAL):
            raise
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
