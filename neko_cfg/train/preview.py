"""Seeing the data before training on it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from PIL import Image

from ..backend.cluster import Cluster
from ..config.errors import ConfigError, suggest
from ..data.collate import for_network, select
from ..data.context import TRAINING, Context, sample_keys
from ..data.dataset import BaseDataset
from ..data.show import grid, show_sample
from ..data.transform import brief
from .assembly import Assembly
from .datasets import RunData


class Preview(NamedTuple):
    picture: Image.Image
    steps: list[tuple[str, str]]  # each step's name, and the sample's type and shape after it

    def _repr_png_(self) -> Any:
        return self.picture._repr_png_()


def preview(config: Any, overrides: Iterable[str] = (), dataset: str | None = None, count: int = 16) -> Preview:
    """The first training batch, decoded and labelled, and what each step does to one sample."""
    assembly = Assembly.of_config(config, overrides)
    run_data = RunData(assembly, Cluster())
    run_data.open_training()
    loaders = run_data.training
    if dataset is not None and dataset not in loaders:
        raise ConfigError(f"data_train has no dataset {dataset!r}.", fix=suggest(dataset, loaders))
    loader = loaders[dataset or next(iter(loaders))]
    batch, data = loader.one_batch(), loader.dataset
    steps = []
    if isinstance(data, BaseDataset):
        data = data.over(data.stream.head(1)) if data.stream else data
        index, size = int(data.groups[0].indices[0]), data.groups[0].size
        steps.append(("source", brief(data.source[index])))

        def note(name: str, value: Any) -> None:
            steps.append((name, brief(value)))

        data.sample(index, Context(sample_keys([assembly.seed], 1), TRAINING, size=size, on_step=note))
        samples = loader.decode_batch(batch, count)
    else:
        samples = [select(batch, index) for index in range(min(count, len(batch["image"])))]
    steps.append(("batch for the network", brief(for_network(batch))))
    return Preview(grid([show_sample(sample) for sample in samples]), steps)
