"""The same random rows on every run and thread count."""

from rlm_frames.engine.sql import ROW

_MOST_CELLS, _MOST_ROWS, _FEWEST_ROWS = 2_000_000, 20_000, 2_000


def sample_condition(height: int, wanted: int) -> str:
    """Select about `wanted` of `height` rows, or all where there are no more."""
    return "true" if height <= wanted else f"hash({ROW}) < {(wanted << 64) // height}::UBIGINT"


def screening_condition(height: int, width: int) -> str:
    """Select the rows on which patterns are looked for. What is found is then counted over all rows."""
    return sample_condition(height, max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_CELLS // width)))
