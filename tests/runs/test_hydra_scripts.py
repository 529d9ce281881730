"""What Hydra does around a function, and its ways to ask for several runs."""

import shutil
import sys
import types
from pathlib import Path

import pytest

import neko_cfg
from neko_cfg.runs.sweeps.hydra import multirun
from neko_cfg.runs.sweeps.sweep import SweepOptions

DECORATOR = "version_base=None, config_path='conf', config_name='config'"
SEARCH = """{mode: MULTIRUN, sweeper: {direction: maximize, n_trials: 2, params: {
    rate: "tag(log, interval(0.1, 1))", size: "range(2, 7, 2)", db: "choice(a, b)"}}}"""


def project(work, hydra="{}"):
    keys = "rate: 0.5\nsize: 1\nlogs: logs\njob: ${hydra:job.name}\nout: ${hydra:runtime.output_dir}/model\n"
    work.write("conf/config.yaml", f"defaults: [{{db: a}}, _self_]\n{keys}hydra: {hydra}\n")
    for name in "ab":
        work.write(f"conf/db/{name}.yaml", f"name: {name}\n")


def asked(*overrides):
    return multirun(neko_cfg.load_config("conf/config.yaml"), list(overrides), SweepOptions())


def test_runs_and_sweeps_go_where_the_files_say(script, work):
    project(work, "{run: {dir: '${logs}/${hydra.job.name}/${now:%Y}'}, sweep: {dir: '${logs}/many/${now:%Y-%f}'}}")
    script.write("Path(config.out).touch(); assert config.job == 'fit'", DECORATOR)
    script()
    assert len(list(Path().glob("logs/fit/2???/model"))) == 1
    script("-m", "db=glob(b*)")
    assert "skipped" in script("-m", "db=glob(b*)")
    assert len(list(Path().glob("logs/many/fit-sweep/db=b-*/model"))) == 1 and not Path("runs").exists()


def test_a_repeated_or_copied_run_writes_nothing_into_the_first(script, work):
    project(work)
    script.write("Path(config.out).write_text(str(config.rate))", DECORATOR)
    script()
    script("--config", "runs/fit", "rate=2")
    shutil.copytree("runs/fit", "runs/copy")
    script("--resume", "runs/copy", "rate=3")
    assert [Path("runs", name, "model").read_text() for name in ("fit", "fit-2", "copy")] == ["0.5", "2", "3"]


@pytest.mark.parametrize(
    "base, hydra, enters",
    [("", "{}", True), ("", "{job: {chdir: false}}", False), ("version_base='1.3',", "{job: {chdir: true}}", True)],
)
def test_the_working_directory_is_as_under_hydra_also_after_a_resume(script, work, base, hydra, enters):
    project(work, hydra)
    script.write("return os.getcwd()", f"{base}config_path='conf', config_name='config'", parameters="config")
    for arguments in ((), ("--resume", "runs/fit", "rate=1")):
        script(*arguments)
        assert Path(script.record()["result"]["result"]).samefile("runs/fit" if enters else ".")


def test_a_script_that_imports_hydra_finds_its_hydraconfig_set(script, work, monkeypatch):
    holder = types.SimpleNamespace(cfg=None)
    module = types.SimpleNamespace(HydraConfig=types.SimpleNamespace(instance=lambda: holder))
    monkeypatch.setitem(sys.modules, "hydra.core.hydra_config", module)
    project(work)
    script.write("return sys.modules['hydra.core.hydra_config'].HydraConfig.instance().cfg.hydra.runtime", DECORATOR)
    script("db=b")
    expected = {"step": 0, "cwd": str(Path.cwd()), "output_dir": str(Path.cwd() / "runs/fit"), "choices/db": "b"}
    assert script.record()["result"] == expected and holder.cfg is None


@pytest.mark.parametrize(
    "text, values",
    [
        ("range(3)", "0,1,2"),
        ("range(1,6,2)", "1,3,5"),
        ("range(3,0,-1)", "3,2,1"),
        ("range(0,0.3,0.1)", "0.0,0.1,0.2"),
        ("choice(1,2)", "1,2"),
    ],
)
def test_a_multirun_expands_hydras_functions(work, text, values):
    project(work)
    found = asked(f"rate={text}", "size=[1,2]")
    assert (found.options.axes, found.overrides) == ([f"rate={values}"], ["size=[1,2]"])


def test_the_optuna_sweepers_settings_become_a_search_and_the_command_line_wins(script, work):
    project(work, SEARCH)
    found = asked("db=b")
    assert found.options.searches == ["rate=log(0.1,1)", "size=choice(2,4,6)"] and found.overrides == ["db=b"]
    script.write("return config.rate", DECORATOR)
    output = script()
    rates = [row.scores["result"].mean for row in neko_cfg.compare("runs").rows]
    assert len(rates) == 2 and f"fit.py rate={max(rates)} " in output
    assert "Running fit in runs/fit." in script(*output.split()[-3:])


@pytest.mark.parametrize(
    "arguments, advice",
    [
        ("rate=1,2", "add -m"),
        ("-m rate=shuffle(1,2)", "list them"),
        ("-m rate=range(1,1)", "list them"),
        ("-m rate=1,2 hydra/launcher=submitit_slurm", "--slurm"),
    ],
)
def test_what_would_not_run_as_under_hydra_is_refused(script, work, arguments, advice):
    project(work)
    script.write("pass", DECORATOR)
    assert advice in script(*arguments.split(), status=2) and not Path("runs").exists()
