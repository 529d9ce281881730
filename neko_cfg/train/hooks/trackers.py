"""Hooks that send a run to an experiment tracker."""

from __future__ import annotations

import importlib.util
from typing import TYPE_CHECKING, Any

from ...config.extras import require
from ...runs.trackers.connection import Connection
from .base import Hook

if TYPE_CHECKING:
    from ..trainer import Trainer


class _Tracker(Hook):
    priority = "HIGH"  # so that it closes while the terminal's logger still shows what it has to say
    main_rank_only = True
    _connection: Connection | None = None
    _failure = ""

    def __init__(self, module: str, package: str, options: dict[str, Any], python: str | None, wait: float) -> None:
        if python is None and importlib.util.find_spec(module) is None:
            require(module, type(self).__name__, package)
        self._module, self._options, self._python, self._wait = module, options, python, wait

    def before_run(self, trainer: Trainer) -> None:
        try:
            self._connection = Connection(self._module, trainer.folder, self._options, self._python)
        except OSError as error:
            self._failure = f"The run goes on without {self._module}: {error}"

    def on_log(self, trainer: Trainer, record: dict[str, Any]) -> None:
        if self._connection:
            self._connection.log(trainer.step, record)
        self._pass_on_news(trainer)

    def on_picture(self, trainer: Trainer, name: str, path: Any) -> None:
        if self._connection:
            self._connection.picture(trainer.step, name, path)

    def close(self, trainer: Trainer) -> None:
        if self._connection:
            self._connection.close(trainer.status, self._wait)
        self._pass_on_news(trainer)

    def _pass_on_news(self, trainer: Trainer) -> None:
        for line in filter(None, self._connection.news() if self._connection else [self._failure]):
            trainer.say(line)
        self._failure = ""


class MLflowLogger(_Tracker):
    """Sends the config, the records, the pictures and the final status to MLflow.

    `tracking_uri` is by default MLflow's own. `python` is the interpreter of another environment, in which to run
    the client. When the run ends, it waits at most `wait` seconds for the client.
    """

    def __init__(
        self,
        experiment: str = "neko-cfg",
        tracking_uri: str | None = None,
        name: str | None = None,
        tags: dict[str, str] | None = None,
        python: str | None = None,
        wait: float = 120,
    ) -> None:
        options = dict(experiment=experiment, tracking_uri=tracking_uri, name=name, tags=tags or {})
        super().__init__("mlflow", "mlflow-skinny sqlalchemy alembic", options, python, wait)


class WandbLogger(_Tracker):
    """As `MLflowLogger`, for Weights & Biases. `options` go to `wandb.init`, such as `entity` or `mode="offline"`."""

    def __init__(self, project: str = "neko-cfg", python: str | None = None, wait: float = 120, **options: Any) -> None:
        super().__init__("wandb", "wandb", {"project": project, **options}, python, wait)


class SwanLabLogger(_Tracker):
    """As `MLflowLogger`, for SwanLab. `options` go to `swanlab.init`, such as `workspace` or `mode="offline"`."""

    def __init__(self, project: str = "neko-cfg", python: str | None = None, wait: float = 120, **options: Any) -> None:
        super().__init__("swanlab", "swanlab", {"project": project, **options}, python, wait)
