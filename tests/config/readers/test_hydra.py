"""Hydra projects. The wanted values are those of `hydra.compose` in Hydra 1.3."""

import re
from datetime import datetime

import pytest

from neko_cfg import explain, instantiate, load_config, show, to_dict
from neko_cfg.config.view import located, timeless
from neko_cfg.tools import checked, options

FILES = {
    "db/mysql.yaml": "defaults: [base, {engine: innodb}]\nname: mysql",
    "db/sqlite.yaml": "name: sqlite",
    "db/base.yaml": "port: 1\nname: ???",
    "db/engine/innodb.yaml": "kind: innodb",
    "db/engine/myisam.yaml": "kind: myisam",
    "log/csv.yaml": "csv: 1",
    "log/web.yaml": "web: 2",
    "tuned/sqlite_csv.yaml": "fast: true",
    "moved/deep.yaml": "# @package a.b\nx: 1",
    "steps/two.yaml": "[1, 2]",
    "experiment/small.yaml": "# @package _global_\ndefaults:\n  - override /db: sqlite\nseed: 7",
}
MYSQL = dict(port=1, name="mysql", engine=dict(kind="innodb"))
SQLITE = dict(name="sqlite")

COMPOSED = [
    ("[db: mysql]", "", [], dict(db=MYSQL)),
    ("[db: mysql]", "", ["db=sqlite"], dict(db=SQLITE)),
    ("[db: mysql]", "", ["db.port=5", "db/engine=myisam"], dict(db=MYSQL | dict(port=5, engine=dict(kind="myisam")))),
    ("[db: mysql]", "", ["~db", "+log=web"], dict(log=dict(web=2))),
    ("[db: mysql]", "", ["~db=mysql", "++new=1"], dict(new=1)),
    ("[db: sqlite]", "db: {name: mine}", [], dict(db=dict(name="mine"))),
    ("[_self_, db: sqlite]", "db: {name: mine}", [], dict(db=SQLITE)),
    ("[db: null, optional log: absent]", "", [], {}),
    ("[db: '???']", "", ["db=sqlite"], dict(db=SQLITE)),
    ("[log: [csv, web]]", "", [], dict(log=dict(csv=1, web=2))),
    ("[log: csv]", "", ["log=[web,csv]"], dict(log=dict(web=2, csv=1))),
    ("[db@src: mysql, db@dst: mysql]", "", ["db@dst=sqlite"], dict(src=MYSQL, dst=SQLITE)),
    ("[db@src: mysql]", "", ["db/engine@src.engine=myisam"], dict(src=MYSQL | dict(engine=dict(kind="myisam")))),
    ("[db/sqlite@_here_, log/csv@_global_.x, db/sqlite]", "", [], dict(name="sqlite", x=dict(csv=1), db=SQLITE)),
    ("[moved: deep, steps: two]", "", [], dict(a=dict(b=dict(x=1)), steps=[1, 2])),
    ("[moved@c: deep]", "", [], dict(c=dict(x=1))),
    ("[db: mysql, override db: sqlite]", "", [], dict(db=SQLITE)),
    ("[db: mysql]", "seed: 1", ["+experiment=small"], dict(db=SQLITE, seed=7)),
    ("[db: mysql]", "", ["+experiment=small", "db=mysql"], dict(db=MYSQL, seed=7)),
    ("[tuned: '${db}_${log}', db: mysql, log: csv]", "", ["db=sqlite"], dict(tuned=dict(fast=True), db=SQLITE, log=dict(csv=1))),
    ("[db: sqlite]", "db:\n  name: ???", [], dict(db=SQLITE)),
    ("[db: sqlite]", "db: {name: '---', tag: $<x>}", [], dict(db=dict(name="---", tag="$<x>"))),
]  # fmt: skip


@pytest.fixture
def project(work):
    for name, text in FILES.items():
        work.write(f"conf/{name}", text)
    return lambda defaults, body="": work.write("conf/main.yaml", f"defaults: {defaults}\n{body}")


@pytest.mark.parametrize("defaults, body, overrides, wanted", COMPOSED)
def test_a_defaults_list_composes_as_in_hydra(project, defaults, body, overrides, wanted):
    assert repr(to_dict(load_config(project(defaults, body), overrides))) == repr(wanted)


def test_calls_and_references_merge_as_in_omegaconf(project, work):
    work.write("conf/first.yaml", "a: {x: 1}\nb: ${a}\nn: ${a.x}\nbox: {_target_: toys.Layer, _args_: [1, 2]}")
    body = "b: {y: 2}\na: {x: 5}\nn: {z: 3}\nbox: {_args_: [7], outputs: 8, _convert_: all}"
    built = instantiate(load_config(project("[first]", body)))
    assert built == dict(a=dict(x=5), b=dict(x=1, y=2), n=dict(z=3), box=work.toys.Layer(7, 8))


