"""`@neko_cfg.main` on a single run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import neko_cfg


def lines_of(run="runs/fit"):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def test_a_run_keeps_its_config_records_and_result(script):
    script.write(
        "run.log({'loss': 3}); run.log({'loss': 2}, step=5); return dict(twice=2 * config.rate, model=object())"
    )
    assert "twice 4" in script("rate=2")
    assert script.record()["result"] == {"step": 5, "loss": 2, "twice": 4, "model": "<object>"}
    assert lines_of() == [{"step": 1, "loss": 3}, {"step": 5, "loss": 2}]
    assert neko_cfg.load_config("runs/fit/config.py").rate == 2
    script("--config", "runs/fit", "seed=4")
    assert [str(difference) for difference in neko_cfg.diff("runs/fit", "runs/fit-2")] == ["~ seed: 0 -> 4"]


def test_the_function_gets_the_config_unbuilt_and_only_after_the_check(script, work):
    work.python("layer=Layer(1, 2), box=Box()")
    script.write("import toys; return len(toys.made) + neko_cfg.instantiate(config.layer).outputs", "'main.py'")
    output = script("+layer.outptus=3", "layer.bias=7", status=2)
    assert "2 problems" in output and "Traceback" not in output and not os.path.exists("runs")
    script()
    assert script.record()["result"]["result"] == 2 and "check=False" in output
    script.write("pass", "'main.py', check=False")
    script("layer.bias=7")


def test_help_shows_the_keys_and_choices_and_runs_nothing(script, work):
    work.write("config.yaml", "rate: 0.5\nmodel:\n  _base_: model/small.yaml\n")
    work.write("model/small.yaml", "width: 4\n")
    work.write("model/large.yaml", "width: 64\n")
    script.write("'Fit a line.'", parameters="config")
    output = " ".join(script("model=large", "--help").split())
    assert all(
        part in output for part in ("Fit a line.", "model *large small", "model.width 64", "rate 0.5", "--search")
    )
    assert not os.path.exists("runs")


def test_the_config_is_found_beside_the_script_from_any_folder(script, work):
    script.write("return config.name")
    work.write("other.yaml", "name: other\nexp_dir: out/${name}\n")
    (work.root / "elsewhere").mkdir()
    subprocess.run([sys.executable, "../fit.py", "--config", "other"], cwd="elsewhere", check=True)
    assert script.record("elsewhere/out/other")["result"]["result"] == "other"


def test_a_failure_shows_the_users_frames_and_is_recorded(script):
    script.write("1 / 0")
    output = script(status=1)
    assert "1 / 0" in output and "ZeroDivisionError" in output and "neko_cfg/" not in output
    assert script.record()["status"] == "failed" and "ZeroDivisionError" in Path("runs/fit/train.log").read_text()


@pytest.mark.parametrize("above", ["", "logging.basicConfig(level='INFO')"])
def test_the_log_has_what_was_printed_and_logged_once_and_no_secret(script, work, above):
    script.write(
        "print('1%\\r99%\\r100\\x1b[0m%'); logging.getLogger('mine').info('token %s', config.hub_token)", above=above
    )
    work.script("fit.py", "+hub_token=very-private-text")
    log = Path("runs/fit/train.log").read_text()
    assert [log.count(part) for part in ("100%", "99%", "INFO mine: token")] == [1, 0, 1]
    assert "very-private-text" not in script.stored_text()


def test_a_resume_goes_on_in_the_folder_and_replaces_the_records_that_it_repeats(script, work):
    script.write("""
        for step in range(2 if run.is_resumed else 1, 4):
            run.log({'rate': config.rate, 'again': run.is_resumed}, step=step)
        if not run.is_resumed:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(30)
    """)
    script(status=130)
    assert script.record()["status"] == "interrupted"
    work.write("config.yaml", "rate: 9\n")
    script("--resume", "runs/fit")
    assert [list(line.values()) for line in lines_of()] == [[1, 0.5, False], [2, 0.5, True], [3, 0.5, True]]


def test_a_resume_keeps_the_records_and_scores_that_it_does_not_repeat(script):
    script.write("""
        run.log({'size': config.rate}, step=0) if config.rate < 2 else run.log({'late': 1})
        if not run.is_resumed:
            run.log({'loss': 3}); run.log({'loss': 2})
    """)
    script()
    assert "has finished" in script("--resume", "runs/fit") and len(script.calls) == 1
    with open("runs/fit/metrics.jsonl", "a") as file:
        file.write('{"step": 3, "lo')
    script("--resume", "runs/fit", "rate=2")
    script("--resume", "runs/fit", "rate=1")
    earlier = [{"step": 1, "loss": 3}, {"step": 2, "loss": 2}, {"step": 3, "late": 1}]
    assert lines_of() == [*earlier, {"step": 0, "size": 1}]
    assert script.record()["result"] == {"step": 0, "size": 1, "loss": 2, "late": 1}


@pytest.mark.parametrize(
    "before, answer",
    [
        ("pass", "return 0.1"),
        ("pass", "sys.exit()"),
        ("pass", "sys.exit(1)"),
        ("signal.signal(signal.SIGTERM, lambda *_: None)", "raise"),
    ],
)
def test_a_function_that_ends_gracefully_after_a_signal_has_not_finished(script, before, answer):
    script.write(f"""
        {before}
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            {answer}
    """)
    output = script("+hub_token=very-private-text", status=130)
    assert "To go on: python fit.py --resume runs/fit hub_token=..." in output
    assert (script.record()["status"], script.record()["result"]) == ("interrupted", {})


def test_ending_a_forked_worker_is_no_interruption(script, work):
    script.write("""
        if not (worker := os.fork()):
            signal.raise_signal(signal.SIGTERM)
        os.waitpid(worker, 0)
    """)
    work.script("fit.py")
    assert script.record()["result"]


def test_scores_within_dicts_and_dataclasses_get_names(script):
    above = "import dataclasses, fractions\nScores = dataclasses.make_dataclass('Scores', ['test', 'share'])"
    script.write("run.log({'val': {'acc': 1}}); return Scores({'acc': 2}, fractions.Fraction(1, 4))", above=above)
    script()
    assert script.record()["result"] == {"step": 1, "val/acc": 1, "test/acc": 2, "share": 0.25}


@pytest.mark.parametrize("launcher", ["torchrun", "the first rank"])
def test_the_ranks_of_one_script_share_a_run_that_only_the_first_records(script, monkeypatch, launcher):
    script.write(
        """
        rank = os.environ.get("LOCAL_RANK", "0")
        run.log({"rank": rank})
        (run.path / f"{rank}-{run.is_resumed}").touch()
        if rank == "0":
            subprocess.run([sys.executable, *sys.argv], env=second_environment(), check=True)
        """,
        above=f"""
        import subprocess
        def second_environment():
            return (at_start if {launcher == "torchrun"} else os.environ) | dict(LOCAL_RANK="1")
        at_start = dict(os.environ)
        """,
    )
    if launcher == "torchrun":
        monkeypatch.setenv("TORCHELASTIC_ERROR_FILE", os.path.abspath("attempt_0/0/error.json"))
    script()
    script("--resume", "runs/fit", "rate=1")
    assert sorted(path.name for path in Path("runs/fit").glob("?-*")) == ["0-False", "0-True", "1-False", "1-True"]
    assert os.listdir("runs") == ["fit"] and [line["rank"] for line in lines_of()] == ["0", "0"]


def test_a_hydra_script_needs_only_its_decorator_changed(script, work):
    work.write("conf/config.yaml", "defaults: [{db: mysql}, _self_]\nout: ${hydra:runtime.output_dir}/model\n")
    work.write("conf/db/mysql.yaml", "port: 1\n")
    work.write("conf/db/postgres.yaml", "port: 2\n")
    script.write(
        "assert not hasattr(cfg, 'prot'); Path(cfg.out).write_text(OmegaConf.to_yaml(cfg.db))",
        "version_base=None, config_path='conf', config_name='config'",
        "from omegaconf import DictConfig, OmegaConf",
        "cfg: DictConfig",
    )
    script("db=postgres")
    assert Path("runs/fit/model").read_text() == "port: 2\n"
    script("hydra.run.dir=out")
    assert Path("out/model").read_text() == "port: 1\n" and "port: 2" in script(
        "-cn", "config", "db=postgres", "--show"
    )
    script("-m", "db=mysql,postgres")
    assert sorted(path.read_text() for path in Path("runs/fit-sweep").glob("*/model")) == ["port: 1\n", "port: 2\n"]
    assert script("-m", "db=mysql,postgres").count("skipped") == 2


def test_called_with_a_config_it_is_the_plain_function():
    assert neko_cfg.main("nowhere.yaml")(lambda config: config["a"])({"a": 1}) == 1


def test_mistakes_in_the_decorator_are_explained(script, work):
    work.refusal(lambda: neko_cfg.main(lambda config: None), "must be called")
    script.write("pass", parameters="config, other")
    assert "(config, run)" in script(status=2)
    script.write("pass", "'confg.yaml'")
    assert "config.yaml'?" in script(status=2)


@pytest.mark.slow
def test_the_scikit_learn_example_searches(work):
    example = work.repository / "examples/any_script/sklearn_search.py"
    output = work.script(example, "--search", "svc.gamma=choice(0.01,10)", "--trials", 5)
    assert output.split()[-1] == "svc.gamma=0.01"
    best, worst = (row.scores["accuracy"].mean for row in neko_cfg.compare("runs", maximize="accuracy").rows)
    assert best > 0.95 > 0.3 > worst
