"""Other libraries' image operations, as steps.

To learn where one sends pixels, it is also given a picture of each pixel's own row and column. Masks follow that.
"""

from __future__ import annotations

import copy
import re
from typing import Any

import numpy as np

from ..context import TRAINING, Context, seeded_globals
from ..errors import DataError
from ..pipeline import ADAPTERS
from ..types import MASK_KEYS, Boxes, ImageArray, Keypoints, TensorImage, channels_last, is_mask
from .motions import Motion, from_corner, is_mirror_image, move_image, move_mask, set_boxes, set_points
from .scene import Place, Scene, key_of
from .steps import SceneStep

_FIRST = 1000  # the number of the first row and column, above any value that an operation pads with


def _coordinates(size: tuple[int, int]) -> Any:
    return np.ascontiguousarray(np.indices(size, np.float32).transpose(1, 2, 0)) + _FIRST


class _Traced(Motion):
    """From what an operation has made of `_coordinates`."""

    def __init__(self, moved: Any) -> None:
        self._is_padding = (moved < _FIRST).any(2)
        self._sources = np.maximum(moved.astype(int) - _FIRST, 0)
        self.size, self.pads = moved.shape[:2], bool(self._is_padding.any())
        self.resamples = any((np.abs(np.diff(self._sources, axis=axis)).sum(2) != 1).any() for axis in (0, 1))

    def pixels(self, images: Any) -> Any:
        if self.resamples:
            raise DataError("this operation cannot scale, turn or pad a target image. Use the step of neko_cfg.data.")
        return self.classes(images, 0)

    def classes(self, masks: Any, fill: Any) -> Any:
        moved = masks[:, self._sources[..., 0], self._sources[..., 1]]
        moved[:, self._is_padding] = fill or 0
        return moved


class _ForeignStep(SceneStep):
    """It takes one sample at a time. Outside training, its augmentations rest."""

    is_random = True
    wraps_library = True

    def __init__(self, operation: Any, at_rest: Any) -> None:
        self.operation, self._at_rest = operation, at_rest
        self.split_idx = TRAINING if at_rest is None else None

    @property
    def name(self) -> str:
        return type(self.operation).__name__

    def needs_single(self, context: Context) -> bool:
        return context.is_batch

    def change(self, scene: Scene, context: Context) -> None:
        operation = self.operation if context.split == TRAINING else self._at_rest
        companions = scene.companions() if self.moves_pixels else []
        main = scene.main
        if main is None:
            return
        size = scene.size(main)
        others = [place for place in scene.images if place != main and self.moves_pixels]
        targets = [place for place in others if key_of(place) in MASK_KEYS]
        shapes = [place for place in companions if isinstance(scene.entries[place], (Boxes, Keypoints))]
        masks = [place for place in companions if place not in shapes]
        for place in [*targets, *(place for place in masks if is_mask(scene.entries[place]))]:
            if scene.size(place) != size:
                raise DataError(f"{key_of(place)!r} must have the size of its image for this operation.")
        with seeded_globals(seed := context.seed()):  # which also keeps other threads from the operation's own state
            traced, kept = self.traced(operation, scene, size, shapes, seed) if companions or targets else (None, {})
            for place in scene.images:
                if traced and place in targets:
                    move_image(scene, place, traced)
                else:
                    scene.entries[place] = self.changed(operation, scene.image(place), seed)
        for place in masks:
            assert traced is not None
            move_mask(scene, place, traced, size)
        for place, is_kept in kept.items():
            scene.keep_boxes(place, is_kept)

    def changed(self, operation: Any, image: Any, seed: int) -> Any:
        raise NotImplementedError

    def traced(self, operation: Any, scene: Scene, size: tuple[int, int], shapes: list[Place], seed: int) -> Any:
        """Move boxes and points. Gives the motion, and which boxes are left."""
        raise NotImplementedError


def _leaves(operation: Any) -> list[Any]:
    parts = getattr(operation, "transforms", None)
    return [leaf for part in parts for leaf in _leaves(part)] if parts else [operation]


def _names(operation: Any) -> list[str]:
    return [type(leaf).__name__ for leaf in _leaves(operation)]


def _as_image(pixels: Any) -> Any:
    return pixels.reshape(*pixels.shape[:2], -1).view(ImageArray)


class _MindSporeOperation(_ForeignStep):
    """An operation of `mindspore.dataset`. Its draws go by this class's name, so stored runs need that to stay."""

    def __init__(self, operation: Any) -> None:
        super().__init__(operation, self._resting(operation))
        geometric = "Flip|Pad|Crop|Resize|Rotat|Affine|Perspective|Augment|Slice"
        self.moves_pixels = any(re.search(geometric, name) for name in _names(operation))

    def _resting(self, operation: Any) -> Any:
        name = type(operation).__name__
        if name == "Compose":
            parts = [part for part in map(self._resting, operation.transforms) if part is not None]
            return type(operation)(parts) if parts else None
        is_random = name.startswith(("Rand", "AutoAugment", "TrivialAugment", "CutOut", "UniformAugment"))
        sets_size = name != "RandomApply" and any(re.search("Crop|^Resize", leaf) for leaf in _names(operation))
        return None if is_random and not sets_size else operation

    def _run(self, operation: Any, pixels: Any, seed: int) -> Any:
        from mindspore.dataset import config

        earlier = config.get_seed()
        config.set_seed(seed)
        try:
            return operation(pixels)
        finally:
            config.set_seed(earlier)

    def changed(self, operation: Any, image: Any, seed: int) -> Any:
        is_plain = type(image).__module__.startswith("PIL")
        pixels = np.asarray(image) if isinstance(image, TensorImage) else image if is_plain else channels_last(image)
        result = self._run(operation, pixels, seed)
        if not isinstance(result, np.ndarray):
            return result
        is_first = isinstance(image, TensorImage) or not {"ToTensor", "HWC2CHW"}.isdisjoint(_names(operation))
        return result.view(TensorImage) if is_first else _as_image(result)

    def traced(self, operation: Any, scene: Scene, size: tuple[int, int], shapes: list[Place], seed: int) -> Any:
        if shapes or not all(re.search("Flip|^Pad|^(Random|Center)?Crop$", name) for name in _names(operation)):
            problem = (
                "MindSpore's operations can flip, crop and pad a mask, but not resample it or move boxes and points."
            )
            raise DataError(f"{problem} Use the step of neko_cfg.data instead.")
        coordinates = _coordinates(size)
        three_channels = np.dstack([coordinates, coordinates[..., :1]])
        return _Traced(self._run(operation, three_channels, seed)[..., :2]), {}


