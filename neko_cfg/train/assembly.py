"""Building what a training config names, so that any failure names its key. Training and inference share this."""

from __future__ import annotations

import contextlib
import functools
import operator
import random
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any

import mindspore

from ..backend.cluster import Cluster
from ..backend.dense_gradients import DenseGradients
from ..backend.environment import claim_cap
from ..backend.plugin import Plugin
from ..backend.precision import HalfPrecision
from ..backend.python_state import generator_states
from ..backend.quick.layers import QuickLayers
from ..backend.rehearsal import launch_in_line
from ..config.builder import Builder
from ..config.errors import ConfigError, describe
from ..config.numbers import with_recipes
from ..config.partials import as_object
from ..config.tools.outline import leaf_text
from ..config.tree import TARGET, KeyPath
from ..config.view import Config, error_at, located, to_dict
from ..evaluate.evaluator import Evaluator
from ..models.model import Model
from ..models.wrapper import as_wrapper
from ..runs.folder import RunFolder, open_config
from ..runs.inputs import Inputs
from .data_sizes import with_data_sizes_kept
from .instruction_set import lift_cap_if_safe
from .keys import INHERITED_BY_PHASES, PhaseSettings, Settings, TopLevel, keys_of, phase_paths, with_typed_slots
from .loss import LossGroup
from .problems import require_valid


