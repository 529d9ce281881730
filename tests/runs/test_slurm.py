"""`--slurm`, on the real submitit and stand-ins for Slurm's commands that run a job on this machine."""

import os
import signal
import sys
from pathlib import Path

import pytest

from neko_cfg.runs.sweeps.slurm import parameters

pytest.importorskip("submitit")

STAND_IN = """
import os, subprocess, sys, time
from pathlib import Path

command, queue = Path(sys.argv[0]).name, Path(sys.argv[0]).parents[1] / "queue"
if command == "sbatch":
    if "nowhere" in Path(sys.argv[1]).read_text():
        sys.exit("sbatch: error: invalid partition specified: nowhere")
    number = str(len(list(queue.glob("*.sh"))) + 1)
    (queue / f"{number}.sh").write_text(Path(sys.argv[1]).read_text())
    (queue / f"{number}.queued").touch()
    loop = 'bash $0.sh; while rm $0.again; do bash $0.sh; done; rm $0.queued'
    with open(queue / "output", "a") as log:
        subprocess.Popen(["bash", "-c", loop, queue / number], env=os.environ | {"SLURM_JOB_ID": number}, stdout=log, stderr=log)
    print("Submitted batch job", number)
elif command == "srun":
    (queue / "task").write_text(str(os.getpid()))
    os.setsid()
    start = sys.argv.index("-u") - 1
    os.execv(sys.argv[start], sys.argv[start:])
elif command == "scontrol":
    (queue / f"{sys.argv[2]}.again").touch()
elif command == "squeue":
    print(*(path.stem for path in queue.glob("*.queued")), sep="\\n")
"""


@pytest.fixture
def cluster(work, monkeypatch):
    for name in ("sbatch", "srun", "squeue", "scontrol", "scancel"):
        work.write(f"bin/{name}", f"#!{sys.executable} -S\n{STAND_IN}").chmod(0o755)
    (work.root / "queue").mkdir()
    monkeypatch.setenv("PATH", f"{work.root / 'bin'}{os.pathsep}{os.environ['PATH']}")


def test_a_job_that_is_warned_of_its_end_saves_and_resumes_and_is_not_submitted_twice(script, cluster):
    script.write("""
        try:
            Path('began').touch(); time.sleep(0 if run.is_resumed else 60)
        except KeyboardInterrupt:
            (run.path / 'saved').write_text('41')
            raise
        return int((run.path / 'saved').read_text()) + (config.api_key == 'very-private-' + 'text')
    """)
    arguments = ["+api_key=very-private-text", "--slurm", "partition=a,b,time=1:30:00,licenses=x"]
    first = script.start(*arguments)
    script.wait_for("began")
    first.send_signal(signal.SIGTERM)
    assert "scancel 1" in first.communicate(timeout=50)[0]
    second = script.start(*arguments)
    assert any("Slurm job 1" in line for line in second.stdout)
    os.killpg(int(Path("queue/task").read_text()), signal.SIGUSR2)
    assert second.communicate(timeout=100)[0].split()[-3:-1] == ["finished", "42"]
    (batch_file,) = Path("queue").glob("*.sh")
    assert all(f"--{line}\n" in batch_file.read_text() for line in ("partition=a,b", "time=90", "licenses=x"))
    assert "very-private-text" not in script.stored_text()


def test_slurms_refusal_is_passed_on(script, cluster):
    script.write("pass")
    assert "invalid partition" in script("--slurm", "partition=nowhere", status=1)


def test_options_are_read_as_slurm_users_write_them(work):
    assert parameters("cpus-per-task=4, time=1-00:00:30,account=007,exclusive=true") == dict(
        cpus_per_task=4, time=1441, account="007", exclusive=True, requeues=10
    )
    for text, words in [("gpu", "not a Slurm option"), ("time=2h", "minutes"), ("nodes=2", "one node")]:
        work.refusal(lambda text=text: parameters(text), words)
