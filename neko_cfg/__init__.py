"""Configs written as ordinary Python, and a MindSpore trainer that runs them."""

from typing import TYPE_CHECKING

from .backend import names as mindspore_names
from .config import signatures, targets
from .config.builder import Builder, instantiate
from .config.errors import ConfigError
from .config.lazy import lazy_attributes
from .config.load import load_config
from .config.markers import DELETE, ref, replace
from .config.python.decorator import neko_cfg
from .config.python.functions import disable_neko_cfg
from .config.view import Config, to_dict, to_omegaconf
from .registry import ModuleType, Register, Registry, table

if TYPE_CHECKING:
    from .cli.script import main
    from .runs.comparison import compare
    from .runs.script import Run
    from .tools import check, diff, explain, show

signatures.SIGNATURE_ADAPTERS.append(mindspore_names.hidden_signature)
targets.OBJECT_NAMERS.append(mindspore_names.dtype_name)
targets.NAME_LOOKUPS.append(table.find)
targets.REGISTRATIONS.append(table.registrations)

__getattr__ = lazy_attributes(
    __name__,
    dict.fromkeys(["check", "diff", "explain", "show"], "tools")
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
