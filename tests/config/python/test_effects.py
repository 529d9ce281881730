"""A written config repeats the settings that its files made in libraries, and does nothing to files again."""

import os
import random

import pytest

from neko_cfg import diff, load_config, show

SET = "os.environ['MODE'] = 'fast'"


@pytest.fixture(autouse=True)
def mode(monkeypatch):
    monkeypatch.setenv("MODE", "")


def written(work, body, above=""):
    return work.write("written.py", show(work.load(f"{body}\nreturn dict(x=1)", above), format="py"))


@pytest.mark.parametrize(
    "body, above",
    [
        (SET, ""),
        ("word = 'FAST'.lower()\nos.environ.update(MODE=word)\nword = 'other'", ""),
        ("env = os.environ\nfor word in ('slow', 'fast'):\n    env['MODE'] = word", ""),
        (f"with disable_neko_cfg:\n    {SET}", ""),
        (f"try:\n    {SET}\nexcept OSError:\n    pass", ""),
        (f"if not os.environ['MODE']:\n    {SET}\nelse:\n    os.environ['MODE'] = 'never'", ""),
        ("part()", f"@neko_cfg\ndef part():\n    {SET}"),
        ("set_up()", f"def inner():\n    {SET}\ndef set_up():\n    inner()"),
        ("", f"def set_up():\n    {SET}\nset_up()"),
        ("", f"os.environ['MODE'] = 'slow'\nif True:\n    {SET}"),
        ("", f"if True:\n    os.environ['MODE'] = 'slow'\n{SET}"),
        ("helpers.set_up()", "import helpers"),
        ("helpers.part()", "import helpers"),
    ],
)
def test_a_setting_is_made_again_wherever_it_stood(work, body, above):
    helpers = (
        f"import os, neko_cfg\nclass A: pass\ndef set_up():\n    {SET}\n@neko_cfg.neko_cfg\ndef part():\n    {SET}"
    )
    work.write("helpers.py", helpers)
    first = written(work, body, above)
    for file in (first, work.write("again.py", show(first, format="py"))):
        os.environ["MODE"] = ""
        load_config(file)
        assert os.environ["MODE"] == "fast", file.read_text()


def test_so_is_that_of_a_function_given_as_the_config(work):
    def config():
        random.seed(7)
        return dict(x=1)

    file = work.write("written.py", show(config, format="py"))
    random.seed(0)
    load_config(file)
    assert random.random() == random.Random(7).random()


@pytest.mark.parametrize(
    "body, above",
    [
        ("", "shutil.rmtree('kept', ignore_errors=True)"),
        ("shutil.rmtree('kept', ignore_errors=True)", ""),
        ("if not os.path.exists('kept'):\n    os.mkdir('kept')", ""),
        ("is_new = not os.path.exists('kept/file')\nif is_new:\n    helpers.prepare()", ""),
        ("if not os.path.exists('kept/file'):\n    helpers.hidden()", ""),
        ("os.mkdir('kept')\nwith open('kept/file', 'w') as file:\n    json.dump(1, file)", ""),
    ],
)
def test_what_was_done_to_files_is_not_done_again(work, body, above):
    text = "import os\ndef prepare():\n    os.makedirs('kept', exist_ok=True)\n    open('kept/file', 'w').close()\n"
    work.write("helpers.py", text + "def hidden():\n    eval('prepare()')")
    file = written(work, body, f"import helpers, json, shutil\n{above}")
    kept = work.write("kept/file", "precious")
    load_config(file)
    assert kept.read_text() == "precious"


def test_a_setting_that_cannot_be_written_is_refused_with_its_line(work):
    work.refusal(lambda: written(work, "held = Box()\ntoys.made.append(held)", "import toys"), "toys.made.append(held)")


@pytest.mark.parametrize("line", ["os.environ['MODE'] = str(n)", "helpers.scale = n", "random.seed(n)"])
def test_diff_sees_what_is_set_outside_the_tree(work, line):
    work.write("helpers.py", "scale = 0\nclass A: pass")
    one, other = (
        work.python(f"n = {n}\n{line}\nreturn dict(x=helpers.A())", "import helpers, random", f"c{n}") for n in (1, 2)
    )
    assert [difference.key for difference in diff(one, other)] == ["(set-up)"]
    assert diff(one, work.write("written.py", show(one, format="py"))) == []


def test_a_secret_that_the_config_puts_into_the_environment_is_neither_written_nor_needed(work, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "")
    file = written(work, "os.environ['HUB_TOKEN'] = 'hunter2-secret'")
    del os.environ["HUB_TOKEN"]
    assert "hunter2" not in file.read_text() and load_config(file) == {"x": 1}
