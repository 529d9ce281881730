"""Which keys refer to which, found without running any resolver."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from ..errors import ConfigError, NeedsBuilding
from ..references import Resolver
from ..text import SIMPLE_REFERENCE, has_reference, with_braces
from ..tree import COPY, KeyPath, Place, walk

_NAMED_PATH = re.compile(r"\$\{\s*(?:shared|oc\.select|oc\.dict\.\w+)\s*:\s*([^\s,${}]+)")

Links = dict[KeyPath, dict[KeyPath, Place]]


def links_of(root: Any) -> Links:
    """For the path of each reference, the places that it names."""
    resolver = Resolver(root, may_run=False)
    links: Links = {}
    resolver.on_reference = lambda user, used: links.setdefault(user.path, {}).update({used.path: used})
    for place in walk(resolver.root):
        if has_reference(place.value):
            place = place.parent.holding(place.value) if place.key == COPY and place.parent else place
            text = with_braces(place.value)
            for path in SIMPLE_REFERENCE.findall(text) + _NAMED_PATH.findall(text):
                with contextlib.suppress(ConfigError, NeedsBuilding):
                    resolver.referent(place, path)
            if text.count("${") > 1:  # one path may be computed from another
                with contextlib.suppress(ConfigError, NeedsBuilding):
                    resolver.follow(place)
    return links
