"""Read three inheriting files that the process has not seen, resolve references and build every object.

python benchmarks/configs.py
"""

import sys
import tempfile
from pathlib import Path

from common import CONFIG_PEERS, job, peers_python, table
from jobs.config_files import write_files

OURS = ["neko-py", "neko-yaml"]
PEERS = ["fiddle", "mmengine", "hydra"]


def measure(system, python, calls, repeats):
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(repeats + 1):  # the first copy only warms the library up
            write_files(system, Path(folder), f"c{copy}", calls if copy or not repeats else 6)
        return job(python, "build_config.py", system, folder, repeats, cwd=folder)


def main():
    peers = peers_python(*CONFIG_PEERS)
    pythons = dict.fromkeys(OURS, sys.executable) | dict.fromkeys([*PEERS, "plain"], peers)
    header = ["calls", *pythons, "Python: ratio", "YAML: ratio"]

    def row(calls, repeats, rounds, key):
        results = [
            {name: measure(name, python, calls, repeats) for name, python in pythons.items()} for _ in range(rounds)
        ]
        assert len({result["digest"] for each in results for result in each.values()}) == 1, "the systems disagree"
        best = {name: 1000 * min(each[name][key] for each in results) for name in pythons}
        return [f"{calls:,}", *best.values(), *(min(best[peer] for peer in PEERS) / best[ours] for ours in OURS)]

    rows = [row(60, 15, 2, "seconds"), row(600, 4, 2, "seconds"), row(6000, 2, 1, "seconds")]
    table("Load and build, in ms (best of several). Ratio: the fastest peer over neko-cfg.", header, rows)
    table("A whole process, in ms.", header, [row(60, 0, 5, "process")])


if __name__ == "__main__":
    main()
