"""Mask what is plainly a value in a message, so that millions of messages leave thousands of shapes."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from rlm_frames.reading.logs.formats import MONTH, WEEKDAY

# Stands for a value while shapes are worked on. Templates show it as <*>.
SLOT = "\0"
MOST_CHARS = 1_000
_BREAKS = b" \t\r\n=,;:()[]{}\"'<>|"
_MARKS_OF_A_VALUE = b"0123456789/\\\0"
_KIND_OF_BYTE = bytes(0 if byte in _BREAKS else 2 if byte in _MARKS_OF_A_VALUE else 1 for byte in range(256))
BREAK = "[" + "".join(f"\\x{byte:02x}" for byte in _BREAKS) + "]"
WORD = f"[^{BREAK[1:]}"
_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_BYTES_AT_ONCE = 1 << 19
_EDGE = r"(?-u:\b)"
_UNIT = r"(?:[kKMGT]i?B|B|bytes?|[nuµm]s|s|secs?|seconds?|min)"
_VALUES = "|".join(
    (
        rf"{_EDGE}(?:{WEEKDAY},? +(?:\x00 )?)?{MONTH} +\x00(?:[ :,]+\x00)*(?: [A-Z]{{2,4}}T{_EDGE}| UTC)?",
        rf"(?:[<>] ?)?\x00 {_UNIT}{_EDGE}",
        rf"{_EDGE}[a-z][a-z-]*(?:(?:\.[a-z-]+){{2,}}|\.(?:com|net|org|io)|@[a-z.-]+){_EDGE}",
        rf"{_EDGE}(?:[a-f]{{8,}}|[Tt]rue|[Ff]alse|null|None){_EDGE}",
    )
)
_RUN = r"\x00(?:[ :,;|]*\x00| ?\(\x00?\)| ?\[\x00?\])+"


@dataclass(frozen=True)
class Shapes:
    """The distinct shapes of some messages, and for each message the position of its own."""

    distinct: pl.Series
    positions: pl.Series

    @property
    def counts(self) -> pl.DataFrame:
        counts = np.bincount(self.positions.drop_nulls().to_numpy(), minlength=len(self.distinct))
        return pl.DataFrame({"shape": self.distinct, "count": counts})


def rough_shapes(messages: pl.Series) -> Shapes:
    """Mask each word that holds a digit or a slash. A message of several lines is judged by its first."""
    lines = messages.fill_null("")
    step = max(_BYTES_AT_ONCE * len(lines) // (int(lines.str.len_bytes().sum()) + 1), 1)
    masked = [_masked(lines[start : start + step]) for start in range(0, len(lines), step)]
    encoded = pa.chunked_array(masked, pa.string()).dictionary_encode().combine_chunks()
    positions = pl.Series(encoded.indices, dtype=pl.Int32)
    distinct = pl.Series(encoded.dictionary, dtype=pl.String).str.strip_chars()
    return Shapes(distinct, positions.set(messages.is_null(), None) if messages.has_nulls() else positions)


def _masked(lines: pl.Series) -> pa.Array:
    """Mask the words with bit operations, which are three times as fast as a regular expression."""
    if lines.str.contains("\n", literal=True).any():
        lines = lines.str.splitn("\n", 2).struct[0]
    if lines.str.len_bytes().gt(MOST_CHARS).any():
        # What is cut off counts as a value, with the half word before it.
        lines = lines.zip_with(lines.str.len_chars() <= MOST_CHARS, lines.str.head(MOST_CHARS) + SLOT)
    text = (lines.str.join("\n")[0] + "\n").encode()
    kinds = np.frombuffer(text.translate(_KIND_OF_BYTE), np.uint8)
    size = (len(text) + 7) // 8
    words, marks = (np.packbits(kinds > least).tobytes() for least in (0, 1))
    # Adding a mark to the bits of its word carries to one end of the word. Reversed, it carries to the other.
    starts = _carried(int.from_bytes(words), int.from_bytes(marks)).to_bytes(size)
    words, starts = words.translate(_REVERSED), starts.translate(_REVERSED)
    values = _carried(int.from_bytes(words, "little"), int.from_bytes(starts, "little"))
    is_value = np.unpackbits(
        np.frombuffer(values.to_bytes(size, "little"), np.uint8), count=len(text), bitorder="little"
    )
    kept = (~(values & values << 1)).to_bytes(size + 1, "little", signed=True)
    keep = pa.Array.from_buffers(pa.bool_(), len(text), [None, pa.py_buffer(kept)])
    blanked = pa.py_buffer(np.frombuffer(text, np.uint8) * (1 - is_value))
    left = pa.Array.from_buffers(pa.uint8(), len(text), [None, blanked]).filter(keep)
    shapes = np.frombuffer(left.buffers()[1], np.uint8, len(left))
    bounds = np.concatenate([[0], np.flatnonzero(shapes == ord("\n")) + 1]).astype(np.int32)
    return pa.StringArray.from_buffers(len(lines), pa.py_buffer(bounds), pa.py_buffer(shapes))


def _carried(words: int, marks: int) -> int:
    return ((words + marks) ^ words | marks) & words


def fine_shapes(rough: pl.Series) -> pl.Series:
    """Mask dates, units, hosts and truth values too, and make one slot of a list of any length."""
    masked = rough.str.replace_all(r"[ \t]+", " ").str.replace_all(_VALUES, SLOT)
    masked = masked.str.replace_all(rf"{WORD}*\x00{WORD}*", SLOT)
    # The second pass joins what the first has left in brackets.
    return masked.str.replace_all(_RUN, SLOT).str.replace_all(_RUN, SLOT)
