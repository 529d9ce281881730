"""The one table of names, by kind."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..config.errors import ConfigError, nearest, suggest
from ..config.python.modules import MODULE_PREFIX
from ..config.tree import Origin
from . import stock
from .edition import has_mindspore
from .kinds import ModuleType


class Entry(NamedTuple):
    target: Any
    origin: Origin


REGISTERED: dict[str, dict[str, Entry]] = {kind: {} for name, kind in vars(ModuleType).items() if name.isupper()}


def add(target: Any, kind: str, name: str | None = None, force: bool = False) -> Any:
    """Register a class or function. It hides a stock name, but clashes with another that was registered."""
    frame: Any = sys._getframe()
    while frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    origin, name = Origin(frame.f_code.co_filename, frame.f_lineno), name or getattr(target, "__name__", None)
    if not callable(target) or not isinstance(kind, str) or not isinstance(name, str):
        fix = "register a class or a function, under a kind such as 'models', with a name if it has none."
        raise ConfigError(f"cannot register {target!r} under {kind!r}.", origin=origin, fix=fix)
    earlier = REGISTERED.setdefault(kind, {}).get(name)
    if earlier and not force and not _is_redefinition(earlier, Entry(target, origin)):
        problem = f"{kind}:{name} is already {_described(earlier.target)}, so it cannot be {_described(target)}."
        fix = "give one an alias, or pass force=True to replace the first."
        raise ConfigError(problem, origin=origin, fix=fix, related=[("the first is registered at", earlier.origin)])
    REGISTERED[kind][name] = Entry(target, origin)
    return target


def _is_redefinition(old: Entry, new: Entry) -> bool:
    """Running a notebook cell or a config again makes the same definition anew."""
    names = {getattr(entry.target, "__qualname__", id(entry.target)) for entry in (old, new)}
    modules = {getattr(entry.target, "__module__", None) for entry in (old, new)}
    # Each load of a config has a module name of its own.
    is_config = old.origin.file == new.origin.file and all(str(name).startswith(MODULE_PREFIX) for name in modules)
    return (
        len(names) == 1
        and (len(modules) == 1 or is_config)
        and (old.origin == new.origin or "<lambda>" not in str(names))
    )


def _described(target: Any) -> str:
    return f"{getattr(target, '__module__', '')}.{getattr(target, '__qualname__', target)}"


def kinds() -> list[str]:
    return list(dict.fromkeys([*REGISTERED, *stock.KINDS, *stock.plugins()]))


def _registered(kind: str) -> stock.Loaders:
    return {name: lambda entry=entry: entry.target for name, entry in REGISTERED.get(kind, {}).items()}  # type: ignore[misc]


def _offered(kind: str) -> stock.Loaders:
    return stock.plugins().get(kind, {})


# Earlier tiers hide later ones, which then need not be imported.
_TIERS = (_registered, _offered, stock.own_names, stock.mindspore_names)


def names(kind: str) -> stock.Loaders:
    if kind not in kinds():
        raise ConfigError(f"there is no kind {kind!r}.", fix=suggest(kind, kinds()))
    return {name: load for tier in reversed(_TIERS) for name, load in tier(kind).items()}


def candidates(name: str, among: Iterable[str] | None = None) -> dict[str, Any]:
    """What `name` is in each kind that has it."""
    found: dict[str, Any] = {}
    for tier in _TIERS:
        searched = among or (REGISTERED if tier is _registered else kinds())
        found |= {kind: loaders[name]() for kind in searched if name in (loaders := tier(kind))}
        if found and (among or stock.STEP_KIND not in found or tier is not stock.own_names):
            break
    return found


def find(name: str, kind: str | None = None) -> Any:
    """What `Name` or `kind:Name` stands for."""
    if ":" in name:
        kind, _, name = name.partition(":")
    found = candidates(name, [kind] if kind else None)
    if len(set(map(id, found.values()))) > 1:
        choices = " or ".join(f"{kind}:{name} ({_described(target)})" for kind, target in found.items())
        raise ConfigError(f"{name!r} is registered under more than one kind.", fix=f"write {choices}.")
    if not found:
        raise _unknown(name, kind)
    return next(iter(found.values()))


def _unknown(name: str, kind: str | None) -> ConfigError:
    known = names(kind) if kind else {known: None for each in kinds() for known in names(each)}
    hints = [f"did you mean {' or '.join(map(repr, close))}?" for close in [nearest(name, known, 0.7)[:3]] if close]
    hints += [f"The kind {other!r} has it: write {other}:{name}." for other in (candidates(name) if kind else ())][:2]
    fix = " ".join(hints) or "import the module that registers it (custom_imports does), or give a dotted path."
    fix += "" if hints or has_mindspore() else " The trainer's and MindSpore's names are not in neko-cfg-lite."
    return ConfigError(f"nothing is registered as {name!r}{f' under {kind!r}' if kind else ''}.", fix=fix)


def registrations(name: str) -> list[tuple[Any, ...]]:
    """The calls that would register a user's name again in another process."""
    bare = name.rpartition(":")[2]
    return [(add, entries[bare].target, kind, bare) for kind, entries in REGISTERED.items() if bare in entries]