def test_hydras_own_values_are_fixed_and_its_settings_left_out(project, work):
    body = """
        name: a
        out: ${hydra:runtime.output_dir}/x
        here: ${hydra:runtime.cwd}
        year: ${now:%Y}
        which: ${hydra:runtime.choices.db}
        hydra: {run: {dir: 'logs//${name}'}}
    """.replace("\n        ", "\n")
    main = project("[db: sqlite, override hydra/job_logging: colorlog]", body)
    config = load_config(main, ["name=b", "hydra/launcher=joblib", "hydra.job.chdir=true"])
    wanted = dict(out=f"{work.root}/logs/b/x", here=str(work.root), year=str(datetime.now().year), which="sqlite")
    assert to_dict(config) == dict(db=SQLITE, name="b", **wanted)
    assert load_config(work.write("saved.py", show(config, format="py"))) == config
    assert load_config(main, ["hydra.run.dir=/mine"]).out == "/mine/x"
    assert "left out: hydra.run, hydra/job_logging." in work.neko("check", main)


def test_hydras_settings_are_kept_beside_the_tree(work):
    config = load_config(
        work.write("a.yaml", "a: 1\nhydra:\n  job: {chdir: true}\n  run: {dir: 'x/${hydra:job.chdir}'}")
    )
    assert located(config)[0].hydra == {"job.chdir": True, "run.dir": "x/True"}


def test_two_loads_are_alike_but_for_the_time(work):
    work.write("a.yaml", "name: run-${now:%H%M%S.%f}\nout: ${hydra:runtime.output_dir}\nsize: 1")
    first, second, other = (load_config("a.yaml", overrides) for overrides in ([], [], ["size=2"]))
    assert timeless(first) == timeless(second) != timeless(other)
    assert first.name != second.name


def test_a_file_with_no_defaults_list_gets_hydras_values_too(work):
    config = load_config(work.write("a.yaml", "out: ${hydra:runtime.output_dir}\njob: ${hydra:job.num}"))
    assert re.fullmatch(rf"{re.escape(str(work.root))}/outputs/[\d-]{{10}}/[\d-]{{8}}", config.out)
    work.refusal(lambda: config.job, "hydra", "a.yaml:2")


def test_the_search_path_is_followed(project, work, monkeypatch):
    monkeypatch.setenv("MORE", str(work.root / "more"))
    work.write("more/db/other.yaml", "name: other")
    work.write("shelf/conf/db/packed.yaml", "name: packed")
    work.write("shelf/__init__.py", "raise RuntimeError('loading must import nothing')")
    main = project("[db: other]", "hydra: {searchpath: ['file://${oc.env:MORE}', 'pkg://shelf.conf', 'pkg://absent']}")
    assert (load_config(main).db.name, load_config(main, ["db=packed"]).db.name) == ("other", "packed")
    assert options(main).choices_table() == "db  base  mysql  *other  packed  sqlite\n"
    assert checked(main) == ([], ["pkg://absent in hydra.searchpath is no folder here, and is left out."])


def test_our_own_forms_work_on_a_hydra_project(project, work):
    main = project("[db: mysql]", "seed: 1")
    work.write("mine.yaml", "name: mine")
    assert load_config(main, ["@experiment/small"]) == dict(db=SQLITE, seed=7)
    assert load_config(main, ["db=@mine"]).db == dict(name="mine")
    assert work.load("_base_='conf/main.yaml', seed=2", overrides=["db=sqlite"]) == dict(db=SQLITE, seed=2)
    assert "db=sqlite    conf/experiment/small.yaml:3" in str(explain(main, "db.name", ["+experiment=small"]))


@pytest.mark.parametrize(
    "defaults, overrides, words",
    [
        ("[db: mysql]", ["db=mysq"], ["no choice 'mysq'", "base, mysql, sqlite"]),
        ("[db: '???']", [], ["db needs a choice", "main.yaml:1"]),
        ("[db: mysql]", ["log=csv"], ["+log=csv"]),
        ("[db@src: mysql]", ["db=sqlite"], ["did you mean db@src"]),
        ("[db: mysql]", ["+db=sqlite"], ["chosen twice"]),
        ("[db: sqlite]", ["+db=sqlite"], ["chosen twice"]),
        ("[db: mysql]", ["~log"], ["no defaults list has log"]),
        ("[db: mysql]", ["~db=sqlite"], ["no defaults list has db=sqlite"]),
        ("[db: mysql]", ["db={port: 1}"], ["quote the keys"]),
        ("[db: mysql]", ["db.port={a: 1}"], ["quote the keys"]),
        ("[db: '${seed}']", [], ["'seed' is no group"]),
        ("[schema]", [], ["no schema.yaml", "ConfigStore"]),
        ("[main]", [], ["main.yaml -> main.yaml"]),
        ("[1, 2]", [], ["no entry", "rename the key"]),
        ("[{db: mysql, optional: true}]", [], ["optional group: name"]),
        ("[db: mysql]\n_base_: other.yaml", [], ["beside _base_"]),
    ],
)
def test_a_faulty_defaults_list_is_refused_with_its_fix(project, work, defaults, overrides, words):
    work.refusal(lambda: load_config(project(defaults), overrides), *words)


def test_lists_that_multiply_are_refused(work):
    for level in range(20):
        work.write(f"f{level}.yaml", f"defaults: [f{level + 1}@a, f{level + 1}@b]")
    work.write("f20.yaml", "")
    work.refusal(lambda: load_config("f0.yaml"), "expand to more than")
