"""A network remembers the files that a loaded run trained on, so that the next run is not scored on them."""

from __future__ import annotations

from typing import Any

from ..backend.layers import layers_of
from ..data.roster import Roster

_ATTRIBUTE = "_trained_on"


def note_seen(network: Any, samples: dict[str, Any]) -> None:
    """`samples` is a checkpoint's record. A run that held nothing out, as in pretraining, was meant to see them all."""
    rosters = [Roster(**roster) for dataset in samples.get("training", {}).values() for roster in dataset.values()]
    split = [one for one in rosters if one.names and one.digests is not None and not one.is_used.all()]
    vars(network).setdefault(_ATTRIBUTE, []).extend(split)


def seen_by(wrapper: Any) -> list[Roster]:
    return [roster for layer in layers_of(wrapper).values() for roster in vars(layer).get(_ATTRIBUTE, ())]
