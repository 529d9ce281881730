"""Milliseconds for one training step of several kinds of network, from equal weights on one made-up batch.

python benchmarks/steps.py [gpt encoder unet lstm mobilenet]
"""

import json
import sys
import tempfile
from functools import partial
from statistics import median

from common import job, neko_train, stock_environments, table, torch_python

NETWORKS = ["gpt", "encoder", "unet", "lstm", "mobilenet"]
ROUNDS = 5
LOSS_TOLERANCE = 0.05  # as a share of the loss's whole fall. Each system draws its own dropout.


def neko(name, cwd):
    with tempfile.TemporaryDirectory(dir=cwd) as scratch:
        _, output = neko_train("neko_steps.py", f"network={name}", cwd=scratch)
    return json.loads(next(line for line in output.splitlines() if line.startswith("{")))


def row(name, systems, scratch):
    """Systems take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[measure(name, cwd=scratch) for measure in systems.values()] for _ in range(ROUNDS)]
    wanted = rounds[0][0]["losses"]
    allowed = LOSS_TOLERANCE * (wanted[0] - wanted[-1])
    for system, result in zip(systems, rounds[0], strict=True):
        gap = max(abs(one - other) for one, other in zip(result["losses"], wanted, strict=True))
        assert gap < allowed, f"{name}: {system} has the losses {result['losses']}, not {wanted}"
    ours, *stock, torch = (median(result["step"] for result in results) for results in zip(*rounds, strict=True))
    return [name, ours, *stock, torch, min(stock) / ours, torch / ours]


if __name__ == "__main__":
    systems = {
        "neko-train": neko,
        **{name: partial(job, sys.executable, "stock_steps.py", env=one) for name, one in stock_environments().items()},
        "PyTorch eager": partial(job, torch_python(), "pytorch_steps.py"),
    }
    with tempfile.TemporaryDirectory() as directory:
        rows = [row(name, systems, directory) for name in sys.argv[1:] or NETWORKS]
    table(
        f"A step in ms, the median of {ROUNDS} processes",
        ["network", *systems, "stock over ours", "PyTorch over ours"],
        rows,
    )
