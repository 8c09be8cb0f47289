"""What a saved result keeps in order to recognise its data. It holds hashes, and no values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rlm_frames.engine.sql import ROW
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.exclusion import without
from rlm_frames.reading.filters import filters_to_save
from rlm_frames.reading.table import Table
from rlm_frames.results.origin.fingerprints import fingerprint


@dataclass(frozen=True)
class FileDigest:
    """A file's name in the `source` column, and the hash of its bytes."""

    name: str
    sha256: str


@dataclass(frozen=True)
class TableOrigin:
    """One table as it was analysed."""

    name: str
    files: tuple[FileDigest, ...]
    """Empty for a frame, and where a file was changed before it could be hashed."""
    rows: int
    columns: Mapping[str, str]
    """The hash of each column that was not excluded."""
    fingerprint: str


@dataclass(frozen=True)
class Origin:
    """The data of a result, and how it was read and filtered."""

    options: Mapping[str, Any]
    filters: tuple[Mapping[str, Any], ...]
    tables: tuple[TableOrigin, ...]
    format_1_fingerprint: str | None = None
    """One hash of all rows. A result from format 1 has this in place of `tables`."""


def origin_of(dataset: Dataset, exclude: Sequence[str]) -> Origin:
    tables, hidden = [], set[str]()
    for table, visible in zip(dataset.members, without(dataset, exclude)[0].members, strict=True):
        hidden |= table.schema.keys() - visible.schema.keys()
        hashes = fingerprint(dataset.database, table)
        columns = {name: hashes.columns[name] for name in (ROW, *visible.schema)}
        tables.append(TableOrigin(table.name, file_digests(table), table.height, columns, hashes.whole))
    return Origin(dataset.options, filters_to_save(dataset.members[0], hidden), tuple(tables))


def file_digests(table: Table) -> tuple[FileDigest, ...]:
    digests = tuple(FileDigest(one.file.name, one.sha256) for one in table.snapshots if one.sha256)
    return digests if len(digests) == len(table.snapshots) else ()
