"""The script that drives one tracker's client, from JSON lines on its standard input.

It imports nothing of this package, so that it also runs in an environment that has only the client.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import signal
import sys
import time
import traceback
import uuid
from pathlib import Path
from typing import Any

FOR_THE_USER = "neko-cfg says: "
REPORTED = 3  # the exit status after a failure that the user has been told of


def _tell(text: str) -> None:
    print(FOR_THE_USER + " ".join(text.split())[:400], flush=True)


class Client:
    def __init__(self, library: Any, home: str) -> None:
        self.library, self.home = library, home
        self._id_file = Path(home, "run-id")
        self.earlier_id = self._id_file.read_text() if self._id_file.exists() else None

    def remember(self, run_id: str) -> None:
        """So that a resume goes on with the same tracked run."""
        self._id_file.write_text(run_id)


class MLflow(Client):
    def start(self, name: str, settings: dict[str, Any], options: dict[str, Any]) -> None:
        self.client = client = self.library.MlflowClient(options["tracking_uri"])
        self.id = self.earlier_id or self._new_run(options["experiment"], options["name"] or name, options["tags"])
        self.remember(self.id)
        client.update_run(self.id, "RUNNING")
        known, entities = client.get_run(self.id).data.params, self.library.entities
        texts = {_mlflow_name(key): str(value) for key, value in settings.items()}
        new = [entities.Param(key, text) for key, text in texts.items() if key not in known]
        # MLflow lets no parameter change, as a resume's overrides may have it.
        changed = [
            entities.RunTag(f"resumed.{key}", text) for key, text in texts.items() if known.get(key, text) != text
        ]
        client.log_batch(self.id, params=new, tags=changed)
        _tell(f"MLflow tracks this as run {self.id}, at {client.tracking_uri}.")

    def _new_run(self, experiment: str, name: str, tags: dict[str, str]) -> str:
        if self.client.get_experiment_by_name(experiment) is None:
            try:
                self.client.create_experiment(experiment)
            except self.library.MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another variant was quicker
                    raise
        number = self.client.get_experiment_by_name(experiment).experiment_id
        return self.client.create_run(number, run_name=name, tags=tags).info.run_id

    def log(self, step: int, values: dict[str, float]) -> None:
        now, metric = int(time.time() * 1000), self.library.entities.Metric
        self.client.log_batch(self.id, [metric(_mlflow_name(k), float(v), now, step) for k, v in values.items()])

    def picture(self, step: int, name: str, path: str) -> None:
        self.client.log_artifact(self.id, path, "images")

    def end(self, status: str) -> None:
        self.client.set_terminated(self.id, {"finished": "FINISHED", "interrupted": "KILLED"}.get(status, "FAILED"))


def _mlflow_name(name: str) -> str:
    """MLflow takes few signs in a name, and none that reads as a path of another meaning."""
    plain = re.sub(r"[^\w./ -]", "_", re.sub(r"\[(\d+)\]", r".\1", name))
    return re.sub(r"^[./]|/$|(?<=/)[./]", "_", plain)[-240:]


class Wandb(Client):
    def start(self, name: str, settings: dict[str, Any], options: dict[str, Any]) -> None:
        # Left to itself it would also send the output, the code, and the repository's address and changes.
        private = dict(console="off", disable_git=True, disable_code=True, save_code=False, x_disable_meta=True)
        given = dict(name=name, dir=self.home, id=uuid.uuid4().hex[:16], resume="allow") | options
        given |= dict(settings=self.library.Settings(**private | options.get("settings", {})))
        self.run = self.library.init(**given | ({"id": self.earlier_id} if self.earlier_id else {}))
        self.remember(self.run.id)
        self.run.config.update(settings, allow_val_change=True)
        self.run.define_metric("*", step_metric="step")  # its own step cannot go back, as that of a resume does
        _tell(f"Weights & Biases tracks this as run {self.run.id}{'' if self.run.offline else f', at {self.run.url}'}.")

    def log(self, step: int, values: dict[str, Any]) -> None:
        self.run.log({"step": step, **values})

    def picture(self, step: int, name: str, path: str) -> None:
        self.log(step, {name: self.library.Image(path)})

    def end(self, status: str) -> None:
        self.run.summary["status"] = status
        self.run.finish(exit_code={"finished": 0, "interrupted": 255}.get(status, 1))


class SwanLab(Client):
    def start(self, name: str, settings: dict[str, Any], options: dict[str, Any]) -> None:
        swanlab = self.library
        self._is_old = "probe" not in swanlab.Settings.model_fields
        if self._is_old:  # the last release that installs beside MindSpore, which cannot resume
            private = swanlab.Settings(metadata_collect=False, requirements_collect=False, log_proxy_type="none")
            given: dict[str, Any] = dict(experiment_name=name, logdir=self.home)
            options = {"experiment_name" if key == "name" else key: value for key, value in options.items()}
        else:
            probe = dict(runtime=False, requirements=False, git=False)
            private = swanlab.Settings(interactive=False, probe=probe, terminal=dict(proxy_type="none"))
            given = dict(name=name, log_dir=self.home, id=self.earlier_id or uuid.uuid4().hex[:21], resume="allow")
        self.run = swanlab.init(**given | options, config=settings, settings=private)
        self._journal, self._owed = Path(self.home, "sent.jsonl"), []
        if self._is_old and self._journal.exists():
            self._owed = list(map(json.loads, self._journal.read_text().split("\n")[:-1]))
            _tell(f"swanlab {swanlab.__version__} cannot continue an experiment, so a further one gets the whole run.")
        self.remember(options.get("id") or given.get("id") or uuid.uuid4().hex[:21])

    def log(self, step: int, values: dict[str, Any]) -> None:
        self._send_earlier(step)
        self._keep("log", step, values)
        self.run.log(values, step=step)

    def picture(self, step: int, name: str, path: str) -> None:
        self._send_earlier(step)
        self._keep("picture", step, name, os.path.relpath(os.path.join(self.home, path), self.home))
        self.run.log({name: self.library.Image(os.path.join(self.home, path))}, step=step)

    def _keep(self, *message: Any) -> None:
        if self._is_old:
            with self._journal.open("a") as journal:
                print(json.dumps(message), file=journal)

    def _send_earlier(self, step: float) -> None:
        """What the last experiment had, up to the step from which the run goes on."""
        owed, self._owed = self._owed, []
        if owed:
            self._journal.unlink()
        for action, *arguments in owed:
            if arguments[0] < step:
                getattr(self, action)(*arguments)

    def end(self, status: str) -> None:
        self._send_earlier(float("inf"))
        if self._is_old:
            states = self.library.State
            state = states.SUCCESS if status == "finished" else states.CRASHED
        else:
            state = {"finished": "success", "interrupted": "aborted"}.get(status, "crashed")
        self.library.finish(state=state, error=None if status == "finished" else f"The run has {status}.")


def serve(tracker: str) -> int:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler sends it to all, and the run's end is still to come
    messages = map(json.loads, os.fdopen(os.dup(0), encoding="utf-8"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a client that asks for a login must not read the messages
    try:
        start = next(messages)
        kind = {"mlflow": MLflow, "wandb": Wandb, "swanlab": SwanLab}[tracker]
        client: Any = kind(importlib.import_module(tracker), start.pop("home"))
        client.start(**start)
    except Exception as error:
        traceback.print_exc()
        _tell(f"The run goes on without {tracker}. {type(error).__name__}: {error}")
        return REPORTED
    has_failed = False

    def deliver(action: str, *arguments: Any) -> None:
        nonlocal has_failed
        try:
            getattr(client, action)(*arguments)
        except Exception as error:
            if not has_failed:  # said once; what follows is still tried, since a service may come back
                traceback.print_exc()
                _tell(f"{tracker} has missed a part of the run. {type(error).__name__}: {error}")
            has_failed = True

    for message in messages:
        deliver(*message)
        if message[0] == "end":
            return 0
    deliver("end", "failed")  # the run was killed
    return 0


if __name__ == "__main__":
    sys.exit(serve(sys.argv[1]))
