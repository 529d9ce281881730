"""Configs written as ordinary Python, and a MindSpore trainer that runs them."""

from importlib import import_module
from typing import TYPE_CHECKING

from .backend import names as mindspore_names
from .config import signatures, targets
from .config.builder import Builder, instantiate
from .config.errors import ConfigError
from .config.lazy import lazy_attributes
from .config.load import load_config
from .config.markers import DELETE, ref, replace
from .config.view import Config, to_dict, to_omegaconf

if TYPE_CHECKING:
    from .cli.script import main
    from .config.python.decorator import neko_cfg
    from .config.python.functions import disable_neko_cfg
    from .registry import ModuleType, Register, Registry
    from .runs.comparison import compare
    from .runs.script import Run
    from .tools import check, diff, explain, show

signatures.SIGNATURE_ADAPTERS.append(mindspore_names.hidden_signature)
targets.OBJECT_NAMERS.append(mindspore_names.dtype_name)
targets.NAME_LOOKUPS.append(lambda name: import_module(".registry.table", __name__).find(name))
targets.REGISTRATIONS.append(lambda name: import_module(".registry.table", __name__).registrations(name))

__getattr__ = lazy_attributes(
    __name__,
    dict.fromkeys(["check", "diff", "explain", "show"], "tools")
    | dict.fromkeys(["ModuleType", "Register", "Registry", "registry"], "registry")
    | dict(neko_cfg="config.python.decorator", disable_neko_cfg="config.python.functions")
    | dict(main="cli.script", Run="runs.script", compare="runs.comparison"),
)

__all__ = [
    "DELETE",
    "Builder",
    "Config",
    "ConfigError",
    "ModuleType",
    "Register",
    "Registry",
    "Run",
    "check",
    "compare",
    "diff",
    "disable_neko_cfg",
    "explain",
    "instantiate",
    "load_config",
    "main",
    "neko_cfg",
    "ref",
    "replace",
    "show",
    "to_dict",
    "to_omegaconf",
]
