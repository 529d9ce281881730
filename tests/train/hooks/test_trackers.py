"""The trackers' hooks, against the real clients in their local or offline modes."""

import json
import os
import struct
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from neko_cfg import ConfigError
from neko_cfg.train import resume
from neko_cfg.train.hooks import MLflowLogger, SwanLabLogger, WandbLogger, trackers

SECRETS = ["from-the-environment", "from-the-command-line", "written-in-the-file", "name:in-an-address"]
PICTURES = """
from PIL import Image

class Pictures(Hook):
    def after_train_epoch(self, trainer):
        trainer.log({"sample": Image.new("RGB", (4, 4), "red")})
        trainer.say(os.environ["HUB_TOKEN"])
"""
KEYS = f"""
    train=dict(compile=False), note="Bearer " + os.environ["HUB_TOKEN"], db=dict(password={SECRETS[2]!r}, api_key=""),
    address="https://{SECRETS[3]}@example.org",
"""


@pytest.fixture(autouse=True)
def nothing_leaves_this_machine(work, monkeypatch):
    settings = dict(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true", WANDB_ERROR_REPORTING="false")
    settings |= dict(WANDB_MODE="offline", SWANLAB_MODE="offline", HOME=str(work.root), HUB_TOKEN=SECRETS[0])
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


def interrupted_and_resumed(runs, monkeypatch, logger):
    secret = f"db.api_key={SECRETS[1]}"
    monkeypatch.setenv("STOP_AT", "8")
    first = runs.train(f"{KEYS} hooks=dict(tracker={logger}, pictures=Pictures())", PICTURES, [secret])
    monkeypatch.delenv("STOP_AT")
    return resume(first.folder.path, [secret, "train.log_step=2"])


def holds_no_secret(*folders):
    data = b"".join(path.read_bytes() for folder in folders for path in Path().glob(folder) if path.is_file())
    return b"train.log_step" in data and not [secret for secret in SECRETS if secret.encode() in data]


def stored_records(path):
    """The payloads of a log in LevelDB's format, after its header of seven bytes."""
    data, at, pieces = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pieces, at = pieces + data[at + 7 : at + 7 + length], at + 7 + length
        at += -at % 32768 if -at % 32768 < 7 else 0
        if kind in (1, 4):
            yield pieces
            pieces = b""


@pytest.mark.slow
def test_mlflow_gets_one_whole_run(runs, monkeypatch):
    mlflow = pytest.importorskip("mlflow")
    trainer = interrupted_and_resumed(runs, monkeypatch, "MLflowLogger('trial')")
    client = mlflow.MlflowClient(f"sqlite:///{runs.work.root}/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("trial").experiment_id])
    history = sorted(client.get_metric_history(run.info.run_id, "train/loss"), key=lambda metric: metric.step)
    assert [metric.value for metric in history] == runs.column(trainer) and run.info.status == "FINISHED"
    assert (run.data.params["train.log_step"], run.data.tags["resumed.train.log_step"]) == ("1", "2")
    assert len(client.list_artifacts(run.info.run_id, "images")) == 2
    assert holds_no_secret("mlflow.db*", "runs/main/mlflow/*")


@pytest.mark.slow
def test_wandb_gets_one_whole_run(runs, monkeypatch):
    messages = pytest.importorskip("wandb.proto.wandb_internal_pb2")
    trainer = interrupted_and_resumed(runs, monkeypatch, "WandbLogger()")
    files = sorted(Path("runs/main/wandb").glob("wandb/offline-*/*.wandb"))
    records = [messages.Record.FromString(data) for file in files for data in stored_records(file)]
    rows = [{item.key or item.nested_key[0]: item.value_json for item in record.history.item} for record in records]
    assert [json.loads(row["train/loss"]) for row in rows if "train/loss" in row] == runs.column(trainer)
    assert [row["step"] for row in rows if "sample" in row] == ["6", "12"]
    assert len({record.run.run_id for record in records if record.HasField("run")}) == 1
    assert [record.exit.exit_code for record in records if record.HasField("exit")] == [255, 0]
    assert holds_no_secret("runs/main/wandb/**/*")


@pytest.mark.slow
def test_swanlab_gets_the_whole_run(runs, monkeypatch):
    pytest.importorskip("swanlab")
    trainer = interrupted_and_resumed(runs, monkeypatch, "SwanLabLogger()")
    files = sorted(Path("runs/main/swanlab").glob("*/*.swanlab"))
    records = [json.loads(data) for data in stored_records(files[-1])]  # the further experiment has it all
    of_kind = lambda kind: [record["data"] for record in records if record["model_type"] == kind]  # noqa: E731
    assert [row["metric"]["data"] for row in of_kind("Scalar") if row["key"] == "train/loss"] == runs.column(trainer)
    assert [row["step"] for row in of_kind("Media")] == [6, 12]
    assert [row["success"] for row in of_kind("Footer")] == [True] and len(files) == 2
    assert holds_no_secret("runs/main/swanlab/**/*")


@pytest.mark.parametrize(
    "client, words",
    [
        ("raise ConnectionError('no route, ' + os.environ['HUB_TOKEN'])", "goes on without wandb. ConnectionError"),
        ("os.kill(os.getpid(), 9)", "has ended with status -9"),
        ("time.sleep(100)", "has not taken everything"),
        ("from unittest.mock import Mock\nSettings = Mock()\ninit = lambda **_: Mock(id='1', log=None)", "has missed"),
    ],
)
def test_a_tracker_that_fails_ends_no_run(runs, monkeypatch, client, words):
    runs.work.write("broken/wandb.py", f"import os, time\n{client}")
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("broken"))
    logger = f"WandbLogger(python={sys.executable!r}, wait={0.1 if 'sleep' in client else 60})"
    trainer = runs.train(f"train=dict(compile=False, train_epochs=1), hooks=dict(tracker={logger})")
    log = trainer.folder.log_file.read_text()
    assert trainer.status == "finished" and log.count(words) == 1 and SECRETS[0] not in log


def test_a_tracker_is_handed_its_options_each_record_each_picture_and_the_status(run, runs, monkeypatch):
    connection = Mock(**{"news.return_value": []})
    monkeypatch.setattr(trackers, "Connection", connect := Mock(return_value=connection))
    logger = MLflowLogger("trial", tags={"team": "vision"}, python="elsewhere", wait=7)
    trainer = run(logger, body="hooks=dict(pictures=Pictures()), train=dict(train_epochs=1)", above=PICTURES)
    options = dict(experiment="trial", tracking_uri=None, name=None, tags={"team": "vision"})
    connect.assert_called_once_with("mlflow", trainer.folder, options, "elsewhere")
    assert [call.args for call in connection.log.call_args_list] == list(enumerate(runs.records(trainer), 1))
    connection.picture.assert_called_once_with(6, "sample", trainer.folder.path / "images" / "sample-000006.png")
    connection.close.assert_called_once_with("finished", 7)


def test_an_interpreter_that_is_not_there_is_said_once_and_ends_no_run(run):
    body = "hooks=dict(pictures=Pictures()), train=dict(train_epochs=1)"
    trainer = run(WandbLogger(python="no/such/python"), body=body, above=PICTURES)
    assert (trainer.status, trainer.folder.log_file.read_text().count("goes on without wandb")) == ("finished", 1)


@pytest.mark.parametrize("kind, module", [(MLflowLogger, "mlflow"), (WandbLogger, "wandb"), (SwanLabLogger, "swanlab")])
def test_a_missing_client_is_named_at_once_unless_another_interpreter_is_to_have_it(monkeypatch, kind, module):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, module, None)
        kind(python="elsewhere")
        with pytest.raises(ConfigError, match=f"pip install {module}"):
            kind()
