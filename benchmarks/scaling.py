"""How time and memory grow when an input grows tenfold, and what the tools cost.

python benchmarks/scaling.py
"""

import contextlib
import gc
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import psutil
from common import table
from jobs.config_files import write_files

import neko_cfg


def calls(system):
    def write(size):
        write_files(system, Path(), "c", size)
        return f"c_child.{system.removeprefix('neko-')}"

    return write


def chain(size):
    for level in range(size):
        parents = f"import f{level - 1}\n" * bool(level), f"_base_=[f{level - 1}], " * bool(level)
        own = ", ".join(f"k{level}_{n}=abs({n})" for n in range(20))
        Path(f"f{level}.py").write_text(
            f"{parents[0]}def make_cfg():\n    return dict({parents[1]}last={level}, all=dict({own}))"
        )
    return f"f{size - 1}.py"


def functions(size):
    text = "".join(f"@neko_cfg\ndef f{n}():\n    return abs({n})\n" for n in range(size))
    body = ", ".join(f"f{n}()" for n in range(size))
    Path("f.py").write_text(f"from neko_cfg import neko_cfg\n{text}def make_cfg():\n    return dict(all=[{body}])")
    return "f.py"


def diamonds(size):
    Path("top0.yaml").write_text("k: 0")
    for level in range(1, size + 1):
        for side in "ab":
            Path(f"{side}{level}.yaml").write_text(f"_base_: top{level - 1}.yaml\n{side}{level}: [{'1, ' * 50}]")
        Path(f"top{level}.yaml").write_text(f"_base_: [a{level}.yaml, b{level}.yaml]")
    return f"top{size}.yaml"


def build(path):
    return neko_cfg.instantiate(neko_cfg.load_config(path))


def cost(write, size, action):
    """The best time, and the growth of the peak resident memory, in a process of its own."""

    def measure():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("small").mkdir()
            with contextlib.chdir("small"):
                action(write(3))  # so that imports count for nothing
            path, times = write(size), []
            before = psutil.Process().memory_info().rss
            for _ in range(3):
                gc.collect()
                start = time.perf_counter()
                action(path)
                times.append(time.perf_counter() - start)
        sender.send((1000 * min(times), (1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6))

    receiver, sender = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=measure)
    process.start()
    sender.close()
    return receiver.recv()


def main():
    python = calls("neko-py")
    cases = {
        "calls, Python": (python, 6000, build),
        "calls, YAML": (calls("neko-yaml"), 6000, build),
        "files in a chain": (chain, 14, build),
        "@neko_cfg functions in one file": (functions, 200, build),
        "diamonds of parents": (diamonds, 7, build),
        "check, calls": (python, 600, neko_cfg.check),
        "show --format py, calls": (python, 600, lambda path: neko_cfg.show(path, format="py")),
        "show --format yaml, calls": (python, 600, lambda path: neko_cfg.show(path, format="yaml")),
        "explain, calls": (python, 600, lambda path: neko_cfg.explain(path, "scale")),
        "diff, calls": (python, 600, lambda path: neko_cfg.diff(path, "c_base.py")),
    }
    rows = []
    for name, (write, size, action) in cases.items():
        small, large = cost(write, size, action), cost(write, 10 * size, action)
        rows.append([name, f"{size:,}", small[0], large[0], large[0] / small[0], small[1], large[1]])
    table("Tenfold inputs.", ["input", "n", "ms at n", "ms at 10n", "time ratio", "MB at n", "MB at 10n"], rows)


if __name__ == "__main__":
    main()
