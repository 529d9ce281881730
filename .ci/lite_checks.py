"""What must hold in an environment that has neko-cfg-lite and nothing else. It writes into the working directory."""

import importlib.util
import subprocess
from pathlib import Path

SCRIPT = """
from neko_cfg import Register, instantiate, main

@Register.register("models")
class Line:
    def __init__(self, slope: int): self.slope = slope

@main("config.yaml")
def fit(config, run):
    run.log(dict(loss=1))
    return dict(height=instantiate(config.model).slope * config.seed)

if __name__ == "__main__":
    fit()
"""


def expect(command: str, words: str, status: int = 0) -> None:
    ended = subprocess.run(command.split(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert ended.returncode == status and words in ended.stdout and "Traceback" not in ended.stdout, (
        command,
        ended.stdout,
    )


assert not any(map(importlib.util.find_spec, ["mindspore", "numpy", "PIL"]))
Path("fit.py").write_text(SCRIPT)
Path("config.yaml").write_text("seed: 1\ndata_train: rows.csv\nmodel: {_target_: Line, slope: '${calc:1 + 1}'}\n")

expect("python fit.py --help", "model.slope")
expect("python fit.py --sweep seed=1,3 --jobs 2", "4 ± 2.8")
expect("python fit.py --search seed=int(1,3)", "pip install optuna", 2)
expect("neko compare runs --plot curves.png", "pip install pillow", 2)
expect("neko check config.yaml +custom_imports=[fit]", "no problems")
expect("neko check config.yaml", "not in neko-cfg-lite", 2)
expect("neko list models --import fit", "Line(slope)")
expect("neko init", "wrote")
expect("neko check cfgs/py/train/classify/multi_class.py", "mindspore", 2)
for command in ("neko-train config.yaml", "neko eval runs", "neko export runs"):
    expect(command, "needs MindSpore", 2)