class Assembly:
    """A checked config, and the objects built from it so far. Each call in it gives one object."""

    def __init__(self, load: Callable[[], Config], numbers: Any = None, inputs: Inputs | None = None) -> None:
        """`load` may be called twice, so that the config's seed also governs whatever is built while it loads."""
        self.inputs, self._numbers = inputs or Inputs(), numbers
        self._may_lift_cap = claim_cap()
        _seed_everything(TopLevel.seed)
        before = generator_states()
        has_drawn = self._load(load, is_checked=True) != before
        self.seed: int = self.get("seed", default=TopLevel.seed)
        if self.seed != TopLevel.seed:
            _seed_everything(self.seed)
            if has_drawn:
                self._numbers = self.build.numbers()  # the seed itself may be a draw
                self._load(load, is_checked=False)
        self._losses: dict[KeyPath, LossGroup] = {}
        self._stored: Config | None = None  # a stored run's config, before its overrides

    def _load(self, load: Callable[[], Config], is_checked: bool) -> Any:
        with self.inputs.building():
            self.written = load()
        generators = generator_states()
        if is_checked:
            require_valid(self.written)
        self.config = with_typed_slots(self.written)
        self.build = Builder(self.config, numbers=self._numbers)
        return generators

    @classmethod
    def of_config(cls, config: Any, overrides: Iterable[str]) -> Assembly:
        overrides = list(overrides)
        return cls(lambda: open_config(config, overrides))

    @classmethod
    def of_run(cls, folder: RunFolder, overrides: list[str], config: Any, restores: bool = True) -> Assembly:
        """A run's config or, in its place, `config`. A call that gave a number, such as a seed, gives it again."""
        record = folder.record
        inputs, numbers = Inputs(folder.path, record.get("inputs"), restores), record.get("numbers", {})
        if config is not None:
            return cls(lambda: open_config(config, overrides), None, inputs)
        if not all(isinstance(number, dict) for number in numbers.values()):  # format 1
            with inputs.building():
                numbers = with_recipes(with_typed_slots(folder.load_config()), numbers)
        with inputs.building():
            stored = folder.load_config() if overrides else None
            if overrides and numbers and restores:
                numbers = with_data_sizes_kept(with_typed_slots(folder.load_config(overrides)), numbers)
        assembly = cls(lambda: folder.load_config(overrides), numbers, inputs)
        assembly._stored = stored
        return assembly

    def is_overridden(self, path: KeyPath, apart_from: Container[str] = ()) -> bool:
        """Whether overrides have changed this part of a stored run's config, directly or through a reference."""
        if self._stored is None:
            return False
        return _resolved_text(self._stored, path, apart_from) != _resolved_text(self.written, path, apart_from)

    @property
    def overrides(self) -> list[str]:
        return located(self.written)[0].overrides

    def get(self, *path: Any, default: Any = None) -> Any:
        """The built value at a path. Texts go through the builder too, since they may hold a call's result."""
        with self.inputs.building():
            value = self.build.at(*path) if self.has(*path) else None
        return default if value is None else value

    def has(self, *path: Any) -> bool:
        section: Any = self.config
        for key in path[:-1]:
            section = section.get(key) or {}
        return path[-1] in section

    def setting(self, name: str) -> Any:
        """One key of `train`, without building the others."""
        return self.get("train", name, default=getattr(Settings, name))

    def named(self, key: str, default_name: str) -> dict[str, KeyPath]:
        """The path of each entry of a top-level key that holds one object, or several by name."""
        section = self.config.get(key)
        if not isinstance(section, Mapping) or TARGET in section:
            return {} if section is None else {default_name: (key,)}
        return {str(name): (key, name) for name in section if section[name] is not None}

    @contextlib.contextmanager
    def blaming(self, *path: Any) -> Iterator[None]:
        """Within this, make the object that stands at `path`."""
        try:
            with self.inputs.building():
                yield
        except ConfigError as error:
            if error.origin:
                raise
            raise error_at(self.config, path, error.problem, error.fix) from error.__cause__
        except Exception as error:
            is_ours = type(error).__module__.startswith("neko_cfg.")
            raise error_at(self.config, path, str(error) if is_ours else describe(error)) from error

    def select_device(self) -> None:
        if device := self.get("device"):
            with self.blaming("device"):
                if device != mindspore.get_context("device_target"):
                    mindspore.set_device(device)
        launch_in_line()  # it has its full effect only before the first eager operator

    def model(self, cluster: Cluster, is_for_export: bool = False) -> Model:
        """The wrapper with its plug-ins. An export has the user's own, and MindSpore's stock layers in 32 bits."""
        with self.blaming("model", "wrapper"):
            wrapper = as_wrapper(self.get("model", "wrapper"))
            wrapper.init_parameters_data()
        plugins = {}
        for name, given in self.get("model", "plugins", default={}).items():
            with self.blaming("model", "plugins", name):
                if (plugin := as_object(given)) is not None:
                    if not isinstance(plugin, Plugin):
                        raise ConfigError("is not a plug-in.", fix="subclass neko_cfg.models.Plugin, or use LoRA(...).")
                    plugins[name] = plugin
                    plugin.apply(wrapper.named_network())
        if self._may_lift_cap:
            lift_cap_if_safe(self.config, wrapper)
        DenseGradients().apply(wrapper)
        if not is_for_export and (precision := self.setting("precision")) != "fp32":
            with self.blaming("train", "precision"):
                HalfPrecision(precision).apply(wrapper)
        if not is_for_export and self.setting("quick_layers"):
            QuickLayers().apply(wrapper)
        return Model(wrapper, plugins, self.seed, cluster.rank)

    def settings(self) -> Settings:
        known = [key for key in self.config.train if key in keys_of(Settings) and key not in INHERITED_BY_PHASES]
        return Settings(**{key: self.setting(key) for key in known if key != "phases"})

    def phase_key(self, phase: str, key: str) -> KeyPath:
        """Where a phase gets a key from: its own dict, or `train`."""
        own = (*phase_paths(self.config)[phase], key)
        return own if self.has(*own) or key not in INHERITED_BY_PHASES else ("train", key)

    def phase_settings(self, phase: str) -> PhaseSettings:
        keys = keys_of(PhaseSettings) if phase else INHERITED_BY_PHASES
        return PhaseSettings(
            **{key: value for key in keys if (value := self.get(*self.phase_key(phase, key))) is not None}
        )

    def losses(self) -> dict[str, LossGroup]:
        """Of each phase. Those that inherit the loss of `train` get the same objects."""
        paths = {phase: self.phase_key(phase, "loss") for phase in phase_paths(self.config)}
        for path in paths.values():
            if path not in self._losses:
                with self.blaming(*path):
                    self._losses[path] = LossGroup(self.get(*path))
                for name, container in self._losses[path].items():
                    container.update_parameters_name(".".join(map(str, ["loss", *path[2:-1], name, ""])))
        return {phase: self._losses[path] for phase, path in paths.items()}

    def evaluators(self) -> dict[str, tuple[Evaluator, KeyPath]]:
        """Each with its key path, by name. A single one's name is empty."""
        found: dict[str, tuple[Evaluator, KeyPath]] = {}
        for name, path in self.named("evaluator", "").items():
            with self.blaming(*path):
                evaluator = as_object(self.get(*path))
                if not isinstance(evaluator, Evaluator | None):
                    raise ConfigError("is not an evaluator.", fix="write Evaluator(dataset=..., metrics=...), or None.")
            found |= {name: (evaluator, path)} if evaluator else {}
        return found


def _resolved_text(config: Config, path: KeyPath, apart_from: Container[str]) -> Any:
    """The same for two loads of one file, whose functions and classes are different objects."""

    def text(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: text(item) for key, item in value.items() if key not in apart_from}
        return list(map(text, value)) if isinstance(value, (list, tuple)) else leaf_text(value)

    try:
        part = functools.reduce(operator.getitem, path, config)
        return text(to_dict(part)) if isinstance(part, Config) else text(part)
    except (ConfigError, TypeError):  # the key is new
        return None


def _seed_everything(seed: int) -> None:
    mindspore.set_seed(seed)  # NumPy's generator too
    random.seed(seed)
