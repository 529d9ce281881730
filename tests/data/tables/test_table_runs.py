from pathlib import Path

import pytest

from neko_cfg.data import TableSource
from neko_cfg.train import evaluate, train

RECIPE = Path(__file__).parents[3] / "cfgs/py/train/recipes/table.py"


def test_a_table_with_a_new_column_and_another_order_keeps_its_split(work):
    rows = [f"{number},{number**2}" for number in range(30)]
    work.write("a.csv", "\n".join(["x,y", *rows]))
    run = train(RECIPE, ["data=a.csv", "target=y", "train.compile=False", "train.train_steps=2"])
    work.write("a.csv", "\n".join(["note,x,y", *(f"seen,{row}" for row in reversed(rows))]))
    assert evaluate(run.folder.path)["rmse"] == pytest.approx(run.latest["eval/rmse"])


def test_a_column_that_loses_categories_is_named():
    table = TableSource(dict(name=["twice", *(f"n{number}" for number in range(101)), "twice"], y=range(103)))
    assert table.input_names == ["name=twice"]
    assert table.note == "Column 'name' has 102 different texts. All but 1 count as missing."
