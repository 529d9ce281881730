import numpy as np
import pandas
import pytest
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from neko_cfg.data import BaseDataset, DataError, Split, TableSource
from neko_cfg.data.tables import delimited


def source(work, text, *arguments, name="a.csv", **options):
    return TableSource(work.write(name, text), *arguments, **options)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,price\n1.5,2,3\n4,5,6\n",
        "1.5,2,3\n4,5,6",
        "0,1,2\n1.5,2,3\n4,5,6",
        "400,410,price\n1.5,2,3\n4,5,6",
        "Prices\n\nx;y;price\n1,5;2;3\n4;5;6\n",
        ",x,y,price\n0,1.5,2,3\n1,4,5,6",
        "Unnamed: 0,x,empty,y,price\n0,1.5,,2,3\n1,4,,5,6",
    ],
)
def test_numbers_stay_as_they_are(work, text):
    arrays = source(work, text).arrays
    assert (arrays["input"].tolist(), arrays["label"].tolist()) == ([[1.5, 2], [4, 5]], [[3], [6]])
    assert arrays["input"].dtype == arrays["label"].dtype == np.float32


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
def test_the_training_rows_alone_are_fitted_as_scikit_learn_would(work, monkeypatch, form):
    monkeypatch.setattr(delimited, "BLOCK", 200)
    random = np.random.default_rng(0)
    frame = pandas.DataFrame(random.normal(50, 9, (60, 3)), columns=["a", "b", "y"])
    frame.loc[:20, "b"] = np.nan
    frame["colour"] = [None] * 15 + list(random.choice(["red", "green"], 44)) + ["blue"]
    frame.to_csv("a.csv"), frame.to_parquet("a.parquet")
    table = TableSource(frame if form == "frame" else f"a.{form}", "y", scale=True)
    BaseDataset(Split(table, train=False, order=True)).fit()
    numbers, colours = frame[["a", "b"]], frame[["colour"]]
    filled = SimpleImputer().fit(numbers[:48]).transform(numbers)
    scaled = StandardScaler().fit(numbers[:48].values).transform(filled)
    flags = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(colours[:48].dropna()).transform(colours)
    assert table.input_names == ["a", "b", "colour=green", "colour=red"]
    assert table.arrays["input"] == pytest.approx(np.hstack([scaled, flags]), abs=1e-5)
    assert table[59]["input"].tolist() == table[np.array([59])]["input"][0].tolist()


def test_another_file_is_read_by_the_names_and_kinds_of_training(work):
    training = BaseDataset(source(work, "size,room,y\n1,A,0\n3,7,1\n", categorical="room"))
    other = source(work, "Y,note,ROOM,size\n0,hi,7.0,\n1,ho,8,5\n", "y", name="b.csv")
    BaseDataset(other).use_fitted(training.fitted_state())
    assert other.arrays["input"].tolist() == [[2, 1, 0], [5, 0, 0]]
    for text, message in {"room,y\n7,0": "no column 'size'", "y,room,size\n0,7,1": "Pass target='y'"}.items():
        with pytest.raises(DataError, match=message):
            BaseDataset(source(work, text, name="b.csv")).use_fitted(training.fitted_state())


def test_dates_count_in_days_and_spellings_of_a_category_are_one(work):
    table = source(work, "day,sex,y\n1970-01-11,MALE,1\n1970-01-02 12:00, male,2\nNA,female,3\n")
    assert table.arrays["input"].tolist() == [[10, 0, 1], [1.5, 0, 1], [5.75, 1, 0]]


def test_names_that_never_repeat_add_nothing():
    rows = [dict(name=f"guest {number}", x=number, y=0.5) for number in range(200)]
    assert TableSource([*rows, rows[7]]).input_names == ["x", "name=guest 7"]


@pytest.mark.parametrize(
    "targets, options, classes, labels",
    [
        ("b a b", {}, ["a", "b"], [1, 0, 1]),
        ("10 9.0 9", dict(classify=True), ["9", "10"], [1, 0, 0]),
        ("1 0 1", {}, None, [[1], [0], [1]]),
        ("1 0 1", dict(classify=None), ["0", "1"], [1, 0, 1]),
        ("1 0.5 1", dict(classify=None), None, [[1], [0.5], [1]]),
        ("b NA a", dict(skip_unlabelled=True), ["a", "b"], [1, 0]),
        ("US NA us", dict(verbatim=True), ["NA", "US", "us"], [1, 0, 2]),
    ],
)
def test_what_a_target_is(work, targets, options, classes, labels):
    table = source(work, "x,y\n" + "".join(f"1,{target}\n" for target in targets.split()), **options)
    assert (table.classes, table.labels.tolist()) == (classes, labels)


@pytest.mark.parametrize(
    "text, options, message",
    [
        ("x,y\n1,2\nabout 3,4", {}, r"a.csv:3: 'about 3' in column 'x'.*categorical=\['x'\]"),
        ("x,y\n$1,2\n$3,4", {}, "a.csv:2: '.1' in column 'x' is not a plain number"),
        ("x,y\n2024-01-31,2\n01/02/2024,4", {}, "a.csv:3: '01/02/2024' in column 'x' is not a date"),
        ("x,y\n1,2 kg\n2,3 kg", {}, "not a plain number.*classify=True"),
        ("x,y\n1,Yes\n2,yes", {}, "a.csv:3: 'yes' looks like the earlier 'Yes'"),
        ("x,y\n1,cat\n2,NA", {}, "a.csv:3: 'NA'.*skip_unlabelled=True"),
        ("x,y\n1,1\n2,2\n3,3", dict(classify=None), "classify=True or classify=False"),
        ("400,410,y\n.1,.2,cat\n.4,.5,dog", {}, "header=True"),
        ("city,y\nRome,1\nOslo,2\nTotal,3", {}, "a.csv:4: 'Total'.*totals"),
        ("x,y\n1,2", dict(features=["x", "y"]), "is the target"),
        ("size,y\n1,2", dict(ignore=["sise"]), "no column 'sise'.*size"),
    ],
)
def test_what_is_unclear_is_refused(work, text, options, message):
    with pytest.raises(DataError, match=message):
        source(work, text, **options)


def test_a_split_goes_by_a_column_that_is_no_feature(work):
    ids = [2**53 + number % 5 for number in range(20)]  # too close for floats to tell apart
    table = source(work, "id,x,y\n" + "".join(f"{one},1,2\n" for one in ids), ignore="id")
    held_out = [ids[index] for index in Split(table, train=False, groups="id").indices]
    assert (len(held_out), len(set(held_out))) == (4, 1)


def test_a_row_is_known_wherever_it_and_its_columns_stand(work):
    first = source(work, "x,c,y\n1,red,0\n,blue,1\n1,blue,0\n").digests()
    second = source(work, "c,x,y\nblue,NA,0\ngreen,1,1\nred,1.0,0\n").digests()
    assert (first[:, None] == second).tolist() == [[0, 0, 1], [1, 0, 0], [0, 0, 0]]
