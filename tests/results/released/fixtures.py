"""Unpack what a release stored."""

import json
import zipfile
from pathlib import Path

from tests.results.released.sources import write_sources


def unpack_release(folder, release="89cdc0e"):
    """Write its results, its MCP state and their sources, and return what the release showed of them."""
    with zipfile.ZipFile(Path(__file__).parent / f"{release}.zip") as archive:
        archive.extractall(folder)
    write_sources(folder)
    return json.loads((folder / "expected.json").read_text())
