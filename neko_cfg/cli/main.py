"""`neko` and `neko-train`. Commands import what they need when they run, so that `--help` is quick."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import typer

from ..backend.environment import prepare_on_import
from ..config.errors import ConfigError
from ..registry.edition import INSTALL_TRAINER, has_mindspore
from . import configs
from .compare import compare
from .evaluate import evaluate
from .export import export
from .failures import reported
from .predict import predict
from .preview import preview
from .train import train

_SETTINGS = {"help_option_names": ["-h", "--help"]}


def _application() -> typer.Typer:
    return typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, context_settings=_SETTINGS)


def _run(application: typer.Typer, name: str) -> None:
    prepare_on_import()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    with reported():
        application(prog_name=name)


def _with_mindspore(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(*arguments: Any, **options: Any) -> None:
        if not has_mindspore():
            raise ConfigError("this command needs MindSpore, which is not installed.", fix=INSTALL_TRAINER)
        command(*arguments, **options)

    return guarded


def _overview() -> None:
    """Configs written as ordinary Python, and a MindSpore trainer that runs them.

    \b
    neko init
    neko train cfgs/py/train/classify/multi_class.py train.train_epochs=3
    neko predict runs/multi_class seven.png
    """


def main() -> None:
    application = _application()
    application.callback(no_args_is_help=True)(_overview)
    commands: dict[str, Any] = dict(train=train, eval=evaluate, predict=predict, export=export, preview=preview)
    commands = {name: _with_mindspore(command) for name, command in commands.items()}
    commands |= dict(check=configs.check, show=configs.show, explain=configs.explain, diff=configs.diff)
    commands |= dict(compare=compare, list=configs.list_names, init=configs.init)
    for name, command in commands.items():
        application.command(name)(command)
    _run(application, "neko")


def train_main() -> None:
    application = _application()
    application.command(no_args_is_help=True)(_with_mindspore(train))
    _run(application, "neko-train")
