"""A merged config: the tree, and the files that it came from."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from .errors import ConfigError
from .merge import Merger
from .open_groups import OpenGroup, OpenGroups
from .references import Resolver
from .surroundings import Surroundings
from .text import shared_path
from .tree import CONTAINERS, UNKNOWN, KeyPath, Node, Place, container, is_call, nested, parse_path, rebuilt, walk

if TYPE_CHECKING:
    from .groups import Group


class Document:
    def __init__(self) -> None:
        self.root: Any = container(Node, (), {})
        self.files: dict[str, str] = {}  # the text of each file that was read
        self.source_file: str | None = None  # if that file and the overrides give this very tree
        self.overrides: list[str] = []
        self.groups: list[Group] = []
        self.open_groups: OpenGroups | None = None  # only while loading
        self.hydra: dict[str, Any] = {}  # Hydra's own settings by dotted key, and its groups that were left out
        self.timeless: dict[str, str] = {}  # for each text with the time of loading in it, the same at a fixed time
        self.notes: list[str] = []  # what was left out of the files, for `neko check` to say
        self.surroundings = Surroundings()
        self.views: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.version = 0
        self.has_positions = False  # whether its calls may have another order than its keys
        # Calls that reading a text had to make, so that building agrees with what was read.
        self.scalars: dict[int, tuple[Node, Any]] = {}

    def apply(self, child: Any, kept: Iterable[Any] = ()) -> None:
        """Lay one more child over the tree. `kept` are parts of the tree that the child uses as they are."""
        self.version += 1
        self.scalars.clear()
        merger = Merger(kept=kept, groups=self.open_groups)
        self.root = merger.merge(self.root or None, Place(child))
        self.settle(merger)

    def settle(self, merger: Merger) -> None:
        """Carry a merger's changes of shared objects to all their uses."""
        while merger.successors or merger.through_aliases:
            if merger.successors:
                self.root, merger.successors = _with_successors(Place(self.root), merger.successors, {}), {}
            else:
                edit = self._at_shared_object(merger.through_aliases.pop(0))
                self.root = merger.merge(self.root, Place(edit))
        self.has_positions |= merger.has_positions

    def replace_texts(self, change: Callable[[str], Any]) -> None:
        """Put what `change` gives in the place of each text. Equal texts may be one object, and fare alike."""
        texts = [place.value for place in walk(Place(self.root)) if type(place.value) is str]
        if changed := {id(text): new for text in texts if (new := change(text)) is not text}:
            self.root = _with_successors(Place(self.root), changed, {})

    def __deepcopy__(self, memo: dict[int, Any]) -> Document:
        """A tree of its own, with the same finished objects at its leaves."""
        other = Document()
        other.apply(self.root)
        other.files, other.overrides, other.source_file = dict(self.files), list(self.overrides), self.source_file
        other.surroundings, other.groups, other.notes = self.surroundings, self.groups, self.notes
        other.timeless, other.hydra = self.timeless, self.hydra
        return other

    def _at_shared_object(self, edit: Place) -> Any:
        resolver = Resolver(self.root)
        alias = resolver.locate(edit.path)
        if "$" in (shared_path(alias.value) or ""):
            raise ConfigError.at(
                edit, "cannot edit through a reference with a computed path.", "edit the object itself."
            )
        try:
            path = resolver.follow(alias).path
        except ConfigError:
            path = parse_path(shared_path(alias.value) or "") or ()
            if not (self.open_groups and type(reach(self.root, path).value) is OpenGroup):
                raise
        return nested(path, edit.value, edit.origin or UNKNOWN)


def reach(root: Any, steps: KeyPath) -> Place:
    """The place that `steps` lead to, or the last one on the way that exists. No reference is followed."""
    resolver = Resolver(root, may_run=False)
    place = resolver.root
    with contextlib.suppress(ConfigError):
        for step in steps:
            place = resolver.step(place, step)
    return place


def _with_successors(place: Place, successors: dict[int, Any], done: dict[int, Any]) -> Any:
    """The tree with every use of a superseded object pointing to its successor."""
    value = successors.get(id(place.value), place.value)
    if type(value) not in CONTAINERS:
        return value
    if id(value) not in done:
        made = rebuilt(place.holding(value), lambda child: _with_successors(child, successors, done))
        if is_call(value):
            value.update(made)
        elif value.original is not None:
            made.original = value.original
        done[id(value)] = value if is_call(value) else made
    elif is_call(value):
        value.shared = True
    return done[id(value)]
