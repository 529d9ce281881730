"""A merged config: the tree, and the files that it came from."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any

from .errors import ConfigError
from .merge import Merger, with_successors
from .references import Resolver
from .text import shared_path
from .tree import UNKNOWN, Node, Place, container, nested


class Document:
    def __init__(self) -> None:
        self.root: Any = container(Node, (), {})
        self.files: dict[str, str] = {}  # the text of each file that was read
        self.source_file: str | None = None  # if that file and the overrides give this very tree
        self.overrides: list[str] = []
        self.side_effects: list[Any] = []  # top-level statements that a written config must repeat
        self.views: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.version = 0
        # Calls that reading a text had to make, so that building agrees with what was read.
        self.scalars: dict[int, tuple[Node, Any]] = {}

    def apply(self, child: Any, kept: Iterable[Any] = ()) -> None:
        """Lay one more child over the tree. `kept` are parts of the tree that the child uses as they are."""
        self.version += 1
        self.scalars.clear()
        merger = Merger(kept=kept)
        waiting = [child]
        for layer in waiting:
            self.root = merger.merge(self.root or None, Place(layer))
            if merger.successors:
                self.root = with_successors(Place(self.root), merger.successors, {})
            waiting += [self._at_shared_object(edit) for edit in merger.through_aliases]
            merger.successors, merger.through_aliases = {}, []

    def __deepcopy__(self, memo: dict[int, Any]) -> Document:
        """A tree of its own, with the same finished objects at its leaves."""
        other = Document()
        other.apply(self.root)
        other.files, other.overrides, other.source_file = dict(self.files), list(self.overrides), self.source_file
        other.side_effects = self.side_effects
        return other

    def _at_shared_object(self, edit: Place) -> Any:
        resolver = Resolver(self.root)
        alias = resolver.locate(edit.path)
        if "$" in (shared_path(alias.value) or ""):
            raise ConfigError.at(
                edit, "cannot edit through a reference with a computed path.", "edit the object itself."
            )
        return nested(resolver.follow(alias).path, edit.value, edit.origin or UNKNOWN)
