import csv
import json
from pathlib import Path

import mindspore
import numpy as np
import pytest

from neko_cfg import ConfigError
from neko_cfg.cli.predict import predict
from neko_cfg.data import Split, TextSource
from neko_cfg.models.text_classifier import TextClassifier
from neko_cfg.train import evaluate, load_run, resume, train

RECIPES = Path(__file__).parents[3] / "cfgs/py/train/recipes"


def test_padding_does_not_change_a_classifiers_logits():
    network, ids = TextClassifier(9, 3, width=8), np.int32([[4, 2, 7, 1, 5, 5, 5]])
    padded, alone = (
        network(mindspore.Tensor(ids[:, :end]), mindspore.Tensor(np.arange(end)[None] < 4)).asnumpy() for end in (7, 4)
    )
    np.testing.assert_allclose(padded, alone, atol=1e-6)


def test_the_classification_recipe_predicts_new_texts_without_its_data(work, capsys):
    generator, moods = np.random.default_rng(0), {"好": "good", "差": "bad"}
    rows = [f"{'很' * generator.integers(9)}{word} the end,{mood}" for word, mood in list(moods.items()) * 60]
    data = work.write("reviews.csv", "\n".join(["review,label", *rows]))
    settings = ["data=reviews.csv", "text_column=review", "train.compile=False", "train.optimizer.learning_rate=0.05"]
    run = train(RECIPES / "text_classification.py", settings)
    assert run.latest["eval/acc"] == 1
    data.unlink()
    predictor, new = load_run(run.folder.path), ["很很很很很差 the end", "好", "an unseen word, 差"]
    work.write("texts/one.txt", "很\n好")
    for given in (new, [{"review": text} for text in new], work.write("lines.txt", "\n".join(new))):
        assert [answer.value for answer in predictor(given)] == ["bad", "good", "bad"]
    assert [answer.value for given in ("好", Path("texts")) for answer in predictor(given)] == ["good", "good"]
    predict(run.folder.path, [work.write("new.csv", "id,review\n7,差\n8,很好\n")], output=Path("out.csv"))
    with open("out.csv", encoding="utf-8-sig") as file:
        assert [(row["id"], row["prediction"]) for row in csv.DictReader(file)] == [("7", "bad"), ("8", "good")]


def test_the_language_model_recipe_learns_a_text_and_keeps_its_tokenizer(work):
    pytest.importorskip("tokenizers")
    words = ["?", "one", "two", "three", "four", "five"]
    model = {"type": "WordLevel", "vocab": {word: index for index, word in enumerate(words)}, "unk_token": "?"}
    file = work.write(
        "tokenizer.json", json.dumps({"version": "1.0", "model": model, "pre_tokenizer": {"type": "Whitespace"}})
    )
    work.write("book.txt", "one two three four five " * 40)
    settings = ["data=book.txt", "tokenizer=tokenizer.json", "context=6", "train.train_steps=16", "train.compile=False"]
    run = train(
        RECIPES / "language_model.py",
        [*settings, "model.wrapper.width=32", "model.wrapper.depth=1", "train.lr_scheduler=None"],
    )
    assert run.latest["eval/ppl"] < 2.5
    file.unlink()
    assert (
        load_run(run.folder.path)("two three", temperature=0, max_tokens=7)[0].value
        == " four five one two three four five"
    )
    assert evaluate(run.folder.path)["ppl"] == pytest.approx(run.latest["eval/ppl"])
    assert resume(run.folder.path, ["train.train_steps=17"]).step == 17


TOKENS = """
def texts(lengths):
    return [dict(text="".join("abc"[(start * at) % 3] for at in range(length))) for start, length in enumerate(lengths)]

def dataset(batch_size):
    return BaseDataset(texts([2, 9, 3, 12, 7, 2]), Tokenize(next_token=True), Pad(input=0, label=-100, size=11), batch_size=batch_size)

def bigram():
    return nn.Embedding(100, 100, embedding_table="normal")
"""


