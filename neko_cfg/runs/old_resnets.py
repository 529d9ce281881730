"""A ResNet in a run of format 1 had the pool that is now `stem_pool="same"`, and its config gets that argument."""

from __future__ import annotations

from ..config.tree import TARGET, Place, is_call, walk
from ..config.view import Config, located


def name_old_pools(config: Config) -> None:
    """A call that the config does not show, as in a user's module, asks `began_in_format_1` instead."""
    document, _ = located(config)
    source = document.source_file
    for path in [place.path for place in walk(Place(document.root)) if _is_resnet(place.value)]:
        call = Config(document, path)
        if call.get("small_images") is not True:
            call.setdefault("stem_pool", "same")
    document.source_file = source  # which an assignment forgets; this one is made again on each load


def _is_resnet(value: object) -> bool:
    target = value[TARGET] if is_call(value) else None  # type: ignore[index]
    is_ours = getattr(target, "__module__", "").startswith("neko_cfg.models")
    return is_ours and getattr(target, "__name__", "") in ("resnet18", "ResNet")
