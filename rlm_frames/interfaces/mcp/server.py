"""Serve the tools over stdio, on the official SDK."""

import asyncio
import inspect
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs
import polars as pl
from mcp import stdio_server, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from pydantic import ValidationError

from rlm_frames.base.errors import Error, UsageError, first_line
from rlm_frames.base.settings import current_settings
from rlm_frames.base.version import installed_version
from rlm_frames.claude.credentials import find_client
from rlm_frames.claude.prompting import prompt
from rlm_frames.interfaces.mcp.calls import run_call
from rlm_frames.interfaces.mcp.contents import Roots
from rlm_frames.interfaces.mcp.service import Service, capped
from rlm_frames.interfaces.mcp.tools import TOOLS
from rlm_frames.operations.registry import operations_without_model

_READ_ONLY = {"survey", "partition", "list_findings", "list_sessions", *operations_without_model()}


def serve(folders: Sequence[Path], state: Path | None) -> None:
    if missing := [folder for folder in folders if not folder.expanduser().is_dir()]:
        raise UsageError(f"{missing[0]} is not a folder.")
    roots = Roots([folder.expanduser().resolve() for folder in folders or [Path.cwd()]])
    # Findings are the user's work, so they are not kept where a cache may be cleared.
    usual = Path(os.environ.get("RLM_FRAMES_CACHE") or platformdirs.user_data_dir("rlm-frames")) / "mcp"
    service, has_model = (
        Service(roots, (state or usual).expanduser()),
        find_client(current_settings()) is not None,
    )
    offered = {name: tool for name, tool in TOOLS.items() if name != "analyze" or has_model}

    async def list_tools(*_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_described, offered)))

    async def call_tool(
        context: ServerRequestContext[Any], asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if asked.name not in offered:
                raise UsageError(f"There is no such tool. The tools are {', '.join(offered)}.")
            use = offered[asked.name].model_validate(asked.arguments or {})
            response = await run_call(asked.name, partial(service.call, use), context.session.report_progress)
            is_error = False
        except (Error, ValidationError) as error:
            response, is_error = capped(str(error), 5_000), True
        except (OSError, pl.exceptions.PanicException) as error:
            # A panic is no Exception, and would end the server.
            response, is_error = capped(f"The call failed: {first_line(error)}"), True
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=response)], is_error=is_error
        )

    server = Server(
        "rlm-frames",
        version=installed_version(),
        instructions=prompt("interfaces.mcp", "instructions") + prompt("supervisor", "sql"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())


def _described(name: str) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=name in _READ_ONLY,
        destructive_hint=name == "forget",
        open_world_hint=name == "analyze",
    )
    schema = TOOLS[name].model_json_schema()
    return types.Tool(
        name=name, description=inspect.getdoc(TOOLS[name]), input_schema=schema, annotations=hints
    )
