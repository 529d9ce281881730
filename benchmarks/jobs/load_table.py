"""Loads one table, imports included. TableSource also fits its scaling and categories, and gives a first batch."""

import json
import re
import sys
import time
from pathlib import Path

reader, path = sys.argv[1:]
start = time.perf_counter()
if reader == "TableSource":
    from neko_cfg.data import TableSource

    TableSource(path, "y", scale=True)[:64]
else:
    import pandas

    pandas.read_csv(path)
seconds = time.perf_counter() - start
peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]  # getrusage would count the parent's too
print(json.dumps({"seconds": seconds, "peak": int(peak) * 1024 / 1e6}))
