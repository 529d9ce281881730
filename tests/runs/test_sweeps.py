"""Grids of variants, in real processes."""

import os
import re
import signal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import neko_cfg
from neko_cfg.runs.sweeps.processes import share


def test_a_failure_stops_nothing_and_only_it_runs_again(script):
    script.write("return dict(inverse=1 / config.rate)")
    first, second = (script("--sweep", "rate=0,2", status=1).splitlines()[-3:] for _ in range(2))
    assert [line.split()[:3] for line in (first[0], first[2], second[2])] == [
        ["rate", "status", "inverse"], ["2", "finished", "0.5"], ["2", "skipped", "0.5"],
    ]  # fmt: skip
    assert script.calls == ["rate=0", "rate=2", "rate=0"]


def test_an_edit_of_the_config_reaches_no_variant(script):
    script.write("Path('config.yaml').write_text('seed: 0\\nrate: 9'); return config.rate")
    assert script("--sweep", "seed=1,2").splitlines()[-1].split()[:5] == ["1,2", "finished", "0.5", "±", "0"]


def test_a_variant_does_not_start_on_code_that_has_changed_since(script, work):
    work.write("helper.py", "")
    script.write("Path('helper.py').write_text('# edited')", above="import helper")
    assert "helper.py has changed" in script("--sweep", "seed=1,2", status=1)
    assert script.calls == ["seed=1"]


def test_a_variant_is_finished_only_for_the_same_config_and_code(script, work, monkeypatch):
    def runs_again(*overrides):
        return "Finished earlier" not in script("--sweep", "seed=1", *overrides)

    config = "seed: 0\nrate: 1\nsize: ${oc.env:SIZE,1}\nkey: ${oc.env:HUB_TOKEN,none}\n"
    work.write("config.yaml", config)
    work.write("helper.py", "A = 1")
    script.write("pass", above="import helper")
    monkeypatch.setenv("HUB_TOKEN", "the-first-token")
    assert runs_again()
    work.write("config.yaml", f"# a comment\n{config}")
    monkeypatch.setenv("HUB_TOKEN", "the-second-token")
    assert not runs_again("rate=1")
    script("--resume", str(next(Path("runs/fit-sweep").glob("seed*"))), "rate=2")
    assert runs_again() and not runs_again()
    monkeypatch.setenv("SIZE", "2")
    assert runs_again()
    work.write("helper.py", "A = 2")
    assert runs_again()


def test_the_time_of_day_makes_no_new_variant_and_no_new_folder(script, work):
    work.write("config.yaml", "defaults: [_self_]\nseed: 0\nname: at ${now:%S.%f}\nexp_dir: out/${name}/${seed}\n")
    script.write("pass")
    script("--sweep", "seed=1,2")
    assert script("--sweep", "seed=1,2").splitlines()[-1].split()[:2] == ["1,2", "skipped"]
    assert len(neko_cfg.compare("runs/fit-sweep").rows[0].runs) == 2


def test_two_sweeps_at_once_run_no_variant_twice(script):
    script.write("Path(f'began-{config.rate}').touch(); wait_for('began-*', 2)")
    sweeps = [script.start("--sweep", "rate=1,2,3") for _ in range(2)]
    outputs = [sweep.communicate(timeout=100)[0] for sweep in sweeps]
    assert [sweep.returncode for sweep in sweeps] == [0, 0], outputs
    assert sorted(script.calls) == ["rate=1", "rate=2", "rate=3"]


