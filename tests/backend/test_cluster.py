"""Data-parallel runs: on this machine, and on two that are network namespaces of it."""

import contextlib
import os
import shutil
import subprocess
import sys

import pytest

ADDRESSES = ["10.213.0.1", "10.213.0.2"]  # they exist only inside the two namespaces


@pytest.fixture
def machines():
    """The names of two network namespaces, joined by one cable and to nothing else."""
    names = [f"neko-{os.getpid()}-{number}" for number in range(2)]
    commands = [f"netns add {name}" for name in names]
    commands += [f"link add cable netns {names[0]} type veth peer name cable netns {names[1]}"]
    for name, address in zip(names, ADDRESSES, strict=True):
        commands += [
            f"-n {name} {rest}" for rest in (f"addr add {address}/24 dev cable", "link set cable up", "link set lo up")
        ]
    if not shutil.which("ip"):
        pytest.skip("network namespaces need iproute2")
    try:
        if any(subprocess.run(["ip", *command.split()], capture_output=True).returncode for command in commands):
            pytest.skip("network namespaces cannot be made here")
        yield names
    finally:
        for name in names:
            for process in subprocess.run(["ip", "netns", "pids", name], capture_output=True).stdout.split():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(process), 9)
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


def on_both(machines, port, *arguments, **variables):
    """The documented msrun command, on each machine. Gives what the first rank printed."""
    folder = os.path.dirname(sys.executable)
    nodes = []
    for rank, (name, address) in enumerate(zip(machines, ADDRESSES, strict=True)):
        options = (
            f"--worker_num=2 --local_worker_num=1 --node_rank={rank} --master_addr={ADDRESSES[0]} --master_port={port}"
        )
        command = [
            "ip",
            "netns",
            "exec",
            name,
            f"{folder}/msrun",
            *options.split(),
            "--join=True",
            f"--log_dir=logs-{port}",
        ]
        environment = os.environ | variables | dict(MS_WORKER_IP=address, PATH=f"{folder}:{os.environ['PATH']}")
        nodes.append(
            subprocess.Popen([*command, f"{folder}/neko-train", *arguments], env=environment, stdout=subprocess.DEVNULL)
        )
    for node in nodes:
        node.wait(timeout=200)
    with open(f"logs-{port}/worker_0.log") as log:
        return log.read()


@pytest.mark.slow
def test_two_machines_stop_resume_and_equal_one_process(runs, machines):
    body = "data_train=dict(one=dict(batch_size=%d)), train=dict(loss=nn.CrossEntropyLoss(WEIGHTS))"
    above = "import mindspore\nWEIGHTS = mindspore.Tensor([1.0, 9.0, 2.0])"
    alone = runs.train(body % 8, above)
    assert "saved at step 4" in on_both(machines, 8118, str(runs.config(body % 4, above)), "+exp_dir=pair", STOP_AT="3")
    assert "in 2 processes" in on_both(machines, 8119, "--resume", "pair")
    assert runs.distance(runs.weights("pair"), runs.weights(alone)) < 1e-5
    assert runs.column("pair", "eval/loss") == pytest.approx(runs.column(alone, "eval/loss"), rel=1e-4)


@pytest.mark.slow
def test_one_ranks_failure_saves_first_and_ends_them_all(runs):
    above = """
class Fail(Hook):
    def after_train_step(self, trainer):
        assert (trainer.cluster.rank, trainer.step) != (1, 2), 'rank one is unwell'"""
    output = runs.work.neko("train", runs.config("hooks=dict(fail=Fail())", above), "--procs", 2, status=1)
    assert ("rank one is unwell" in output, "Rank 1 failed" in output) == (True, True)
    assert os.listdir("runs/main/ckpts") == ["step-2"]
