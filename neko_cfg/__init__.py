"""Configs written as ordinary Python, and a MindSpore trainer that runs them."""

from . import mindspore_names
from .config import signatures, targets
from .config.errors import ConfigError
from .config.load import load_config
from .config.python.decorator import neko_cfg
from .config.python.functions import disable_neko_cfg
from .config.view import Builder, Config, instantiate, to_dict, to_omegaconf

signatures.SIGNATURE_ADAPTERS.append(mindspore_names.hidden_signature)
targets.OBJECT_NAMERS.append(mindspore_names.dtype_name)

__all__ = [
    "Builder",
    "Config",
    "ConfigError",
    "disable_neko_cfg",
    "instantiate",
    "load_config",
    "neko_cfg",
    "to_dict",
    "to_omegaconf",
]
