"""Each format, as people really save it."""

import pytest
from omegaconf import OmegaConf

from neko_cfg import load_config, to_dict

TEXTS = {
    "py": "# 注释\ndef make_cfg():\n\treturn dict(name='图像', sizes=[1, 2])\n",
    "PY": "name = '图像'  # 注释\nsizes = [1, 2]\n",
    "yaml": "# 注释\nname: 图像\nsizes:\n  - 1\n  - 2\n",
    "YML": "---\nname:\t图像\nsizes: [1,\t2]",
    "json": '{\n\t"name": "图\\u50cf",\n\t"sizes": [1, 2]\n}\n',
}


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_file_reads_the_same_however_it_was_saved(work, suffix, encoding, newline):
    path = work.write(f"配置 文件/my first-config.{suffix}", TEXTS[suffix].replace("\n", newline).encode(encoding))
    assert load_config(path) == {"name": "图像", "sizes": [1, 2]}


@pytest.mark.parametrize("suffix", TEXTS)
def test_empty_files_load_and_other_encodings_are_named(work, suffix):
    assert load_config(work.write(f"empty.{suffix}", "")) == {}
    for encoding in ("gbk", "utf-16"):
        work.refusal(
            lambda e=encoding: load_config(work.write(f"a.{suffix}", f"{TEXTS[suffix]}中文".encode(e))), "UTF-8"
        )


def test_yaml_scalars_read_as_in_omegaconf(work):
    text = "x: [1e-4, 1.5E3, .5, 1_000, 0o7, 010, 0x1f, 1:30, yes, off, ~, 2020-01-02, .inf, '1e3', None, +1, 1., =x]"
    assert repr(to_dict(load_config(work.write("a.yaml", text)))) == repr(
        OmegaConf.to_container(OmegaConf.create(text))
    )


def test_anchors_give_independent_copies(work):
    work.write("a.yaml", "a: &one {_target_: toys.Box, k: 1}\nb: *one\nc: {<<: *one, j: 2}")
    config = load_config("a.yaml", ["b.k=5"])
    assert (config.a.k, config.b.k, config.c.k, config.c.j) == (1, 5, 1, 2)


@pytest.mark.parametrize(
    "name, text, words",
    [
        ("a.yaml", "a: 1\nb: 2\na: 3", ["set twice", "a.yaml:3", "a.yaml:1"]),
        ("a.json", '{"a": [1, {"b": 2}],\n "a": 3}', ["set twice", "a.json:2"]),
        ("a.yaml", "a:\n\tb: 1", ["tabs", "a.yaml:2"]),
        ("a.yaml", "a：1", ["ASCII colon"]),
        ("a.yaml", "a: 1\n---\nb: 2", ["second YAML document"]),
        ("a.yaml", "a: *absent", ["&absent"]),
        ("a.yaml", "a: &loop [*loop]", ["&loop"]),
        ("a.yaml", "a: !!python/object/apply:os.getcwd []", ["not supported", "_target_"]),
        ("a.yaml", "a: !!int x", ["no valid int"]),
        ("a.yaml", "a: {{_base_.b}}", ["${x}"]),
        ("a.yaml", "- 1", ["must be a dict"]),
        ("a.json", '{"a": 1,\n}', ["not valid JSON", "a.json:"]),
        ("a.yaml", "_base_: []\nbase_config: []", ["opposite"]),
        ("a.py", "_base_ = []\ndef make_cfg():\n    return {}", ["top-level _base_"]),
        ("a.py", "def make_cfg(n):\n    return {}", ["a.py:1", "'n'"]),
        ("a.toml", "a = 1", [".yaml"]),
        ("a.py", "def make_config():\n    return {}", ["'make_cfg'"]),
        ("a.py", "_base_ = []\nx = 1，2", ["not valid Python", "a.py:2"]),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(work, name, text, words):
    work.refusal(lambda: load_config(work.write(name, text)), *words)


def test_an_mmcv_files_variables_are_its_keys(work):
    work.write(
        "base/net.py", "import os\nmodel = dict(type='Net', head=dict(a=1), neck=dict(a=1))\nsizes = [len('ab')]"
    )
    work.write(
        "child.py",
        """
        _base_ = ['base/net.py']
        model = dict(head=dict(_delete_=True, b={{_base_.sizes}}))
        from absent import only_for_the_script
        if __name__ == '__main__':
            only_for_the_script()
        first = _base_.sizes[0] + 1
        _base_.model.neck.pop('a')
        _base_.model.neck.c = later = [3]
        later.append(4)
        del later
        name = '{{fileBasenameNoExtension}}{{ fileExtname }} in {{fileDirname}}'
        """,
    )
    assert load_config("child.py") == {
        "model": {"type": "Net", "head": {"b": [2]}, "neck": {"c": [3]}},
        "sizes": [2],
        "first": 3,
        "name": f"child.py in {work.root}",
    }
    work.refusal(
        lambda: load_config(work.write("bad.py", "_base_ = 'child.py'\nx = _base_.frist")), "'first'", "bad.py:2"
    )


def test_every_dialect_can_be_the_parent_of_another(work):
    work.python("a=Layer(1, 2), who='make_cfg'", name="first")
    work.write("second.py", "_base_ = 'first.py'\na = dict(bias=False)\nwho = 'mmcv'")
    work.write("other.json", '{"who": "json", "extra": 1}')
    work.write("third.yaml", "base_config: [other.json, second.py]\nb: ${who}")
    config = work.load("_base_='third.yaml', a=dict(inputs=5)")
    assert (config.a.inputs, config.a.bias, config.b, config.extra) == (5, False, "mmcv", 1)
