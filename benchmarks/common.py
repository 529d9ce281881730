"""What the benchmarks share: the peers' environment, child processes and tables."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

HERE = Path(__file__).parent
REPOSITORY = HERE.parent
CONFIG_PEERS = ["fiddle==0.3.1", "hydra-core==1.3.8", "mmengine-lite==0.10.7"]
QUIET = {"GLOG_v": "3"}
AVX2 = QUIET | {"ONEDNN_MAX_CPU_ISA": "AVX2"}


def peers_python(*packages):
    """The interpreter of an environment for just these packages: mmengine starts slowly if it finds PyTorch."""
    folder = Path(os.environ.get("NEKO_PEERS", HERE / ".peers")) / packages[0].partition("=")[0]
    if not (folder / "bin/pip").exists():
        venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True, capture_output=True)
    return folder / "bin/python"


def stock_environments():
    """Those that could be the best for stock MindSpore, by name. The cap matters only where there is AVX-512."""
    info = Path("/proc/cpuinfo")
    lacks_avx512 = info.exists() and "avx512" not in info.read_text()
    return {"stock": QUIET} | ({} if lacks_avx512 else {"stock, capped at AVX2": AVX2})


def torch_python():
    return peers_python("torch==2.13.0", "numpy")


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


def neko_train(config, *overrides, **options):
    """Run the command on a config of jobs/."""
    command = shutil.which("neko-train", path=Path(sys.executable).parent)
    return run(command, HERE / "jobs" / config, *overrides, **options)


def table(title, header, rows):
    print(f"\n{title}\n")
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        cells = (
            f"{cell:,.{0 if cell >= 100 else 1 if cell >= 10 else 2}f}" if isinstance(cell, float) else cell
            for cell in row
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
