"""Building the trainer's slots from a config, so that any failure names its key."""

from __future__ import annotations

import functools
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import mindspore

from ..backend.cluster import Cluster
from ..config.builder import Builder
from ..config.errors import ConfigError, describe, suggest
from ..config.tree import TARGET
from ..config.view import Config, error_at
from ..data.errors import DataError
from ..data.items import common_classes
from ..data.lists import as_loader
from ..data.loader import Loader
from ..evaluate import Evaluator
from ..models.weights import restoring
from ..models.wrapper import SingleWrapper, as_wrapper
from ..registry.slots import typed_slots
from .loss import CrossEntropyLoss, LossGroup
from .settings import DEFAULT_SEED, Settings
from .step import Term


def seed_everything(seed: int) -> None:
    mindspore.set_seed(seed)  # NumPy's generator too
    random.seed(seed)


def called(value: Any) -> Any:
    """Where the trainer wants an object, a partial of it serves as well."""
    return value() if isinstance(value, functools.partial) else value


class Parts:
    def __init__(self, config: Config) -> None:
        self.config = typed_slots(config)
        self.build = Builder(self.config)
        self.seed: int = self.get("seed", default=DEFAULT_SEED)

    def get(self, *path: str, default: Any = None) -> Any:
        """The built value at a path. Texts go through the builder too, since they may hold a call's result."""
        section: Any = self.config
        for key in path[:-1]:
            section = section.get(key) or {}
        value = self.build.at(*path) if path[-1] in section else None
        return default if value is None else value

    @contextmanager
    def blaming(self, *path: str) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            if error.origin:
                raise
            raise error_at(self.config, path, error.problem, error.fix) from error.__cause__
        except Exception as error:
            raise error_at(
                self.config, path, str(error) if isinstance(error, DataError) else describe(error)
            ) from error

    def select_device(self) -> None:
        if device := self.get("device"):
            with self.blaming("device"):
                if device != mindspore.get_context("device_target"):
                    mindspore.set_device(device)

    def wrapper(self, is_restoring: bool) -> SingleWrapper:
        with self.blaming("model", "wrapper"), restoring(is_restoring):
            wrapper = as_wrapper(self.get("model", "wrapper"))
        wrapper.init_parameters_data()
        # Two networks from one recipe have the same names, which would collide in one graph.
        for name, parameter in wrapper.parameters_and_names():
            parameter.name = name
        return wrapper

    def settings(self) -> Settings:
        known = [key for key in self.config.train if key in Settings.__dataclass_fields__]
        return Settings(**{key: self.build.at("train", key) for key in known})

    def loaders(self, workers: int | None, cluster: Cluster) -> dict[str, Loader]:
        section = self.config.data_train
        is_named = isinstance(section, Mapping) and TARGET not in section
        loaders: dict[str, Loader] = {}
        for name, path in ({name: (name,) for name in section} if is_named else {"dataset1": ()}).items():
            with self.blaming("data_train", *path):
                if (dataset := called(self.get("data_train", *path))) is not None:
                    loaders[name] = as_loader(
                        dataset, True, seed=(self.seed, len(loaders)), workers=workers, **cluster._asdict()
                    )
                    len(loaders[name])
        if not loaders:
            raise error_at(
                self.config, ("data_train",), "there is no dataset.", "add one, such as dataset1=BaseDataset(...)."
            )
        return loaders

    def classes(self, loaders: dict[str, Loader]) -> list[str] | None:
        """The class names of the run. Every dataset is made to number its labels by them."""
        named = [loader.dataset.classes for loader in loaders.values() if getattr(loader.dataset, "classes", None)]
        if not named:
            return None
        classes = common_classes(named)
        for loader in loaders.values():
            _use_classes(loader, classes)
        return classes

    def evaluator(self, classes: list[str] | None, workers: int | None, cluster: Cluster) -> tuple[Any, Any]:
        """The evaluator and its loader, or two Nones."""
        with self.blaming("evaluator"):
            evaluator = called(self.get("evaluator"))
            if evaluator is None:
                return None, None
            if not isinstance(evaluator, Evaluator):
                raise ConfigError("is not an evaluator.", fix="write Evaluator(dataset=..., metrics=...), or None.")
            loader = as_loader(evaluator.dataset, False, workers=workers, **cluster._asdict())
            _use_classes(loader, classes)
            evaluator.metrics.suit(loader.dataset)
            return evaluator, loader

    def terms(self, loss: Any, loaders: dict[str, Loader]) -> list[Term]:
        with self.blaming("train", "loss"):
            group, terms = LossGroup(loss), []
            for name, container in group.items():
                container.update_parameters_name(f"loss.{name}.")
                for unknown in set(container.datasets) - set(loaders):
                    raise ConfigError(f"data_train has no dataset {unknown!r}.", fix=suggest(unknown, loaders))
            for index, (dataset, loader) in enumerate(loaders.items()):
                losses = {name: loss for name, loss in group.items() if dataset in (loss.datasets or [dataset])}
                if not losses:
                    raise ConfigError(
                        f"no loss applies to the dataset {dataset!r}.", fix="name it in a loss's `datasets`."
                    )
                for name, container in losses.items():
                    if type(container.loss) is CrossEntropyLoss and getattr(loader.dataset, "is_multi_label", False):
                        raise ConfigError(f"{dataset} has several labels a sample.", fix="use nn.BCEWithLogitsLoss().")
                    # A term's label holds only what tells it from the others.
                    words = {name: len(group) > 1, dataset: len(container.datasets or loaders) > 1}
                    label = "_".join(word for word, is_needed in words.items() if is_needed) or name
                    terms.append(Term(label, index, container, getattr(loader.dataset, "loss_weight", 1.0)))
            return terms


def _use_classes(loader: Loader, classes: list[str] | None) -> None:
    if classes and getattr(loader.dataset, "classes", None) not in (None, classes):
        loader.dataset.use_classes(classes)
