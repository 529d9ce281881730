"""Shell completion of a config's keys and choices. `neko --install-completion` turns it on."""

import contextlib
import io
import os
import re

from typer import Context


def is_override(word: str) -> bool:
    return ("=" in word or word[:1] in ("~", "@")) and not os.path.exists(word)


def complete_override(context: Context, incomplete: str) -> list[str]:
    config, words = _typed(context)
    if os.environ.get("COMP_WORDS", "").split("\n")[int(os.environ.get("COMP_CWORD", 0)) :][:1] == ["="]:
        words.append("=")  # Typer drops it when the cursor is right after it
    # Bash makes a word of each "=" and "@", and replaces only what follows the last.
    words = re.sub(r"\0?([=@]+)\0?", r"\1", "\0".join([*words, incomplete])).split("\0")
    return [text[len(words[-1]) - len(incomplete) :] for text in _candidates(config, words[:-1], words[-1])]


def complete_key(context: Context, incomplete: str) -> list[str]:
    return [text.removesuffix("=") for text in _candidates(_typed(context)[0], [], incomplete)]


def _typed(context: Context) -> tuple[str, list[str]]:
    """The config or run folder on the line so far, and the words after it."""
    given = context.params
    words = [str(given[name]) for name in ("config", "run", "resume") if given.get(name)]
    config, *words = [*words, *(given.get("arguments") or given.get("overrides") or ())] or [""]
    return config, words


def _candidates(config: str, overrides: list[str], start: str) -> list[str]:
    """With none, the shell offers file names. A config's output and mistakes must not land in the line."""
    from ..tools import options

    with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
        return options(config, filter(is_override, overrides)).completions(start) if os.path.exists(config) else []
    return []
