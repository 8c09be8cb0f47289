"""The estimate of a run's calls, tokens and cost."""

from dataclasses import dataclass

import polars as pl

from rlm_frames.base.formatting import counted, dollars


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """An estimate for this question, with analysts if they would be sent at once.

    Attributes
    ----------
    partitions : polars.DataFrame
        `label, rows, start, end`.
    steps : polars.DataFrame
        `step, model, calls, input_tokens, output_tokens, dollars`.
    notes : tuple of str
        How many rows the filters keep, if there are any, and whether a cap would cut the run short.

    Examples
    --------
    The examples of its attributes use this plan.

    >>> import rlm_frames as rlm
    >>> plan = rlm.plan("sample_data/metrics.csv", "What stands out?")
    >>> plan.steps["step"].to_list()
    ['supervisor', 'analysts', 'themes', 'review']
    """

    scheme: str
    partitions: pl.DataFrame
    steps: pl.DataFrame
    budget: float
    notes: tuple[str, ...] = ()

    @property
    def calls(self) -> int:
        """The requests to expect.

        Examples
        --------
        >>> plan.calls >= 2
        True
        """
        return int(self.steps["calls"].sum())

    @property
    def tokens(self) -> int:
        """The tokens to expect, in and out.

        Examples
        --------
        >>> plan.tokens > 0
        True
        """
        return int((self.steps["input_tokens"] + self.steps["output_tokens"]).sum())

    @property
    def dollars(self) -> float | None:
        """The cost to expect, or None where a model's price is not known.

        Examples
        --------
        >>> plan.dollars < plan.budget
        True
        """
        return None if self.steps["dollars"].null_count() else float(self.steps["dollars"].sum())

    def __repr__(self) -> str:
        rows, shown = int(self.partitions["rows"].sum()), self.partitions.select("label", "rows").head(20)
        cost = "an unknown price" if self.dollars is None else f"about {dollars(self.dollars)}"
        lines = [f"{counted(rows, 'row')} in {counted(self.partitions.height, 'partition')} ({self.scheme}):"]
        lines += [f"  {label}: {counted(count, 'row')}" for label, count in shown.iter_rows()]
        lines += [f"  and {self.partitions.height - shown.height:,} more"] * (
            self.partitions.height > shown.height
        )
        lines.append(
            f"Expect {counted(self.calls, 'call')} and {self.tokens:,} tokens, for {cost}. The budget is"
            f" {dollars(self.budget)}."
        )
        return "\n".join([*self.notes, *lines])
