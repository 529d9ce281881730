"""What mmengine makes of every config under a folder."""

import json
import sys
import time
from pathlib import Path


def canonical(value):
    """Text that is equal for equal values and types, whatever the order of keys."""
    if isinstance(value, dict):
        # mmengine leaves this marker behind where nothing was beneath it, and a constructor would then get it.
        pairs = [(key, item) for key, item in value.items() if key != "_delete_"]
        return "{" + ", ".join(sorted(f"{key!r}: {canonical(item)}" for key, item in pairs)) + "}"
    if isinstance(value, (list, tuple)):
        return f"{type(value).__name__}({', '.join(map(canonical, value))})"
    return repr(value)


if __name__ == "__main__":
    from mmengine import Config

    configs, seconds = {}, 0
    for path in sorted(Path(sys.argv[1]).rglob("[!_]*.py")):
        try:
            start = time.perf_counter()
            loaded = Config.fromfile(path).to_dict()
            seconds += time.perf_counter() - start
            configs[str(path)] = canonical(loaded)
        except Exception:
            configs[str(path)] = None
    print(json.dumps({"configs": configs, "seconds": seconds}))
