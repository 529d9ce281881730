"""What mmengine makes of every config under a folder."""

import json
import sys
import time
from pathlib import Path


def canonical(value):
    """Text that is equal for equal values and types, whatever the order of keys."""
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{key!r}: {canonical(item)}" for key, item in value.items())) + "}"
    if isinstance(value, (list, tuple)):
        return f"{type(value).__name__}({', '.join(map(canonical, value))})"
    return repr(value)


if __name__ == "__main__":
    from mmengine import Config

    configs, seconds = {}, 0
    for path in sorted(Path(sys.argv[1]).rglob("*.py")):
        try:
            start = time.perf_counter()
            loaded = Config.fromfile(path).to_dict()
            seconds += time.perf_counter() - start
            configs[str(path)] = canonical(loaded)
        except Exception:
            configs[str(path)] = None
    print(json.dumps({"configs": configs, "seconds": seconds}))
