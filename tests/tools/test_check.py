import inspect

import mindspore
import pytest

from neko_cfg import check

DIGITS = "cfgs/py/train/classify/multi_class.py"


def test_every_problem_in_one_pass(work):
    body = """
        return dict(
            unknown=Layer(1, 2, bais=False),
            inherited=Wide(inputs=1, outputs=2, factr=3),
            missing=Layer(1),
            wrong=Layer('wide', 2),
            dangling='${unknwon}',
            one='${other}', other='${one}',
            open='???',
            copy='${unknown}',
            absent={'_target_': 'broken.Thing'},
            high=Layer(Flipped(1, 2), 2, _partial_=True, outputs_=1),
        )"""
    work.write("broken.py", "raise RuntimeError('the real cause')")
    problems = check(work.python(body), ["missign=1"])
    assert [(".".join(map(str, p.path)), p.origin.line) for p in problems] == [
        ("", 0), ("unknown.bais", 8), ("inherited.factr", 9), ("missing", 10), ("wrong._args_.0", 11), ("dangling", 12),
        ("one", 13), ("open", 14), ("absent._target_", 16), ("high.outputs_", 17),
    ]  # fmt: skip
    assert all(problem.fix for problem in problems)
    assert "the real cause" in str(problems[8])
    assert work.toys.made == []


def test_keywords_are_followed_only_where_that_is_sound(work):
    above = "class Picky(Layer):\n    def __init__(self, **options):\n        options.pop('secret')\n        super().__init__(**options)"
    assert check(work.python("a=Picky(secret=1), b=Box(anything=1), c=Wide(inputs=1, outputs=2)", above)) == []


@pytest.mark.parametrize(
    "annotation, good, bad",
    [
        ("float", "1", "'1'"),
        ("int | None", "None", "1.5"),
        ("'list[int]'", "(1,)", "3"),
        ("Literal['a']", "'a'", "'b'"),
        ("Box", "dict()", "1"),
    ],
)
def test_annotations(work, annotation, good, bad):
    above = f"from typing import Literal\ndef take(value: {annotation}): pass"
    assert [problem.path for problem in check(work.python(f"good=take({good}), bad=take(value={bad})", above))] == [
        ("bad", "value")
    ]


@pytest.mark.parametrize(
    "override, words",
    [
        ("+train.optimizer.lr=1", ["Adam", "'learning_rate'"]),
        ("+train.train_epoch=1", ["'train_epochs'"]),
        ("+train_epochs=1", ["train.train_epochs"]),
        ("+train.learning_rate=1", ["train.optimizer.learning_rate"]),
        ("batch_size=1", ["data_train.dataset1.batch_size"]),
        ("+model.wrapper.width=1", ["model.wrapper.model.width"]),
        ("+evaluater=None", ["'evaluator'"]),
        ("train.train_epochs=0", ["above 0"]),
        ("train.train_epochs=ten", ["whole number"]),
        ("train.precision=fp8", ["'fp16'"]),
        ("train.optimizer._partial_=False", ["partial("]),
        ("~train.loss", ["train.loss", "not set"]),
    ],
)
def test_trainer_keys(work, override, words):
    text = "\n".join(map(str, check(work.repository / DIGITS, [override])))
    assert [word for word in words if word not in text] == []


def test_no_false_alarm_on_a_class_whose_signature_is_unknown():
    assert check({"wait": {"_target_": "datetime.timedelta", "days": 2}}) == []


def test_no_false_alarm_on_shipped_configs(work):
    configs = [path for path in (work.repository / "cfgs").rglob("*.*") if path.suffix in (".py", ".yaml")]
    problems = [str(problem) for path in configs for problem in check(path)]
    assert len(configs) > 10
    assert [problem for problem in problems if "is still '???'" not in problem] == []  # a child or the user fills those


def test_no_false_alarm_on_mindspore_classes():
    """Each class is given every argument that its documentation lists."""
    import re

    calls = {}
    for module in (mindspore.nn, mindspore.dataset, mindspore.dataset.vision, mindspore.dataset.transforms):
        for name, target in inspect.getmembers(module, inspect.isclass):
            section = re.search(r"\n    Args:\n(.*?)\n\n    \w", target.__doc__ or "", re.DOTALL)
            keywords = re.findall(r"^        (\w+) ?\(", section[1] if section else "", re.MULTILINE)
            source = inspect.getsource(inspect.getmodule(target)) if keywords else ""
            real = [
                key for key in keywords if key not in ("args", "kwargs") and re.search(rf"[(, ]{key}[=,):]", source)
            ]
            calls[f"{module.__name__}.{name}"] = {"_target_": target, "_partial_": True, **dict.fromkeys(real)}
    assert len(calls) > 300
    alarms = [problem.path for problem in check(calls)]
    for name, keyword in alarms:  # where the documentation is wrong, the class must refuse the keyword too
        with pytest.raises(Exception, match="(unexpected keyword|missing a required|abstract)"):
            calls[name]["_target_"](**{keyword: None})
    assert len(alarms) < 10


def test_a_slip_for_a_key_of_the_users_own(work):
    config = work.repository / "cfgs/py/train/classify/image_folder.py"
    (problem,) = check(config, ["data_root=photos", "+image_szie=8", "+notes=mine"])
    assert "'image_size'" in problem.fix


@pytest.mark.parametrize(
    "body, count",
    [
        ("a=circle(radus=1), b=circle(radus=2)", 2),
        ("a=dict(x='${nope}'), b=dict(x='${nope}')", 2),
        ("a=circle(radus=1), b='${a}', c='${b}', d=dict(x='${nope}'), e='${d}', f='${d.x}'", 2),
        ("a='${b}', b='${c}', c='${a}', d='${e}', e='${d}'", 2),
    ],
)
def test_each_mistake_is_counted_once(work, body, count):
    assert len(check(work.python(body, "def circle(radius=1): pass"))) == count
