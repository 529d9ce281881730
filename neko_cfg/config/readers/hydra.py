"""Hydra 1.3 projects: composing their files as OmegaConf merges them, and leaving Hydra's own settings out."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from datetime import datetime
from typing import Any

from .. import limits
from ..document import Document, reach
from ..errors import ConfigError, NeedsBuilding
from ..files import Files
from ..groups import Group
from ..merge import Merger
from ..overrides import Override
from ..references import Resolver
from ..text import escape, has_reference
from ..tree import BASE, CONTAINERS, REQUIRED, Node, Place, container, is_text, nested, rebuilt, walk
from ..values import parse_value
from .hydra_defaults import HYDRA, Defaults

_OUTPUT_FOLDER = "outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}"
_FIXED_TIME = datetime(2000, 1, 1)
_OWN_VALUE = re.compile(r"(?<!\\)\$\{\s*(now|hydra)\s*:\s*([^${}]*?)\s*\}")
_TEXT_TO_HYDRA = re.compile(r"\\*\$<|\A\\*---\Z")


class Hydra:
    """The Hydra files of one load. `roots` are where an override's file is sought."""

    def __init__(self, files: Files, roots: list[str], needs_choices: bool) -> None:
        self._files, self._roots, self._needs_choices = files, roots, needs_choices
        self._groups: list[Group] = []
        self._left_out: list[str] = []
        self._notes: list[str] = []
        self._started = datetime.now()
        self._values = 0

    def compose(self, tree: Node, file: str, overrides: list[Override] | None) -> Node:
        """The tree of a file with a defaults list. It removes from `overrides` those that concern its groups."""
        defaults = Defaults(self._files, tree, file, self._roots, self._needs_choices)
        root = container(Node, (), {})
        for package, content, origin in defaults.parts([] if overrides is None else overrides):
            child = self._as_child(Place(nested(package, content, origin)), Place(root))
            # A merger that is told of no signatures replaces `_args_` whole, as Hydra does.
            root = Merger(target_of=lambda place: None).merge(root, Place(child))
        self._groups += defaults.groups if overrides is not None else []
        self._left_out += defaults.left_out
        self._notes += defaults.notes
        return root

    def _as_child(self, place: Place, below: Place | None) -> Any:
        """The tree that does to ours what OmegaConf's merge does with `place`. `below` is what it lands on."""
        value = place.value
        if type(value) is str:
            return _TEXT_TO_HYDRA.sub(lambda found: escape(found[0]), value)
        if type(value) not in CONTAINERS:
            return value
        if type(value) is Node and BASE in value:
            fix = "list the file under `defaults`, as `- folder@key: name`."
            raise ConfigError.at(place.child(BASE), "is not read in a file of a Hydra project.", fix)
        self._values += len(value)
        if self._values > limits.COPIED_VALUES:
            problem = f"the defaults lists expand to more than {limits.COPIED_VALUES:,} values."
            raise ConfigError.at(place, problem, "nest fewer of them.")
        if not (below and type(value) is type(below.value) is Node):
            return rebuilt(place, lambda child: self._as_child(child, None))
        kept = {}
        for child in place.children():
            inherited = below.child(child.key) if child.key in below.value else None
            is_missing = is_text(child.value, REQUIRED)
            if inherited and has_reference(inherited.value) and (is_missing or type(child.value) is Node):
                inherited = _copied_now(inherited, is_replaced=not is_missing)
            if not (inherited and is_missing):  # to OmegaConf, "???" overwrites nothing
                kept[child.key] = self._as_child(child, inherited)
        return container(Node, kept, value.origins)

    def finish(self, document: Document, overrides: list[Override]) -> None:
        """Apply the remaining overrides, take the `hydra` node out, and fill in `${now:}` and `${hydra:}`."""
        for override in overrides:
            if re.match(r"\{\s*\w+\s*:", override.text) and type(parse_value(override.text)) is str:
                fix = """quote the keys, as in {"a": 1}, or set each key with an override of its own."""
                raise ConfigError("Hydra's way to write a dict is not read.", origin=override.origin, fix=fix)
            if override.steps[0] == HYDRA and not override.sign:  # Hydra has keys there that no file sets
                override.sign = "+"
            override.apply(document)
        document.groups = [*self._groups, *document.groups]
        settings = document.root.pop(HYDRA, None)
        keys = [f"{HYDRA}.{key}" for key in settings if key != "searchpath"] if type(settings) is Node else []
        if left_out := list(dict.fromkeys([*keys, *self._left_out])):
            self._notes.append(f"These concern Hydra's own launcher, and are left out: {', '.join(left_out)}.")
        document.notes += self._notes
        leaves = (place for place in walk(Place(settings)) if place.path and type(place.value) not in CONTAINERS)
        own = {".".join(map(str, place.path)): place.value for place in leaves}
        own |= {f"runtime.choices.{group.key}": group.chosen for group in self._groups}
        document.hydra = dict.fromkeys(self._left_out) | own
        self._fill_in(document, settings)

    def _fill_in(self, document: Document, settings: Any) -> None:
        every = [*(place.value for place in walk(Place(document.root))), *document.hydra.values()]
        filled = {text: self._filled(text, settings) for text in every if type(text) is str and _OWN_VALUE.search(text)}
        self._started = _FIXED_TIME
        pairs = ((now, self._filled(text, settings)) for text, now in filled.items())
        document.timeless = {now: fixed for now, fixed in pairs if now != fixed}
        document.hydra |= {
            key: filled[text] for key, text in document.hydra.items() if type(text) is str and text in filled
        }
        document.replace_texts(lambda text: filled.get(text, text))

    def _filled(self, text: str, settings: Any, inside: tuple[str, ...] = ()) -> Any:
        """The text with Hydra's own values, as far as they are known. Reading one that is not gives an error."""

        def value_of(found: re.Match[str]) -> Any:
            name, argument = found[1], found[2]
            if name == "now":
                return found[0] if _has_own_clock() else escape(self._started.strftime(argument.strip("'\"")))
            value = None if argument in inside else self._setting(argument, settings, (*inside, argument))
            return found[0] if value is None else value

        whole = _OWN_VALUE.fullmatch(text)
        return value_of(whole) if whole else _OWN_VALUE.sub(lambda found: str(value_of(found)), text)

    def _setting(self, key: str, settings: Any, inside: tuple[str, ...]) -> Any:
        if key == "runtime.cwd":
            return escape(os.getcwd())
        if key == "runtime.output_dir":
            folder = str(self._setting("run.dir", settings, inside))
            if not has_reference(folder):
                return os.path.abspath(folder)
            quoted = folder.replace("'", "\\'") if "'" not in "".join(re.findall(r"\$\{.*\}", folder)) else folder
            return f"${{path.absolute:'{quoted}'}}"
        if key.startswith("runtime.choices."):
            return next((group.chosen for group in self._groups if key == f"runtime.choices.{group.key}"), None)
        steps = tuple(key.split("."))
        place = reach(settings, steps)
        value = place.value if place.path == steps else _OUTPUT_FOLDER if key == "run.dir" else None
        if type(value) is str:
            return self._filled(value, settings, inside)
        return None if type(value) in CONTAINERS else value


def _copied_now(reference: Place, is_replaced: bool) -> Place:
    """OmegaConf merges with the container that a reference stands for at that moment, not with its final value."""
    above = list(reference.lineage())
    parent, root = above[1], above[-1]
    value = None
    with contextlib.suppress(ConfigError, NeedsBuilding):
        value = Resolver(root.value).follow(reference).value
    if type(value) in CONTAINERS or is_replaced:
        parent.value[reference.key] = value if type(value) in CONTAINERS else None
    return parent.child(reference.key)


def _has_own_clock() -> bool:
    """Whether the program has registered a resolver `now`, which then serves."""
    return "omegaconf" in sys.modules and bool(sys.modules["omegaconf"].OmegaConf.has_resolver("now"))
