"""A merged config as YAML or JSON."""

from __future__ import annotations

import json
import os
import pathlib
from typing import Any

import yaml

from ..errors import bounded, collector_paused
from ..readers.placeholders import filled
from ..readers.yaml_file import EXPONENT, TAG
from ..secrets import Secrets
from ..targets import import_name
from ..tree import (
    CONTAINERS,
    EDITS,
    HYDRA_DEFAULTS,
    MINDFORMERS_BASE,
    PLAIN_TYPE,
    SCALARS,
    TARGET,
    ListNode,
    Node,
    Place,
    format_path,
    is_call,
)
from .source_code import ALTERED_SECRET, Unwritable
from .writing import refusal, standalone, thawed


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver(TAG + "float", EXPONENT, list("-+0123456789"))
_Dumper.add_representer(tuple, lambda dumper, items: dumper.represent_sequence(TAG + "python/tuple", items))
_Dumper.add_multi_representer(
    pathlib.Path, lambda dumper, path: dumper.represent_sequence(TAG + "python/object/apply:pathlib.Path", [str(path)])
)


def to_yaml(config: Any) -> str:
    """YAML that loads to an equal config. Targets become dotted paths, and other named objects `${import:...}`."""
    with bounded(), collector_paused():
        return yaml.dump(_plain(config, "YAML"), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def to_json(config: Any) -> str:
    """As `to_yaml`, but for other programs to read: tuples become lists, and keys and paths become text."""
    with bounded(), collector_paused():
        return json.dumps(_plain(config, "JSON"), indent=2, ensure_ascii=False, default=str) + "\n"


def _plain(config: Any, form: str) -> Any:
    first_uses: dict[int, Place] = {}
    secrets = Secrets(config)

    def convert(written: Place) -> Any:
        try:
            place = thawed(written)
            value = place.value
            if is_call(value) and first_uses.setdefault(id(value), place) is not place:
                return _shared(first_uses[id(value)])
            if type(value) not in CONTAINERS:
                return _leaf(place, secrets)
            if type(value) is not Node:
                return PLAIN_TYPE[type(value)](map(convert, place.children()))
            is_dialect = MINDFORMERS_BASE in value or (form == "YAML" and type(value.get(HYDRA_DEFAULTS)) is ListNode)
            if any(type(key) not in SCALARS for key in value) or (not place.path and is_dialect):
                raise Unwritable("one of its keys would read differently")
            if any(type(key) is str and secrets.redact(key) != key for key in value):
                raise Unwritable("one of its keys holds a secret")
            return {child.key: convert(child) for child in place.children()}
        except Unwritable as reason:
            raise refusal(written, reason, form) from None

    return convert(standalone(config))


def _shared(first: Place) -> str:
    path = format_path(first.path)
    if EDITS in first.path or any(symbol in path for symbol in "${}<>\\") or path != path.strip():
        raise Unwritable(f"it is shared with {path}, which no reference can name")
    return f"${{shared:{path}}}"


def _leaf(place: Place, secrets: Secrets) -> Any:
    value = place.value
    if isinstance(value, (bytes, pathlib.Path)) and secrets.redact(text := os.fsdecode(value)) != text:
        raise Unwritable("it holds a secret, and only plain text can refer to one")
    if type(value) is str and secrets.is_disguised_in(value):
        raise Unwritable(ALTERED_SECRET)
    if type(value) is str and filled(value, "") != value:
        raise Unwritable("its {{...}} would be filled in")
    if type(value) in SCALARS or type(value) is bytes or isinstance(value, pathlib.Path):
        return value
    if name := import_name(value):
        return ".".join(name) if place.key == TARGET else f"${{import:{'.'.join(name)}}}"
    raise Unwritable(
        f"{getattr(value, '__qualname__', None) or f'a {type(value).__name__} object'} cannot be imported by name"
    )