def test_loss_gradient_and_perplexity_go_by_tokens_in_any_batches(runs):
    body = """model=dict(wrapper=replace(bigram())), data_train=dict(one=replace(Loader(dataset({0}), shuffle=False))),
        train=dict(train_epochs={2}, gradient_accumulation_steps={1}, loss=CrossEntropyLoss(class_axis=-1), optimizer=dict(learning_rate=3.0)),
        evaluator=replace(Evaluator(dataset({0}), dict(ppl=Perplexity())))"""
    above = f"from neko_cfg import replace\n{TOKENS}"
    start, accumulated = runs.train(body.format(6, 1, 1), above), runs.train(body.format(2, 3, 2), above)
    texts = ["".join("abc"[(one * at) % 3] for at in range(length)) for one, length in enumerate([2, 9, 3, 12, 7, 2])]
    pairs = np.array([(ord(text[at]), ord(text[at + 1])) for text in texts for at in range(len(text) - 1)])

    def loss_and_gradient(table):
        shares = np.exp(table[pairs[:, 0]]) / np.exp(table[pairs[:, 0]]).sum(1, keepdims=True)
        gradient = np.zeros_like(table)
        np.add.at(gradient, pairs[:, 0], (shares - np.eye(100)[pairs[:, 1]]) / len(pairs))
        return -np.log(shares[np.arange(len(pairs)), pairs[:, 1]]).mean(), gradient

    table = runs.weights(start)["embedding_table"].astype(np.float64)
    loss, gradient = loss_and_gradient(table)
    np.testing.assert_allclose(runs.weights(accumulated)["embedding_table"], table - 3 * gradient, atol=1e-5)
    assert runs.column(accumulated)[1] == pytest.approx(loss, rel=1e-5)
    assert [runs.column(run, "eval/ppl")[0] for run in (start, accumulated)] == pytest.approx(
        [np.exp(loss)] * 2, rel=1e-4
    )


QUICK = ["train.compile=False", "train.train_steps=2"]


def reviews(work, name, words, labels=("up", "down")):
    rows = (f"{f'{word} ' * (2 + at % 7)},{labels[at % len(labels)]}" for at, word in enumerate(words))
    return work.write(name, "\n".join(["text,label", *rows]))


def test_other_texts_are_scored_with_the_runs_vocabulary_and_cut_ones_are_reported(work, capsys):
    reviews(work, "a.csv", [f"w{number}" for number in range(35)])
    run = train(RECIPES / "text_classification.py", ["data=a.csv", "max_length=7", *QUICK]).folder.path
    cut = sum(len(text.split()) > 7 for text in Split(TextSource("a.csv")).column("text"))
    assert f"{cut} of 28 training texts are cut to max_length=7" in "".join(capsys.readouterr())
    predictor, other = load_run(run), reviews(work, "b.csv", [f"w{number} new" for number in range(10)], ["up"])
    predictor("w1 " * 7)
    assert "only the first" not in capsys.readouterr().err
    answers = predictor(other)
    assert "only the first 7 tokens" in capsys.readouterr().err
    loss = -np.mean([np.log(answer.probabilities["up"]) for answer in answers])
    assert evaluate(run, ["test_data=b.csv"])["loss"] == pytest.approx(loss, rel=1e-5)


MEAN = """
from neko_cfg.data.text import vocabulary_size

class Mean(nn.Cell):
    def __init__(self, size):
        super().__init__()
        self.embedding = nn.Embedding(size, 2, embedding_table="normal")

    def construct(self, ids):
        return self.embedding(ids).mean(1)

@neko_cfg
def texts():
    return BaseDataset(TextSource("a.csv"), Tokenize("words"), Pad(multiple=2, input=0), BUCKET, batch_size=4)
"""


@pytest.mark.parametrize(("bucket", "lengths"), [("LengthBucket([4, 8])", [4, 4, 8, 12]), ("None", [2, 4, 6, 12])])
def test_a_network_that_reads_the_padding_answers_alike_in_any_company(runs, work, bucket, lengths):
    data = reviews(work, "a.csv", "aaaaaaaa")
    body = """model=dict(wrapper=replace(Mean(vocabulary_size(texts())))), data_train=dict(one=replace(texts())),
        train=dict(train_epochs=1), evaluator=None"""
    run = runs.train(body, "from neko_cfg import neko_cfg, replace\n" + MEAN.replace("BUCKET", bucket))
    data.unlink()
    (padding, word), counts = runs.weights(run)["embedding.embedding_table"], [1, 3, 5, 11]
    expected = [padding + (word - padding) * count / length for count, length in zip(counts, lengths, strict=True)]
    answers = load_run(run.folder.path)(["a " * count for count in counts])
    np.testing.assert_allclose([answer.output for answer in answers], expected, atol=1e-6)


def test_a_long_text_may_grow_but_not_move_between_the_sides(work):
    text = " ".join(map(str, range(100, 200)))
    book = work.write("book.txt", text)
    run = train(RECIPES / "language_model.py", ["data=book.txt", "context=7", "model.wrapper.width=8", *QUICK])
    book.write_text(f"{text} and more than that")
    assert evaluate(run.folder.path).samples == 5
    book.write_text(f"A preface. {text}")
    with pytest.raises(ConfigError, match=r"has changed from book\.txt, window 1 on"):
        evaluate(run.folder.path)
