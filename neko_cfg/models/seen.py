"""A network remembers the files that a loaded run trained on, so that the next run is not scored on them."""

from __future__ import annotations

from typing import Any

from ..backend.layers import layers_of

_ATTRIBUTE = "_trained_on"


def note_seen(network: Any, samples: dict[str, Any]) -> None:
    """`samples` is a checkpoint's record. A run that held nothing out, as in pretraining, was meant to see them all."""
    rosters = [roster for dataset in samples.get("training", {}).values() for roster in dataset.values()]
    split = [one for one in rosters if one["names"] and one["digests"] is not None and not one["is_used"].all()]
    vars(network).setdefault(_ATTRIBUTE, []).extend(one["digests"][one["is_used"]] for one in split)


def seen_by(wrapper: Any) -> list[Any]:
    """Arrays of digests."""
    return [digests for layer in layers_of(wrapper).values() for digests in vars(layer).get(_ATTRIBUTE, ())]
