"""A line that needs a value now cannot have one that waits for the merge: a reference, `'???'` or `'---'`."""

from __future__ import annotations

from typing import Any, NoReturn

from ..errors import ConfigError
from ..text import has_reference
from ..tree import DELETE, REQUIRED, TARGET, Node, Origin, is_text
from .frames import running_line
from .order import can_run


class Readiness:
    """Refuses such lines in one run of a config function."""

    def __init__(self) -> None:
        self.open_tries = 0  # the `try` blocks around the running line
        self.refusal: ConfigError | None = None  # the first, kept so that the config's own `except` cannot hide it

    def require_value(self, value: Any, written: Origin | None = None) -> None:
        if has_reference(value) and not _is_secret(value):
            problem = (
                f"{value!r} is a reference, which has no value until all files are merged, but this line needs one now."
            )
            fix = "for arithmetic use calc, as in '${calc:${batch} * 2}'; otherwise use a Python variable."
            if self.open_tries:
                fix = "calls in a `try` run at once: move this one out of it, or use a Python variable."
            self._refuse(ConfigError(problem, origin=running_line(), fix=fix, related=[("it is written at", written)]))
        if is_text(value, REQUIRED):
            problem = "'???' has no value yet, but this line needs one now."
            fix = "only store it, or use a module variable that a child can set."
            self._refuse(ConfigError(problem, origin=running_line(), fix=fix))

    def require_argument(self, text: str, written: Origin | None) -> None:
        self.require_value(text, written)
        if text == DELETE:
            problem = "'---' cannot delete from a call that has to run now."
            self._refuse(ConfigError(problem, origin=written, fix="move the '---' to a child config."))

    def require_call(self, call: Node) -> None:
        if not can_run(call):
            problem = "this call shares state with another line, so it must run now, but an argument has no value yet."
            fix = "use a Python variable in place of the reference, or give the call its own generator or object."
            written, line = call.origins[TARGET], running_line()
            related = [("it is needed at", line)] if line != written else []
            self._refuse(ConfigError(problem, origin=written, fix=fix, related=related))

    def _refuse(self, error: ConfigError) -> NoReturn:
        self.refusal = self.refusal or error
        raise error


def _is_secret(text: str) -> bool:
    from ..secrets import is_only_secret  # few loads come here

    return is_only_secret(text)
