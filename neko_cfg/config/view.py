"""What users hold: a window on one part of a document, to read and to assign through."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterable, Iterator, MutableMapping, MutableSequence
from contextlib import suppress
from typing import Any

from .capture import Capture, HasTree
from .construction import Construction
from .document import Document
from .errors import ConfigError, MissingKeyError, bounded
from .references import Resolver
from .tree import (
    DELETE,
    UNKNOWN,
    KeyPath,
    ListNode,
    Node,
    Origin,
    Place,
    TupleNode,
    bare_value,
    is_text,
    nested,
    replacing,
    sequence,
    with_origins,
)
from .walker import Walker


class View(HasTree):
    """Holds a key path, not a node, so that it shows the document as it now is.

    If what it shows is replaced or moved, it keeps that, as a Python variable would.
    """

    __slots__ = ("__weakref__", "_document", "_path")
    _document: Document
    _path: KeyPath

    def __init__(self, document: Document, path: KeyPath = ()) -> None:
        object.__setattr__(self, "_document", document)
        object.__setattr__(self, "_path", path)
        document.views[id(self)] = self

    def __reduce__(self) -> Any:
        return _unpickled, (type(self), self._document.root, self._path)

    def _resolver(self) -> Resolver:
        document = self._document
        return Resolver(document.root, lambda place: Construction(document, document.scalars).visit(place))

    def _place(self) -> Place:
        resolver = self._resolver()
        return resolver.follow(resolver.locate(self._path))

    def _as_tree(self) -> Any:
        return self._place().value

    def __getitem__(self, key: Any) -> Any:
        with bounded():
            resolver = self._resolver()
            written = resolver.locate((*self._path, key))
            value = resolver.follow(written).value
        if type(value) is Node:
            return Config(self._document, written.path)
        if type(value) in (ListNode, TupleNode):
            items = ConfigList(self._document, written.path)
            return items if type(value) is ListNode else tuple(items)
        return bare_value(value)

    def __setitem__(self, key: Any, value: Any) -> None:
        origin = _caller()
        tree = Capture().tree(value, origin)
        if type(tree) is Node:  # assignment replaces, where a child's dict would merge
            tree = replacing(tree, origin)
        path = (*self._path, key)
        shifts = isinstance(self, ConfigList) and is_text(value, DELETE)
        self._assign(path, tree, origin, self._path if shifts else path)

    def _assign(self, path: KeyPath, tree: Any, origin: Origin, stale: KeyPath, kept: Iterable[Any] = ()) -> None:
        document, before = self._document, None
        for view in list(document.views.values()):
            if view._path[: len(stale)] == stale and len(view._path) > len(self._path):
                before = before or copy.deepcopy(document)
                del document.views[id(view)]
                View.__init__(view, before, view._path)
        document.apply(nested(path, tree, origin), kept)
        document.source_file = None

    def __delitem__(self, key: Any) -> None:
        if not isinstance(key, slice):
            self._resolver().locate((*self._path, key))
        self[key] = DELETE

    def __len__(self) -> int:
        return len(self._place().value)

    def __eq__(self, other: object) -> bool:
        return bool(to_dict(self) == (to_dict(other) if isinstance(other, View) else other))

    def __repr__(self) -> str:
        """As written and with no secret, since it may reach a log."""
        from .secrets import redact

        return redact(f"{type(self).__name__}({self._as_tree()!r})", self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return type(self)(copy.deepcopy(self._document), self._path)

    def __copy__(self) -> Any:
        return self.__deepcopy__({})


class Config(View, MutableMapping[Any, Any]):
    """A dict or a call. Keys read as attributes or items, with references resolved."""

    __slots__ = ()

    def __getattr__(self, key: str) -> Any:
        if key.startswith("__") or key in View.__slots__:
            raise AttributeError(key)
        return self[key]

    def __setattr__(self, key: str, value: Any) -> None:
        self[key] = value

    def __delattr__(self, key: str) -> None:
        del self[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._place().value))

    def __contains__(self, key: object) -> bool:
        place = self._place()
        return key in place.value or key in self._resolver().positional_names(place)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def __dir__(self) -> list[str]:
        return [key for key in self if isinstance(key, str)]


class ConfigList(View, MutableSequence[Any]):
    """A list of the config."""

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        try:
            return super().__getitem__(index)
        except MissingKeyError as error:
            raise _MissingIndexError(error.problem, origin=error.origin, fix=error.fix) from None

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            raise ConfigError(
                "a slice of a config's list cannot be changed.", fix="assign the whole list, or one item."
            )
        super().__setitem__(range(len(self))[index], value)

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def insert(self, index: int, value: Any) -> None:
        origin, items = _caller(), with_origins(self._as_tree())
        kept = [item for item, _ in items]
        items.insert(index, (Capture().tree(value, origin), origin))
        self._assign(
            self._path,
            sequence(ListNode, items),
            origin,
            self._path if index < len(kept) else (*self._path, index),
            kept,
        )


class _MissingIndexError(ConfigError, IndexError):
    pass


def _caller() -> Origin:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__") in (__name__, "collections.abc"):
        frame = frame.f_back
    return Origin(frame.f_code.co_filename, frame.f_lineno)


def located(value: Any) -> tuple[Document, KeyPath]:
    """The document that a view looks into. Any other value becomes a document of its own."""
    if isinstance(value, View):
        return value._document, value._path
    path: KeyPath = ()
    if "omegaconf" in sys.modules and hasattr(type(value), "_get_root"):
        while value._get_parent() is not None:  # its references reach the whole config
            path, value = (value._key(), *path), value._get_parent()
    document = Document()
    document.apply(Capture().tree(value, UNKNOWN))
    return document, path


def _unpickled(kind: type[View], root: Any, path: KeyPath) -> View:
    return kind(located(root)[0], path)


def to_dict(config: Any) -> Any:
    """Plain dicts, lists and tuples, with references resolved and calls unbuilt."""
    with bounded():
        if type(config) is tuple:
            return tuple(to_dict(item) if isinstance(item, (View, tuple)) else item for item in config)
        document, path = located(config)
        resolver = Resolver(document.root)
        return Walker(resolver).visit(resolver.locate(path))


def to_omegaconf(config: Any) -> Any:
    """The config as OmegaConf containers, with references kept and targets as dotted paths."""
    from .exchange import mirror

    with bounded():
        document, path = located(config)
        converted = mirror(Resolver(document.root))
        for key in path:
            converted = converted[key]
        return converted


def timeless(config: Config) -> Config:
    """The config as if Hydra's `${now:}` had given a fixed time, so that two loads of it can be told to be the same."""
    document, path = located(config)
    if not document.timeless:
        return config
    document = copy.deepcopy(document)
    document.replace_texts(lambda text: document.timeless.get(text, text))
    return Config(document, path)


def error_at(config: Any, path: KeyPath, problem: str, fix: str = "") -> ConfigError:
    """An error that points to whoever set the deepest part of `path` that exists."""
    document, start = located(config)
    resolver, path = Resolver(document.root), (*start, *path)
    for length in range(len(path), 0, -1):
        with suppress(ConfigError):
            return ConfigError(problem, path=path, origin=resolver.locate(path[:length]).origin, fix=fix)
    return ConfigError(problem, path=path, origin=next(map(Origin, document.files), None), fix=fix)
