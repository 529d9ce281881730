import csv
import json
import os
import shutil
from pathlib import Path

import mindspore
import numpy as np
import pandas
import pytest
from PIL import Image

from neko_cfg import ConfigError
from neko_cfg.cli.predict import predict as command
from neko_cfg.data import DataError
from neko_cfg.data.tables import delimited
from neko_cfg.train import evaluate, load_run, predict, resume, train

RECIPE = Path(__file__).parents[2] / "cfgs/py/train/recipes/table.py"


def flats(count, seed):
    random = np.random.default_rng(seed)
    frame = pandas.DataFrame(dict(area=random.uniform(20, 200, count), town=random.choice(["北京", "Oslo"], count)))
    return frame.assign(price=frame.area * 2000 + 3e5 * (frame.town == "Oslo"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The table recipe's run for a quantity and for a class, by target. Their training file is gone."""
    folder = tmp_path_factory.mktemp("tables")
    flats(300, 0).to_csv(folder / "flats.csv")
    for target in ("price", "town"):
        keys = [f"data={folder / 'flats.csv'}", f"target={target}", f"exp_dir={folder / target}"]
        train(RECIPE, [*keys, "train.train_epochs=4", "batch_size=16", "+hooks.plot=None"])
    (folder / "flats.csv").unlink()
    return folder


def test_a_quantity_comes_in_its_own_unit_from_any_form_of_rows(trained, work):
    new, predictor = flats(50, 1), load_run(trained / "price")
    rows = new[["town", "area"]]
    rows.to_csv("new.csv", sep=";", decimal=","), rows.to_parquet("new.parquet")
    values = [answer.value for answer in predictor(rows)]
    assert np.abs(values - new.price).mean() < 0.1 * new.price.std()
    for form in ("new.csv", ["new.parquet"], rows.to_dict("records"), new):
        assert [answer.value for answer in predictor(form)] == pytest.approx(values)
    assert predictor(dict(rows.iloc[3]))[0].value == pytest.approx(values[3], 1e-5)
    assert predictor.classes is None
    with pytest.raises(DataError, match="no column 'area'"):
        predictor(new[["town"]])


def test_an_unseen_category_counts_as_missing_and_is_mentioned_once(trained, capsys):
    predictor = load_run(trained / "price")
    values = [predictor(dict(area=90, town=town))[0].value for town in ("Rome", "Bonn", None, "Oslo")]
    assert values[0] == values[1] == values[2] != values[3]
    assert capsys.readouterr().err.count("'town' has categories") == 1


def test_rows_stream_to_a_file_unchanged_with_their_class(trained, work, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 500)
    new = flats(40, 2).assign(note=["=1+1", "007", 'a "b",\nc', "NA"] * 10)
    new.drop(columns="town").to_csv("new.csv", index=False, encoding="utf-8-sig")
    command(trained / "town", [Path("new.csv")], output=Path("out.csv"), probabilities=True)
    given, written = (list(csv.DictReader(open(name, encoding="utf-8-sig"))) for name in ("new.csv", "out.csv"))  # noqa: SIM115
    assert [row.pop("prediction") for row in written] == list(new.town)
    assert [float(row.pop("probability_Oslo")) > float(row.pop("probability_北京")) for row in written] == list(
        new.town == "Oslo"
    )
    assert written == [row | {"note": row["note"].replace("=", "'=")} for row in given]
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    command(trained / "town", [Path("new.csv")], output=Path("out.parquet"))
    assert pandas.read_parquet("out.parquet")[["note", "prediction"]].equals(new[["note"]].assign(prediction=new.town))


def test_a_failure_loses_no_file(trained, work, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 20)
    new, out = work.write("new.csv", "area,town\n" + "50,Oslo\n" * 9 + "big,Oslo\n"), work.write("out.csv", "earlier")
    with pytest.raises(DataError, match="new.csv:11: 'big'"):
        command(trained / "price", [new], output=out)
    with pytest.raises(ConfigError, match="also an input"):
        command(trained / "price", [new], output=new)
    assert (out.read_text(), [name for name in os.listdir() if "out" in name]) == ("earlier", ["out.csv"])


@pytest.mark.slow
def test_the_recipe_scores_another_file_by_name_and_resumes_with_a_new_category(work):
    flats(100, 0).to_csv("flats.csv", index=False)
    flats(30, 1)[["price", "town", "area"]].to_csv("test.csv", index=False)
    run = train(RECIPE, ["data=flats.csv", "target=price", "train.train_epochs=1", "+hooks.plot=None"]).folder.path
    with open("flats.csv", "a", encoding="utf-8") as file:
        file.write("50,Rome,200000\n")
    resume(run, ["train.train_epochs=2"])
    errors = [answer.value for answer in load_run(run)("test.csv")] - flats(30, 1).price
    assert evaluate(run, ["test_data=test.csv"])["mae"] == pytest.approx(errors.abs().mean(), 1e-4)


def test_a_table_with_no_header_may_leave_out_its_target(runs):
    runs.work.write("a.csv", "".join(f"{'abc'[row % 3]},{row},1,2,{row % 3}\n" for row in range(9)))
    run = runs.train("data_train=dict(one=TableSource('a.csv', 0, _replace_=True)), evaluator=None").folder.path
    runs.work.write("new.csv", "4,1,2,1\n")
    os.remove("a.csv")
    predictor = load_run(run)
    logits = predictor.network(mindspore.Tensor([[4.0, 1, 2, 1]])).asnumpy()
    assert predictor("new.csv")[0].output == pytest.approx(logits[0], abs=1e-5)
    with pytest.raises(DataError, match="no names to match them by"):
        predictor([[1, 2, 3]])


def test_arrays_give_the_softmax_of_the_network_by_class_name(runs):
    predictor, points = load_run(runs.train().folder.path), np.eye(4, dtype="float32")
    shares = np.exp(predictor.network(mindspore.Tensor(points)).asnumpy())
    for answer, row in zip(predictor(points), shares / shares.sum(1, keepdims=True), strict=True):
        assert answer.probabilities == pytest.approx(dict(zip("abc", row, strict=True)), abs=1e-5)
        assert answer.value == next(iter(answer.probabilities)) == "abc"[row.argmax()]
    assert predictor(points[1])[0].output == pytest.approx(predictor([dict(input=points[1])])[0].output)


PICTURES = """
import dataclasses
from PIL import Image
from neko_cfg.data.handler import *
from neko_cfg.data.task import Decoded, Task

def as_float(sample):
    return sample | {"label": np.int32(sample["label"])}

def leak(sample):
    return sample | {"image": sample["image"] + np.float32(sample["label"])}

@dataclasses.dataclass
class Swatch(Task):
    side: int
    def decode(self, source, run):
        return Decoded([Image.new("L", (self.side, self.side), int(row.argmax())) for row in run.outputs(source)])

class Swatches(ImageFolderSource):
    task = Swatch(3)
"""


def picture_run(runs, step="None", source="ImageFolderSource"):
    for name, colour in {"photos/a/1.png": 0, "photos/b/1.png": 99, "photos/c/1.jpg": 250}.items():
        Image.new("L", (2, 2), colour).save(runs.work.write(name, b""))
    runs.work.write("pictures.py", f"from small import *\n{PICTURES}")
    steps = f"[LoadImageHandler('L'), ImageHandler([ToTensor(), IntToFloatTensor()]), {step}]"
    body = f"data_train=dict(one=BaseDataset({source}('photos'), {steps}, _replace_=True)), evaluator=None"
    return runs.train(body, "from pictures import *").folder.path


def test_a_path_an_image_and_an_array_agree_though_a_step_reads_the_label(runs, capsys):
    run = picture_run(runs, "as_float")
    image, (released,) = Image.open("photos/b/1.png"), predict(run, "photos/b")
    assert released.file == "photos/b/1.png"
    for answer in load_run(run)(["photos/b/1.png", image, np.asarray(image)]):
        assert answer.output == pytest.approx(released.output, abs=1e-5)
    capsys.readouterr()
    command(run, [Path("photos/b")], as_json=True)
    assert json.loads(capsys.readouterr().out).items() > released._asdict().items()


CENTRED = """
class Centre(Transform):
    order = 20
    def setups(self, items):
        self.mean = KEPT(np.mean([np.asarray(item, "float32") for item in items], 0))
    def encodes(self, image: TensorImage):
        return image - np.asarray(self.mean, "float32")
"""


def fastai_run(runs, dataset="data", kept="np.asarray"):
    for number in range(6):
        Image.new("L", (2, 2), 40 * number).save(runs.work.write(f"photos/{'abc'[number % 3]}/{number}.png", b""))
    runs.work.write("centred.py", f"from collections import deque\nfrom small import *\nKEPT = {kept}\n{CENTRED}")
    body = f"""
        items, steps = get_image_files('photos'), [PILImage.create, ToTensor(), IntToFloatTensor(), Centre()]
        data = Datasets(items, [steps, [parent_label, Categorize()]], ([0, 2, 4], [1, 3]))
        return dict(_base_='base.py', model=dict(wrapper=MLP(12, 3)), train=dict(train_epochs=1, compile=False),
            data_train=dict(one='---', two=data), evaluator=Evaluator({dataset}, _replace_=True))"""
    trainer = train(runs.work.python(body, "from centred import *"))
    Image.new("L", (2, 2), 200).save("new.png")
    pixels = np.full((1, 3, 2, 2), (200 - 40) / 255, "float32")  # the training images are 0, 40 and 80
    return trainer, trainer.model.outputs({"image": pixels})["pred"][0]


@pytest.mark.parametrize("dataset", ["data", "data.dataloaders(bs=2)", "TfmdDL(data.valid)"])
def test_fastai_lists_predict_with_what_they_learnt_and_no_training_file(runs, dataset):
    trainer, expected = fastai_run(runs, dataset)
    Image.new("L", (2, 2), 255).save("photos/a/0.png")
    assert evaluate(trainer.folder.path)["loss"] == pytest.approx(trainer.latest["eval/loss"])
    shutil.rmtree("photos")
    predictor = load_run(trainer.folder.path)
    for _ in range(2):
        assert predictor("new.png")[0].output == pytest.approx(expected, abs=1e-5)


def test_a_step_whose_learning_cannot_be_stored_needs_the_very_same_items(runs):
    trainer, expected = fastai_run(runs, kept="deque")
    assert load_run(trainer.folder.path)("new.png")[0].output == pytest.approx(expected, abs=1e-5)
    Image.new("L", (2, 2), 255).save("photos/a/0.png")
    with pytest.raises(DataError, match="Centre.setups"):
        load_run(trainer.folder.path)("new.png")


def test_no_answer_rests_on_an_invented_label(runs):
    with pytest.raises(DataError, match="label"):
        load_run(picture_run(runs, "leak"))("photos")


def test_a_task_of_ones_own_is_stored_and_its_pictures_are_saved_by_name(runs):
    run = picture_run(runs, source="Swatches")
    command(run, [Path("photos")], output=Path("out"))
    assert {str(path): Image.open(path).size for path in Path("out").rglob("*.*")} == {
        f"out/{name}/1.png": (3, 3) for name in "abc"
    }
    for given, folder, message in [
        (["photos"], "photos/masks", "among the images"),
        (["photos/a/1.png"], "photos/a", "among the images"),
        (["photos/a", "photos/b"], "other", "would both be written"),
    ]:
        with pytest.raises(ConfigError, match=message):
            command(run, list(map(Path, given)), output=Path(folder))


@pytest.mark.parametrize("name", ["table", "labels"])
def test_a_run_of_format_1_over_a_table_or_a_label_file_opens_whole(runs, name):
    shutil.copytree(Path(__file__).parent / "stored", ".", dirs_exist_ok=True)
    assert evaluate(name)["acc"] == runs.column(name, "eval/acc")[-1]
    assert len(load_run(name)({"table": "table.csv", "labels": "photos"}[name])) == 6
    if name == "table":
        pandas.read_csv("table.csv")[["x", "Unnamed: 0", "kind"]].to_csv("swapped.csv", index=False)
        assert evaluate(name, ["evaluator.dataset.source.path=swapped.csv"]) == pytest.approx(evaluate(name))
    resume(name, ["train.train_epochs=2"])
    assert runs.column(name, "epoch")[-1] == 2


def test_a_network_that_ends_in_a_sigmoid_gets_no_second_one(runs):
    above = """def signs():
    x = points(44).arrays["input"]
    return ArraySource(["no", "yes"], input=x, label=(x[:, 0] > 0).astype(int))"""
    body = """model=dict(wrapper=nn.Dense(4, 1, activation="sigmoid", _replace_=True)), evaluator=None,
        train=dict(loss=nn.BCELoss(), optimizer=dict(learning_rate=2.0)), data_train=dict(one=BaseDataset(signs(_replace_=True)))"""
    answers = load_run(runs.train(body, above).folder.path)(np.float32([[-2, 0, 0, 0], [2, 0, 0, 0]]))
    assert [answer.value for answer in answers] == ["no", "yes"]
    assert [answer.probabilities["yes"] for answer in answers] == pytest.approx([one.output[0] for one in answers])