class _Albumentation(_ForeignStep):
    """A transform of Albumentations, or a composition of them."""

    def __init__(self, operation: Any) -> None:
        import albumentations

        self._library = albumentations
        super().__init__(operation, self._resting(operation))
        self.moves_pixels = not all(isinstance(leaf, albumentations.ImageOnlyTransform) for leaf in _leaves(operation))
        self._compositions: dict[tuple[int, bool], Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        """The compositions are seeded before each use, so their state is not the step's."""
        return vars(self) | {"_compositions": {}}

    def _resting(self, operation: Any) -> Any:
        """What always applies, and either sets the size or draws nothing."""
        library, kind = self._library, type(operation)
        if operation.p < 1:
            return None
        if kind in (library.Compose, library.Sequential):
            parts = [part for part in map(self._resting, operation.transforms) if part is not None]
            return library.Sequential(parts, p=1) if parts else None
        if any(re.search("Crop|Resize|MaxSize|^Pad", name) for name in _names(operation)):
            return operation
        methods = ("get_params", "get_params_dependent_on_data")
        is_fixed = all(getattr(kind, name, None) is getattr(library.BasicTransform, name) for name in methods)
        return operation if is_fixed else None

    def _run(self, operation: Any, image: Any, seed: int, **targets: Any) -> Any:
        library, key = self._library, (id(operation), bool(targets))
        if key not in self._compositions:
            own = copy.deepcopy(operation)
            own = library.Sequential(own.transforms, p=own.p) if isinstance(own, library.Compose) else own
            boxes = library.BboxParams("pascal_voc", label_fields=["rows"], clip=True, filter_invalid_bboxes=True)
            points = library.KeypointParams("xy", remove_invisible=False)
            self._compositions[key] = library.Compose([own], *([boxes, points] if targets else []))
        self._compositions[key].set_random_seed(seed)
        return self._compositions[key](image=np.ascontiguousarray(channels_last(image)), **targets)

    def changed(self, operation: Any, image: Any, seed: int) -> Any:
        result = _as_image(self._run(operation, image, seed)["image"])
        return np.moveaxis(result, -1, 0).view(TensorImage) if isinstance(image, TensorImage) else result

    def traced(self, operation: Any, scene: Scene, size: tuple[int, int], shapes: list[Place], seed: int) -> Any:
        image = scene.image(scene.main) if scene.main in scene.images else np.zeros((*size, 3), np.uint8)
        boxes = {place: np.asarray(scene.entries[place]) for place in shapes if isinstance(scene.entries[place], Boxes)}
        points = {place: from_corner(scene.entries[place]) for place in shapes if place not in boxes}
        all_boxes = np.concatenate([np.zeros((0, 4), np.float32), *boxes.values()])
        probes = complex(*size[::-1]) / 2 + np.array([0, 1, 1j])  # which show a mirroring
        all_points = np.concatenate([probes, *(part.ravel() for part in points.values())]) if points else probes[:0]
        result = self._run(
            operation,
            image,
            seed,
            mask=_coordinates(size),
            bboxes=all_boxes,
            rows=list(range(len(all_boxes))),
            keypoints=np.stack([all_points.real, all_points.imag], 1).astype(np.float32) - 0.5,
        )
        motion, rows = _Traced(result["mask"]), np.array(result["rows"], int)
        if len(set(rows)) != len(rows) or len(result["keypoints"]) != len(all_points):
            raise DataError(
                "this transform repeats or drops boxes or points, as a reflecting border does. Use another."
            )
        moved_boxes, kept = np.zeros_like(all_boxes), {}
        moved_boxes[rows] = np.reshape(result["bboxes"], (-1, 4))
        for place, own in boxes.items():
            kept[place] = set_boxes(scene, place, moved_boxes[: len(own)], motion.size)
            moved_boxes = moved_boxes[len(own) :]
        moved = (np.reshape(result["keypoints"], (-1, 2)) + 0.5) @ np.array([1, 1j])
        probes, moved = moved[:3], moved[3:]
        for place, own in points.items():
            set_points(scene, place, moved[: own.size].reshape(own.shape), motion.size, is_mirror_image(probes))
            moved = moved[own.size :]
        return motion, kept


ADAPTERS.update({"mindspore.dataset": _MindSporeOperation, "albumentations": _Albumentation})
