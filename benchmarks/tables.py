"""Seconds and peak memory to load a 200 MB table, each in a new process: python benchmarks/tables.py"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import job, table

SIZE = 200e6
ROWS = 2000


def decimals(random, width=20):
    return {f"x{index}": random.normal(size=ROWS).round(6) for index in range(width)}


def mixed(random):
    gaps = {
        f"gap{index}": pa.array(random.normal(size=ROWS).round(3), mask=random.random(ROWS) < 0.1) for index in range(4)
    }
    words = {f"word{index}": random.choice([f"town {name}" for name in "abcdefghijkl"], ROWS) for index in range(6)}
    return decimals(random, 6) | gaps | words


def pixels(random):
    return {f"p{index}": random.integers(256, size=ROWS) * (random.random(ROWS) < 0.2) for index in range(784)}


def main():
    rows, random = [], np.random.default_rng(0)
    kinds = {"20 decimals": decimals, "numbers, gaps and text": mixed, "784 pixels, mostly 0": pixels}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, columns in kinds.items():
            with path.open("wb") as file:
                while file.tell() < SIZE:
                    block = pa.table(columns(random) | {"y": random.normal(size=ROWS).round(3)})
                    options = pyarrow.csv.WriteOptions(include_header=not file.tell(), quoting_style="none")
                    pyarrow.csv.write_csv(block, file, options)
            size = path.stat().st_size / 1e6
            for reader in ("TableSource", "pandas.read_csv"):
                result = job(sys.executable, "load_table.py", reader, path)
                rows.append([name, reader, size, result["seconds"], result["peak"], result["peak"] / size])
    table("Loading a CSV file", ["Columns", "Reader", "File, MB", "Seconds", "Peak, MB", "Times the file"], rows)


if __name__ == "__main__":
    main()
