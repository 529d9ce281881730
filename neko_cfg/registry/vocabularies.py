"""MindFormers' and mmcv's ways to register and build, over the one table and the one instantiator."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..config.builder import instantiate
from ..config.construction import import_custom_modules
from ..config.errors import ConfigError
from ..config.references import Resolver
from ..config.tree import ARGS, TARGET
from ..config.view import Config, View, located
from . import table
from .kinds import ModuleType
from .slots import TYPE, convert


def build(config: Any, kind: str, default_args: Mapping[str, Any] | None = None, /, **keywords: Any) -> Any:
    """Build `dict(type=..., ...)`, or a list of them; None gives None. The config wins over `default_args`."""
    if config is None:
        return None
    if isinstance(config, Sequence) and not isinstance(config, str):
        return [build(item, kind, default_args, **keywords) for item in config]
    defaults = dict(default_args or {})
    if not isinstance(config, Mapping):
        raise ConfigError(f"cannot build {config!r}.", fix="give a dict such as dict(type='Name', ...).")
    if TYPE not in config and TARGET not in config:
        if TYPE not in defaults:
            raise ConfigError(f"nothing says what to build from the keys {list(config)}.", fix="add type='Name'.")
        config = {TYPE: defaults[TYPE], **config}
    document, path = located(config if isinstance(config, View) or hasattr(config, "_get_root") else dict(config))
    document = copy.deepcopy(document)
    resolver = Resolver(document.root, may_import=True)
    import_custom_modules(resolver)
    convert(resolver, resolver.locate(path), (kind,), only=True)
    given = {TYPE, *config, *resolver.positional_names(resolver.locate(path))}
    keywords = {key: value for key, value in defaults.items() if key not in given} | keywords
    return instantiate(Config(document, path), **keywords)


class Register:
    """MindFormers' operations, under their names."""

    registry = table.REGISTERED

    @classmethod
    def register(
        cls, module_type: str = ModuleType.TOOLS, alias: str | None = None, force: bool = False
    ) -> Callable[[Any], Any]:
        if not isinstance(module_type, str):
            raise ConfigError("register must be called before it decorates.", fix="write @Register.register('models').")
        return lambda target: table.add(target, module_type, alias, force)

    @classmethod
    def register_cls(
        cls, register_class: Any, module_type: str = ModuleType.TOOLS, alias: str | None = None, force: bool = False
    ) -> Any:
        return table.add(register_class, module_type, alias, force)

    @classmethod
    def is_exist(cls, module_type: str, class_name: str | None = None) -> bool:
        return module_type in table.kinds() if class_name is None else bool(table.candidates(class_name, [module_type]))

    @classmethod
    def get_cls(cls, module_type: str, class_name: str) -> Any:
        return table.find(class_name, module_type)

    @classmethod
    def get_instance(cls, module_type: str, class_name: str, *args: Any, **kwargs: Any) -> Any:
        return build({TYPE: class_name}, module_type, **kwargs, **({ARGS: args} if args else {}))

    @classmethod
    def get_instance_from_config(
        cls, config: Any, module_type: str = ModuleType.TOOLS, default_args: Mapping[str, Any] | None = None
    ) -> Any:
        return build(config, module_type, default_args)

    get_instance_from_cfg = get_instance_from_config


class Registry:
    """mmcv's view of one kind: `MODELS = Registry("models")`."""

    def __init__(self, name: str) -> None:
        self.name = name
        table.REGISTERED.setdefault(name, {})

    def register_module(self, name: Any = None, force: bool = False, module: Any = None) -> Any:
        """A decorator or, given `module`, a call. `name` may be several."""
        if callable(name):  # used as a decorator without brackets
            name, module = None, name

        def register(target: Any) -> Any:
            for alias in name if isinstance(name, (list, tuple)) else [name]:
                table.add(target, self.name, alias, force)
            return target

        return register if module is None else register(module)

    def build(self, cfg: Any, default_args: Mapping[str, Any] | None = None) -> Any:
        return build(cfg, self.name, default_args)

    def get(self, name: str) -> Any:
        return table.candidates(name, [self.name]).get(self.name)

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(table.names(self.name))

    def __repr__(self) -> str:
        return f"Registry({self.name!r})"


def builder_for(kind: str) -> Callable[..., Any]:
    def build_one(
        config: Any = None,
        default_args: Mapping[str, Any] | None = None,
        module_type: str = kind,
        class_name: str | None = None,
        **keywords: Any,
    ) -> Any:
        """Build from a config, a list of configs, or `class_name` with keywords. None gives None."""
        config = {TYPE: class_name} if config is None and class_name else config
        return build(config, module_type, default_args, **keywords)

    return build_one
