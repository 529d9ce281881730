"""Predictions that are pictures, brought back to the size of the image that each came from."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..context import VALIDATION, Context, sample_keys
from ..errors import DataError
from ..show import COLOURS
from ..sources import IndexSource, Source
from ..task import Decoded, Task, TrainedRun
from ..types import Keypoints, TensorImage, size_of, to_pillow, white


class _Frame(NamedTuple):
    """Where an image lay in what the network saw of it."""

    size: Any  # its own (width, height)
    corners: Any  # its top left and bottom right, as shares of the width and height that the network saw
    seen: Any  # that (width, height)

    def restored(self, plane: Any, scale: int = 1) -> Any:
        """A plane of the output over the whole image, with NaN where a crop hid the image from the network."""
        size, output = self.size * scale, np.array(plane.shape[::-1])
        start, end = self.corners * output
        pixel = (end - start) / size
        first, last = np.rint((np.array([0 * output, output]) - start) / pixel).clip(0, size).astype(int)
        window = np.clip([start + first * pixel, start + last * pixel], 0, output).ravel().tolist()
        whole = np.full(size[::-1], np.nan, np.float32)
        part = Image.fromarray(plane.astype(np.float32)).resize(
            (last - first).tolist(), Image.Resampling.BILINEAR, window
        )
        whole[first[1] : last[1], first[0] : last[0]] = part
        return whole


def _framed(source: Source, run: TrainedRun) -> Iterator[tuple[Any, _Frame]]:
    """Each output with its frame, which is found by sending the image's corners through the steps beside it."""
    sizes = np.array([source.image_size(index)[::-1] for index in range(len(source))])
    marked = [source[index] | {"corners": Keypoints([(0, 0), size]) - 0.5} for index, size in enumerate(sizes)]
    dataset = run.dataset(IndexSource(marked))
    of_bucket = {int(index): group.size for group in dataset.groups for index in group.indices}
    for index, output in enumerate(run.outputs(source)):
        if np.ndim(output) not in (2, 3):
            raise DataError(f"the network gives {np.shape(output)} for an image, not (channels, height, width).")
        sample = dataset.sample(index, Context(sample_keys([0], 1), VALIDATION, size=of_bucket[index]))
        seen = np.array(size_of(sample["image"], False)[::-1])
        corners = (np.asarray(sample["corners"], np.float64) + 0.5) / seen
        if np.abs(corners - corners.clip(0, 1)).max() * seen.max() > 0.5:
            run.note("The evaluation steps crop the images, so their edges have no prediction.", "cropped")
        yield np.reshape(output, (-1, *np.shape(output)[-2:])), _Frame(sizes[index], corners, seen)


@dataclasses.dataclass
class PictureTask(Task):
    """Gives the image that the network made, from values of 0 to 1 or as the steps left the target."""

    piece_size = 32

    bits: int = dataclasses.field(default=8, kw_only=True)

    def decode(self, source: Source, run: TrainedRun, **options: Any) -> Decoded:
        if options:
            return super().decode(source, run, **options)  # which refuses them
        return Decoded([self.picture(output, frame, source, run) for output, frame in _framed(source, run)])

    def picture(self, output: Any, frame: _Frame, source: Source, run: TrainedRun) -> Image.Image:
        target = run.dataset(source).handler.decode({"label": output.view(TensorImage)})["label"]
        scale = max(1, output.shape[2] // frame.seen[0])
        brightest = 2**self.bits - 1
        planes = np.asarray(target) * (brightest / white(target))
        pixels = np.dstack([frame.restored(plane, scale) for plane in planes])
        return to_pillow(np.rint(np.nan_to_num(pixels).clip(0, brightest)).astype(np.min_scalar_type(brightest)))


@dataclasses.dataclass
class MaskTask(PictureTask):
    """Gives each pixel's class as a palette image, and `ignore` where the network saw nothing."""

    ignore: int | None = 255

    def picture(self, output: Any, frame: _Frame, source: Source, run: TrainedRun) -> Image.Image:
        planes = output if len(output) > 1 else [np.zeros_like(output[0]), run.logits(output)[0]]
        best = frame.restored(planes[0])
        classes = np.zeros(best.shape, np.uint8 if len(planes) < 256 else np.uint16)
        void = 256**classes.itemsize - 1
        classes[np.isnan(best)] = self.ignore if self.ignore in range(void) else void
        for number, plane in enumerate(planes[1:], 1):  # one at a time, since a photograph's planes are large
            scores = frame.restored(plane)
            classes[scores > best], best = number, np.maximum(best, scores)
        mask = Image.fromarray(classes)
        if classes.dtype == np.uint8:
            mask.putpalette(COLOURS.tobytes())
        return mask
