"""Sources whose label is a picture: a mask, or a target image."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from ..errors import DataError
from ..pictures import mask_classes, read_image, upright_size
from ..sources import Sample
from ..types import Mask, PILImage
from .folders import UnlabelledSource
from .tasks import MaskTask, PictureTask

_LOOKED_AT = 20  # masks that are opened at the start


class _Paired(UnlabelledSource):
    """Each image with the file of another folder that has its stem, followed by `suffix`."""

    def __init__(self, images: Any, others: Any, suffix: str, kind: str) -> None:
        super().__init__(images)
        partners = UnlabelledSource(others)
        files = _by_stem(partners, suffix)
        if suffix:  # they may lie among the images
            taken = set(map(os.path.abspath, files.values()))
            self.names = [
                name for index, name in enumerate(self.names) if os.path.abspath(self.name(index)) not in taken
            ]
        stems = _by_stem(self, "")
        problems = []
        if lone := [file for stem, file in stems.items() if stem not in files]:
            problems.append(f"{_listed(lone)} no {kind} in {partners.root}.")
        if lone := [file for stem, file in files.items() if stem not in stems]:
            problems.append(f"{_listed(lone)} no image in {self.root}.")
        if problems:
            fix = f"Pairs go by their names without the extension; for a.jpg and a_{kind}.png, give suffix='_{kind}'."
            raise DataError(" ".join([*problems, fix]))
        self.partners = [files[stem] for stem in stems]

    def image_size(self, index: int) -> tuple[int, int]:
        return upright_size(self.name(index))


def _by_stem(source: UnlabelledSource, suffix: str) -> dict[str, str]:
    files: dict[str, str] = {}
    for index, name in enumerate(source.sample_names()):
        stem, file = os.path.splitext(name)[0], source.name(index)
        if stem.endswith(suffix) and (first := files.setdefault(stem.removesuffix(suffix), file)) != file:
            raise DataError(f"{first} and {file} have one name, so they cannot be paired. Rename or remove one.")
    return files


def _listed(files: list[str]) -> str:
    more = f" and {len(files) - 5} more" if len(files) > 5 else ""
    return f"{', '.join(files[:5])}{more} {'has' if len(files) == 1 else 'have'}"


class ImageMaskSource(_Paired):
    """Images, each with the mask of the same stem in the folder `masks`, as `image` and `label`.

    A mask holds palette indices or grey values, of which `ignore` marks the pixels that have no class. With `colours`,
    the colour or grey value of each class, it is read by those; `void_colour` is then read as `ignore`.
    """

    def __init__(
        self,
        images: Any,
        masks: Any,
        classes: Sequence[str] | None = None,
        colours: Sequence[Any] | None = None,
        ignore: int | None = 255,
        void_colour: Any = None,
        suffix: str = "",
    ) -> None:
        super().__init__(images, masks, suffix, "mask")
        self.classes = None if classes is None else [str(name) for name in classes]
        self.colours, self.ignore, self.void_colour, self.task = colours, ignore, void_colour, MaskTask(ignore)
        if void_colour is not None and (colours is None or ignore is None):
            raise DataError("void_colour needs `colours`, and a value of `ignore` to stand for it.")
        if lossy := next((file for file in self.partners if file.lower().endswith((".jpg", ".jpeg"))), None):
            raise DataError(f"{lossy} is a JPEG, which blurs classes into others. Save the masks as PNG.")
        self._palette: dict[int, tuple[list[int], str]] = {}  # each index's colour, and the first file that had it
        if colours is None and self._is_black_and_void():
            problem = f"the masks in {masks} hold only 0 and {ignore}, and {ignore} marks pixels that have no class."
            raise DataError(f"{problem} If it is the second class, give colours=[0, {ignore}].")

    def _is_black_and_void(self) -> bool:
        """Reading these masks also finds, before any training, most that cannot be read or whose palettes differ."""
        seen: set[int] = set()
        for index in np.unique(np.linspace(0, len(self) - 1, _LOOKED_AT).astype(int)):
            seen.update(np.unique(np.asarray(self._mask(index))).tolist())
        return bool(self.ignore) and self.ignore in seen and seen <= {0, self.ignore}

    def _require_one_palette(self, picture: Image.Image, file: str) -> None:
        """Programs that shrink a PNG number its colours afresh, and an index then means another class in each file."""
        palette = picture.getpalette() or []
        for index in np.flatnonzero(picture.histogram()[:256]).tolist():
            colour = palette[3 * index : 3 * index + 3]
            known, first = self._palette.setdefault(index, (colour, file))
            if known != colour:
                problem = f"the palette index {index} is {tuple(colour)} here, but {tuple(known)} in {first}."
                fix = "If the colours are the classes, list them as `colours`. If the indices are, save them as grey."
                raise DataError(f"{problem} {fix}")

    def __getitem__(self, index: int) -> Sample:
        return {"image": self.name(index), "label": self._mask(index)}

    def _mask(self, index: int) -> Mask:
        picture = read_image(self.partners[index])
        colours = self.colours if self.void_colour is None else [*(self.colours or ()), self.void_colour]
        try:
            mask = Mask(mask_classes(picture, colours), self.ignore)
            if colours is None and picture.mode == "P":
                self._require_one_palette(picture, self.partners[index])
        except DataError as error:
            raise DataError(f"{self.partners[index]}: {error.problem}") from None
        if colours and self.void_colour is not None:
            mask[mask == len(colours) - 1] = self.ignore
        return mask


class ImagePairSource(_Paired):
    """Images, each with the image of the same stem in `targets` that it should become, as `image` and `label`.

    A target is read in `mode`, such as "L" for grey or "I;16" for 16 bits, and predictions are written so. It moves
    with its image. If it is a whole multiple as large, it stays so.
    """

    def __init__(self, images: Any, targets: Any, mode: str = "RGB", suffix: str = "") -> None:
        super().__init__(images, targets, suffix, "target")
        self.mode, self.task = mode, PictureTask(bits=16 if mode == "I;16" else 8)

    def __getitem__(self, index: int) -> Sample:
        return {"image": self.name(index), "label": PILImage.create(self.partners[index], self.mode)}
