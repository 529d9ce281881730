"""A config as one line for each key: for people to read, and for comparing."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import ConfigError, NeedsBuilding, bounded
from ..references import Resolver
from ..secrets import Secrets
from ..targets import import_name, short_name
from ..text import with_braces
from ..tree import (
    ARGS,
    CONTAINERS,
    EDITS,
    PARTIAL,
    PLAIN_TYPE,
    TARGET,
    KeyPath,
    Node,
    Origin,
    Place,
    bare_value,
    format_path,
    is_call,
)
from ..view import located
from .python_module import PythonModule
from .source_code import Unwritable
from .writing import concealed

_BRIEF_WIDTH = 100


class Line(NamedTuple):
    path: KeyPath
    text: str  # a container's is only its kind
    origin: Origin | None
    value: Any


def leaf_text(value: Any) -> str:
    """The same text for a value whichever format it came from, and in any process."""
    value = bare_value(value)
    if type(value) is str:
        imported = re.fullmatch(r"\$\{(?:lazy_)?import:([\w.]+)\}", value)
        return imported[1] if imported else repr(with_braces(value))
    if value is None or type(value) in (int, float, bool):
        return repr(value)
    if name := import_name(value):
        return ".".join(name)
    module = PythonModule()
    try:
        return module.with_definitions(module.expression(value))
    except Unwritable:
        return re.sub(r" at 0x[0-9a-f]+|neko_cfg_module_\d+\.", "", " ".join(repr(value).split()))


def brief(value: Any) -> str:
    """A value on one short line."""
    if type(value) not in CONTAINERS:
        text = " ".join(leaf_text(value).split("\n"))
    elif is_call(value):
        inner = [*map(brief, value[ARGS][:9])] if type(value.get(ARGS)) in CONTAINERS else []
        inner += [f"{key}={_shallow(item)}" for key, item in value.items() if key not in (TARGET, ARGS)]
        text = f"{short_name(value[TARGET])}({', '.join(inner)})"
    elif type(value) is Node:
        text = "{" + ", ".join(f"{key}: {_shallow(item)}" for key, item in value.items()) + "}"
    else:
        text = ("[%s]" if isinstance(value, list) else "(%s)") % ", ".join(map(_shallow, value[:30]))
    return text if len(text) <= _BRIEF_WIDTH else text[:_BRIEF_WIDTH] + "..."


def _shallow(value: Any) -> str:
    if is_call(value):
        return f"{short_name(value[TARGET])}(...)"
    return ("{...}" if type(value) is Node else "[...]") if type(value) in CONTAINERS and value else brief(value)


def outline(config: Any) -> list[Line]:
    """Positional arguments go by their names where those are known. References stay as written."""
    document, start = located(config)
    resolver = Resolver(concealed(document.root, Secrets(config)), may_run=False)
    first_uses: dict[int, KeyPath] = {}

    def lines(place: Place, path: KeyPath) -> Iterator[Line]:
        if is_call(place.value) and first_uses.setdefault(id(place.value), path) != path:
            yield Line(path, repr(f"${{shared:{format_path(first_uses[id(place.value)])}}}"), place.origin, place.value)
            return
        if type(place.value) is Node and EDITS in place.value:
            with contextlib.suppress(ConfigError, NeedsBuilding):
                place = resolver.follow(place)
        value = place.value
        if type(value) not in CONTAINERS:
            is_name = place.key == TARGET and type(value) is str
            yield Line(path, value if is_name else leaf_text(value), place.origin, value)
            return
        yield Line(path, PLAIN_TYPE[type(value)].__name__, place.origin, value)
        names = resolver.positional_names(place) if is_call(value) and type(value[TARGET]) is not str else ()
        for child in place.children():
            if child.key == ARGS and names and len(names) == len(child.value):
                for name, argument in zip(names, child.children(), strict=True):
                    yield from lines(argument, (*path, name))
            else:
                yield from lines(child, (*path, child.key))

    with bounded():
        return list(lines(resolver.locate(start), ()))


def to_tree(config: Any) -> str:
    """An indented tree, with who set each value."""
    rows: list[tuple[str, Any]] = []
    inline: KeyPath | None = None
    document, start = located(config)
    groups = {group.path: group for group in document.groups if group.files and group.path}
    for path, text, origin, value in outline(config):
        is_container = type(value) in CONTAINERS and text in ("dict", "list", "tuple")
        if not path or (path[-1] in (TARGET, PARTIAL) and type(value) is not Node and path[:-1]) or path[:-1] == inline:
            continue
        if is_container and is_call(value):
            text = short_name(value[TARGET]) + (" (partial)" if value.get(PARTIAL) else "")
            origin = value.origins[TARGET]
        elif is_container and (
            not value or (type(value) is not Node and len(brief(value)) < 60 and "..." not in brief(value))
        ):
            text, inline = brief(value), path
        elif is_container:
            text, origin = "", None
        group = groups.get((*start, *path))
        comment = f"the choice {group.chosen}, {group.origin}" if group else origin
        rows.append((f"{'  ' * (len(path) - 1)}{path[-1]}: {' '.join(text.splitlines())}".rstrip(), comment))
    width = min(max((len(text) for text, _ in rows), default=0), 64)
    return "".join(f"{text:{width}}  # {origin}\n" if origin else f"{text}\n" for text, origin in rows)
