import json
import runpy
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

HEADER = """
import logging, os, signal, sys, time
from pathlib import Path
import neko_cfg

def wait_for(pattern, count=1):
    deadline = time.monotonic() + 60
    while len(list(Path().glob(pattern))) < count and time.monotonic() < deadline:
        time.sleep(0.01)
"""


class Script:
    """fit.py, around a function's body. Each call of that function adds its folder's name to the file `calls`."""

    def __init__(self, work, monkeypatch, capfd):
        self.work, self._monkeypatch, self._capfd = work, monkeypatch, capfd
        work.write("config.yaml", "seed: 0\nrate: 0.5\nname: plain\n")

    def write(self, body, arguments="'config.yaml'", above="", parameters="config, run"):
        note = "with open('calls', 'a') as calls: print(run.path.name, file=calls)\n" if "run" in parameters else ""
        body = textwrap.indent(note + textwrap.dedent(body).strip(), "    ")
        function = f"@neko_cfg.main({arguments})\ndef fit({parameters}):\n{body}\n"
        self.work.write("fit.py", f"{HEADER}{textwrap.dedent(above)}\n{function}\nfit()\n")

    def __call__(self, *arguments, status=0):
        """Run it in this process, as the command line would, and give all that it printed."""
        self._monkeypatch.setattr(sys, "argv", ["fit.py", *arguments])
        self._monkeypatch.setattr(sys, "orig_argv", ["python", "fit.py", *arguments])
        code = 0
        try:
            runpy.run_path("fit.py", run_name="__main__")
        except SystemExit as ending:
            code = ending.code
        captured = self._capfd.readouterr()
        assert code == status, captured.out + captured.err
        return captured.err + captured.out

    def start(self, *arguments):
        command = [sys.executable, "fit.py", *arguments]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def wait_for(self, pattern):
        deadline = time.monotonic() + 60
        while not list(Path().glob(pattern)):
            assert time.monotonic() < deadline
            time.sleep(0.01)

    @property
    def calls(self):
        return [line.rpartition("-")[0] for line in Path("calls").read_text().splitlines()]

    def record(self, folder="runs/fit"):
        return json.loads(next(Path().glob(f"{folder}/run.json")).read_text())

    def stored_text(self):
        return "".join(f"{path}{path.read_text('latin-1')}" for path in Path("runs").rglob("*") if path.is_file())


@pytest.fixture
def script(work, monkeypatch, capfd):
    return Script(work, monkeypatch, capfd)
