"""The error for data that cannot be read or processed."""

from __future__ import annotations

from typing import NoReturn

from ..config.errors import describe


class DataError(Exception):
    """Names the step and the item. An exception from the user's own code stays as `__cause__`."""

    def __init__(self, problem: str, step: str = "", item: str = "") -> None:
        super().__init__(problem)
        self.problem, self.step, self.item = problem, step, item

    def __str__(self) -> str:
        context = [f"  {label} {value}" for label, value in (("in step", self.step), ("on", self.item)) if value]
        return "\n".join([self.problem, *context])


def fail(error: Exception, step: str = "", item: str = "") -> NoReturn:
    """Raise `error` with its place: the innermost step, and the outermost name for the item."""
    if not isinstance(error, DataError):
        raise DataError(describe(error), step, item) from error
    error.step, error.item = error.step or step, item or error.item
    raise error
