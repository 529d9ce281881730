"""What the benchmarks share: the peers' environment, child processes and tables."""

import json
import os
import subprocess
import sys
import time
import venv
from pathlib import Path

HERE = Path(__file__).parent
REPOSITORY = HERE.parent
CONFIG_PEERS = ["fiddle==0.3.1", "hydra-core==1.3.8", "mmengine-lite==0.10.7"]


def peers_python(*packages):
    """The interpreter of an environment for just these packages: mmengine starts slowly if it finds PyTorch."""
    folder = Path(os.environ.get("NEKO_PEERS", HERE / ".peers")) / packages[0].partition("=")[0]
    if not (folder / "bin/pip").exists():
        venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True, capture_output=True)
    return folder / "bin/python"


def run(*command, **options):
    """The seconds that a whole process took, and its output."""
    # Bytecode is cached, as it is for an installed package.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment | options.pop("env", {}), **options
    )
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
    return time.perf_counter() - start, result.stdout


def job(python, name, *arguments, **options):
    """Run a script of jobs/. Its last line is JSON, to which this adds the whole process's time."""
    seconds, output = run(python, HERE / "jobs" / name, *arguments, **options)
    return json.loads(output.splitlines()[-1]) | {"process": seconds}


def table(title, header, rows):
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        cells = (
            f"{cell:,.{0 if cell >= 100 else 1 if cell >= 10 else 2}f}" if isinstance(cell, float) else cell
            for cell in row
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
