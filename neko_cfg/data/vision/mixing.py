"""MixUp and CutMix."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..chains import DataHandler
from ..collate import select, stack
from ..context import TRAINING, active
from ..errors import DataError
from ..keymap import KeyMapSpec, parse_key_map
from ..sources import Sample
from ..types import Boxes, ImageArray, Keypoints, Mask, as_image, is_image, like, size_of, typed_as, white
from .scene import Scene

_BOTH = ("image -> image", "label -> label")
Hole = tuple[int, int, int, int]  # left, top, right, bottom


class MixUPHandler(DataHandler):
    """Blends a training batch with a shuffled copy of itself, and gives soft labels. Use it as a `batch_handler`.

    With both alphas above 0, each batch gets MixUp or CutMix with even chances. CutMix pastes masks as it does pixels;
    MixUp makes them shares of (classes, height, width). Boxes and points are those of both images.
    """

    batched = True
    is_random = True
    split_idx = TRAINING

    def __init__(
        self,
        num_classes: int,
        alpha: float = 1.0,
        cutmix_alpha: float = 0.0,
        p: float = 1.0,
        key_map_in: KeyMapSpec = _BOTH,
        key_map_out: KeyMapSpec = _BOTH,
    ) -> None:
        is_plain = parse_key_map(key_map_in) == parse_key_map(key_map_out) == parse_key_map(_BOTH)
        super().__init__(*(() if is_plain else (key_map_in, key_map_out)))  # unmapped, it sees all that must move
        self.num_classes, self.alpha, self.cutmix_alpha, self.p = num_classes, alpha, cutmix_alpha, p

    def handle(self, **batch: Any) -> Sample:
        context, image = active(), batch.get("image")
        if not context.is_whole_batch:
            raise DataError("MixUPHandler mixes a batch. Move it from `handler` to `batch_handler`.")
        if not isinstance(image, np.ndarray):
            raise DataError("MixUPHandler needs an entry `image` of one size. Add a Resize, or a key map.")
        image = as_image(image, True) if white(image) > 1 else image  # as floats, it would no longer be taken for one
        generator = np.random.default_rng(context.seed())
        share, partners, hole = np.float32(1), np.arange(len(image)), None
        if generator.random() < self.p and (self.alpha or self.cutmix_alpha):
            partners = generator.permutation(len(image))
            if self.cutmix_alpha and (not self.alpha or generator.random() < 0.5):
                hole = _hole(size_of(image, True), generator.beta(self.cutmix_alpha, self.cutmix_alpha), generator)
            else:
                share = np.float32(generator.beta(self.alpha, self.alpha))
        mixed = {"image": _blended(image, partners, share, hole)}
        scene = Scene(select(batch, 0), False)
        moving = [place[0] for place in scene.companions()] if scene.images else []
        for key in moving:
            if isinstance(scene.entries[key,], (Boxes, Keypoints)):
                mixed |= _of_both(batch, key, partners, hole)
        for key in dict.fromkeys([*moving, "label"]):
            if key in mixed or key not in batch:
                continue
            if key in moving or is_image(batch[key]):
                mixed[key] = self._mixed_pixels(batch[key], partners, share, hole)
            else:
                label = self._shares(batch[key]) if batch[key].ndim == 1 else batch[key]
                own = share if hole is None else _outside(hole, size_of(image, True)).mean()
                mixed[key] = label * own + label[partners] * (1 - own)
        return mixed

    def _shares(self, classes: Any) -> Any:
        if not 0 <= classes.min() <= classes.max() < self.num_classes:
            wrong = classes.max() if classes.max() >= self.num_classes else classes.min()
            raise DataError(f"there is a label {wrong}, but num_classes is {self.num_classes}.")
        return np.eye(self.num_classes, dtype=np.float32)[classes]

    def _mixed_pixels(self, values: Any, partners: Any, share: Any, hole: Hole | None) -> Any:
        if is_image(values) or values.dtype.kind == "f":
            return _blended(values, partners, share, hole)
        if not self.alpha:
            return like(values, np.where(_outside(hole or (0, 0, 0, 0), values.shape[-2:]), values, values[partners]))
        if isinstance(values, Mask) and values.ignore is not None and (values == values.ignore).any():
            raise DataError("MixUp cannot blend a class with an ignored pixel. Use CutMix: alpha=0, cutmix_alpha=1.")
        shares = np.moveaxis(self._shares(np.asarray(values, int)), -1, 1).view(Mask)
        return _blended(shares, partners, share, hole)


def _hole(size: tuple[int, int], share: float, generator: np.random.Generator) -> Hole:
    """A random box that covers about 1 - share."""
    sides = [round(side * (1 - share) ** 0.5) for side in size]
    top, left = (int(generator.integers(whole - side + 1)) for whole, side in zip(size, sides, strict=True))
    return left, top, left + sides[1], top + sides[0]


def _outside(hole: Hole, size: tuple[int, ...]) -> Any:
    kept = np.ones(size, np.float32)
    kept[hole[1] : hole[3], hole[0] : hole[2]] = 0
    return kept


def _blended(values: Any, partners: Any, share: Any, hole: Hole | None) -> Any:
    if hole is not None:
        values = values if isinstance(values, Mask) or values.ndim == 3 else as_image(values, True)
        share = _outside(hole, size_of(values, True))
        share = share[..., None] if isinstance(values, ImageArray) else share
    values = values * np.float32(1 / white(values)) if white(values) > 1 else values
    return values * share + values[partners] * (1 - share)


def _of_both(batch: Sample, key: str, partners: Any, hole: Hole | None) -> Sample:
    """Each sample's boxes or points, and then its partner's, as far as they still show."""
    samples = []
    for index, partner in enumerate(partners):
        scenes = [Scene(select(batch, one), False) for one in dict.fromkeys([index, partner])]
        is_boxes = isinstance(scenes[0].entries[key,], Boxes)
        if hole and len(scenes) > 1:
            cut = _cut_boxes if is_boxes else _hide_points
            cut(scenes[0], key, hole, is_pasted=False)
            cut(scenes[1], key, hole, is_pasted=True)
        places = [(key,), *(scenes[0].labels_of((key,)) if is_boxes else ())]
        rows = {place[0]: [np.asanyarray(scene.entries[place]) for scene in scenes] for place in places}
        samples.append({name: _concatenated(parts) for name, parts in rows.items()})
    return stack(samples)


def _concatenated(parts: list[Any]) -> Any:
    return typed_as(parts[0], np.concatenate([np.asarray(part) for part in parts if len(part)] or parts[:1]))


def _cut_boxes(scene: Scene, key: str, hole: Hole, is_pasted: bool) -> None:
    boxes = scene.entries[key,]
    inside = boxes.clip(hole[:2] * 2, hole[2:] * 2).astype(np.float32)
    scene.entries[key,] = inside if is_pasted else boxes
    shows = (inside[:, 2:] > inside[:, :2]).all(1) if is_pasted else (inside != boxes).any(1)
    scene.keep_boxes((key,), np.asarray(shows))


def _hide_points(scene: Scene, key: str, hole: Hole, is_pasted: bool) -> None:
    points = scene.entries[key,].copy()
    if points.shape[-1] < 3:
        raise DataError(f"CutMix hides some points, so {key!r} needs a third column, for their visibility.")
    is_inside = ((points[..., :2] + 0.5 >= hole[:2]) & (points[..., :2] + 0.5 < hole[2:])).all(-1)
    points[..., 2] *= is_inside == is_pasted
    scene.entries[key,] = points
