"""`dict(type="Name", ...)` as another spelling of a call, in the places where it means one."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterable
from typing import Any

from ..config.construction import import_custom_modules
from ..config.errors import ConfigError, NeedsBuilding
from ..config.references import Resolver
from ..config.tree import CONTAINERS, PARTIAL, TARGET, KeyPath, Node, Place, TupleNode, bare_value, walk
from ..config.view import Config, located
from . import stock, table

TYPE = "type"

_ARGUMENT_KINDS = {
    "model": "models",
    "loss": "loss",
    "metrics": "metric",
    "dataset": "dataset",
    "source": "source",
    "sampler": "sampler",
}


def typed_slots(config: Config, slots: Iterable[tuple[KeyPath, tuple[str, ...]]]) -> Config:
    """The config with each `type` dict at these key paths turned into a call.

    With each path come the kinds that win there when several have a name.
    """
    if not any(place.key == TYPE for place in walk(Place(located(config)[0].root))):
        return config
    converted = copy.deepcopy(config)
    resolver = Resolver(located(converted)[0].root, may_import=True)
    with contextlib.suppress(ConfigError):  # like all mistakes here, left for checking or building to report
        import_custom_modules(resolver)
    for path, preferred in slots:
        with contextlib.suppress(ConfigError, NeedsBuilding):
            written = resolver.locate(path)
            was_typed = is_typed(resolver.follow(written).value)
            convert(resolver, written, preferred)
            if was_typed and preferred == ("optimizer",):
                node = resolver.follow(written).value
                node[PARTIAL], node.origins[PARTIAL] = True, node.origins[TARGET]
    return converted


def is_typed(value: Any) -> bool:
    return type(value) is Node and TYPE in value and TARGET not in value


def convert(resolver: Resolver, written: Place, preferred: tuple[str, ...], only: bool = False) -> None:
    """Turn `type` dicts into calls, in place. The arguments of our own classes are slots too; others' are not."""
    place = resolver.follow(written)
    node = place.value
    if type(node) not in CONTAINERS:
        return
    if written.parent and type(written.parent.value) is not TupleNode and place.path == written.path:
        written.parent.value[written.key] = node  # a reference gives way to its copy, which is what changes
    if is_typed(node):
        name = resolver.follow(place.child(TYPE)).value
        name = bare_value(name)
        if isinstance(name, str) and ":" not in name and "." not in name:
            kinds = preferred if only else [kind for kind in preferred if table.candidates(name, [kind])]
            name = f"{kinds[0]}:{name}" if kinds else name
        node[TARGET], node.origins[TARGET] = name, node.origins[TYPE]
        del node[TYPE]
    with contextlib.suppress(ConfigError, NeedsBuilding):
        is_call = type(node) is Node and TARGET in node
        if not is_call or str(getattr(resolver.target_of(place.child(TARGET)), "__module__", "")).startswith(
            "neko_cfg."
        ):
            for child in place.children():
                kinds = (_ARGUMENT_KINDS.get(child.key, stock.STEP_KIND),) if is_call else preferred
                with contextlib.suppress(ConfigError, NeedsBuilding):
                    convert(resolver, child, kinds, only and not is_call)
