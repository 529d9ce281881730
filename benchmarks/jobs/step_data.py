"""The one batch on which every system takes its steps, the weights it starts from, and how a step is timed."""

import itertools
import json
import statistics

import numpy as np

STEPS, WARM_UP = 18, 3


def batch(name):
    """Inputs, and labels that follow from them."""
    generator = np.random.default_rng(0)
    if name in ("gpt", "encoder", "lstm"):
        ids = generator.integers(256, size=(32, 64), dtype=np.int32)
        return ids, (ids + 1) % 256
    if name == "unet":
        images = generator.normal(size=(16, 3, 32, 32)).astype(np.float32)
        return images, images.argmax(1).astype(np.int32)
    images = generator.normal(size=(32, 3, 32, 32)).astype(np.float32)
    return images, images[:, :, 0, 0].argmax(1).astype(np.int32)


def first_weights(own):
    """In place of a system's own first values. They follow from the shape, so the order of the weights is free."""
    if own.ndim == 1:
        return np.full(own.shape, (own == 1).all(), np.float32)  # a norm's scale, or a bias
    return (np.random.default_rng(own.shape).normal(size=own.shape) / own[0].size ** 0.5).astype(np.float32)


def report(marks, losses):
    """`marks` are the times at which the steps ended."""
    times = [1000 * (end - start) for start, end in itertools.pairwise(marks[WARM_UP:])]
    print(json.dumps({"step": statistics.median(times), "losses": losses}))
