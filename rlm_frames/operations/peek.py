"""The `peek` operation."""

from pydantic import Field

from rlm_frames.engine.sql import ROW, TABLE, quote
from rlm_frames.engine.text_search import excerpt
from rlm_frames.evidence.ledger import SHOWN_ROWS
from rlm_frames.operations.context import Context
from rlm_frames.operations.operation import Operation, Outcome, Where

_MOST_LINES, _LINES_TO_A_ROW, _EXCERPT_CHARS = 300, 10, 2_500


class Peek(Operation):
    """Show rows in file order with their numbers, such as those around a row that a search found."""

    shows_text = True

    first_row: int = Field(default=1, description="The least _row to show, from 1.")
    rows: int = Field(default=20, description="At most 100, or 300 lines of a document.")
    where: Where = ""
    from_char: int = Field(
        default=0, description="Show text from this character on, to read through a long cell."
    )
    table: str = TABLE

    def run(self, context: Context) -> Outcome:
        chosen = f"({self.where}\n) AND " * bool(self.where.strip()) + f"{ROW} >= {self.first_row}"
        is_text = context.table(self.table).kind == "text"
        count = min(max(self.rows, 1), _MOST_LINES if is_text else SHOWN_ROWS)
        query = rows = f"{context.rows_of(self.table, chosen)} ORDER BY {ROW} LIMIT {count}"
        if self.from_char > 0:
            texts = [
                quote(name) for name, kind in context.column_types(self.table).items() if kind == "VARCHAR"
            ]
            cells = "".join(
                f", {excerpt(text, str(self.from_char), _EXCERPT_CHARS)} AS {text}" for text in texts
            )
            query = f"SELECT {ROW}{cells} {rows}"
        elif is_text:
            query = (
                f"SELECT min({ROW}) AS {ROW}, source, min(line) AS line,\n"
                f"  string_agg(line || '| ' || text, chr(10) ORDER BY {ROW}) AS text\n"
                f"FROM ({rows}) GROUP BY source, line // {_LINES_TO_A_ROW} ORDER BY 1"
            )
        return Outcome([context.cite_own("A look at some rows", query, rows)])
