"""The `sql` operation."""

from pydantic import Field

from rlm_frames.operations.context import Context
from rlm_frames.operations.operation import Operation, Outcome


class Sql(Operation):
    """Run one read-only SELECT. The result is kept as evidence."""

    title: str = Field(default="", description="What the result shows, in a few words and without figures.")
    query: str

    def run(self, context: Context) -> Outcome:
        return Outcome([context.cite(self.title, self.query)])