def test_jobs_run_side_by_side_each_on_its_own_devices(script, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    script.write("""
        Path(f'began-{config.rate}').touch(); wait_for('began-*', 2); print('hello')
        cpus = sorted(os.sched_getaffinity(0)) if sys.platform == 'linux' else [config.rate]
        return dict(seen=len(list(Path().glob('began-*'))), devices=os.environ['CUDA_VISIBLE_DEVICES'], cpus=cpus)
    """)
    assert "[2/2] hello" in script("--sweep", "rate=1,2", "--jobs", "2")
    one, other = (script.record(f"runs/fit-sweep/rate={rate}*")["result"] for rate in (1, 2))
    assert (one["seen"], other["seen"], one["devices"], other["devices"]) == (2, 2, "4,5", "6,7")
    assert set(one["cpus"]).isdisjoint(other["cpus"]) or len(os.sched_getaffinity(0)) == 1


@given(st.integers(1, 20), st.integers(1, 20))
def test_shares_use_everything_evenly(count, slots):
    shares = [share(range(count), slot, slots) for slot in range(slots)]
    uses = [sum(item in part for part in shares) for item in range(count)]
    assert all(shares) and min(uses) >= 1 and max(uses) - min(uses) <= 1 and (max(uses) == 1 or slots > count)


def test_an_interrupted_sweep_goes_on_where_it_was(script):
    script.write("Path('began').touch(); time.sleep(0 if run.is_resumed or config.rate == 2 else 60)")
    sweep = script.start("--sweep", "rate=1,2")
    script.wait_for("began")
    sweep.send_signal(signal.SIGTERM)
    output = sweep.communicate(timeout=50)[0]
    assert sweep.returncode == 130 and "interrupted" in output and "waiting" in output
    script("--sweep", "rate=1,2")
    assert script.calls == ["rate=1", "rate=1", "rate=2"]


def test_a_secret_reaches_each_variant_and_no_file(script):
    script.write("return len(config.api_key)")
    for expected in ("finished", "skipped"):
        assert [expected, "17"] == script("--sweep", "seed=1", "+api_key=very-private-text").split()[-3:-1]
    assert "very-private-text" not in script.stored_text()


@pytest.mark.parametrize("source", ["CONFIG", "'main.py'"])
def test_a_config_that_cannot_be_written_is_swept_too(script, work, source):
    work.python("rate=1, lock=LOCK", "import threading\nLOCK = threading.Lock()")
    script.write("return config.rate", source, "import threading\nCONFIG = dict(rate=1, lock=threading.Lock())")
    script("--sweep", "rate=3")
    assert script.record("runs/fit-sweep/*")["result"]["result"] == 3


@pytest.mark.parametrize("source", ["CONFIG", "'config.yaml'"])
def test_a_variant_gets_the_scripts_own_classes_and_no_copies(script, work, source):
    work.write("config.yaml", "seed: 0\npart: {_target_: Part}")
    above = "@neko_cfg.Register.register()\nclass Part: pass\nCONFIG = dict(seed=0, part=dict(_target_=Part))"
    script.write("return [config.seed, type(neko_cfg.instantiate(config.part)) is Part]", source, above)
    assert "[3, True]" in work.script("fit.py", "--sweep", "seed=3")
    assert "seed: 3" in neko_cfg.show(next(Path("runs/fit-sweep").glob("seed*")))


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--sweep rat=1,2", "did you mean 'rate'"),
        ("--sweep rate=1,2 --sweep +rate=3", "twice"),
        ("--sweep rate=range(1,5)", "list the values"),
        ("--sweep +password=first-secret,second-secret", "holds a secret"),
        (" ".join(f"--sweep +key{n}=0,1,2,3,4,5,6,7,8,9" for n in range(9)), "1,000,000,000 variants"),
        ("--jobs 2", "only one run"),
        ("--sweep seed=1 --search rate=int(1,2)", "do not mix"),
        ("--sweep seed=1 --resume runs", "its own config"),
    ],
)
def test_a_mistake_starts_nothing(script, arguments, words):
    script.write("pass")
    assert words in script(*arguments.split(), status=2) and not os.path.exists("runs")


@pytest.mark.parametrize("options", ["--sweep rate=1", "--search rate=choice(1) --trials 1 --maximize result"])
def test_a_variant_runs_again_on_changed_data_but_not_for_what_it_writes(script, work, options):
    work.write("config.yaml", "rate: 0\nroot: .\ndata: ${root}/data\nnotes: calls\n")
    work.write("calls", "")
    script.write("return int(Path(config.data, 'inner/number').read_text())")
    for number, calls in ((1, 1), (1, 1), (2, 2), (1, 2)):
        work.write("data/inner/number", str(number))
        output = script(*options.split())
        assert len(script.calls) == calls and re.search(rf"(finished|skipped) +{number} ", output)


def test_a_variant_that_outlives_its_sweep_runs_again_on_changed_data(script, work):
    work.write("config.yaml", "rate: 0\ndata: number\nnotes: calls\n")
    work.write("calls", "")
    work.write("number", "1")
    script.write("Path('began').touch(); wait_for('go-on'); return int(Path(config.data).read_text())")
    with script.start("--sweep", "rate=1") as sweep:
        script.wait_for("began")
        sweep.kill()
        work.write("go-on", "")
        sweep.stdout.read()  # to the variant's end, since it has the same pipe
    assert re.search(r"skipped +1 ", script("--sweep", "rate=1"))
    work.write("number", "2")
    assert re.search(r"finished +2 ", script("--sweep", "rate=1"))


def test_data_that_changes_later_in_a_sweep_or_behind_a_link_counts_too(script, work):
    work.write("config.yaml", "rate: 0\ndata: data\n")
    work.write("elsewhere/number", "1")
    os.mkdir("data")
    os.symlink("../elsewhere", "data/linked")
    script.write("if config.rate == 2: Path('elsewhere/number').write_text('2')")
    for _ in range(2):
        script("--sweep", "rate=1,2")
    assert [call[:6] for call in script.calls] == ["rate=1", "rate=2", "rate=1"]
