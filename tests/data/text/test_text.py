import csv
import gzip
import itertools
import json
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neko_cfg import ConfigError
from neko_cfg.data import BaseDataset, DataError, LengthBucket, Loader, Pad, Split, TextSource, Tokenize

ROWS = [("a fine, warm film", "good"), ('dull\n"and" long', "bad"), ("这部电影很好", "good")]


def pairs(source):
    return sorted((source[index]["text"], source.classes[source[index]["label"]]) for index in range(len(source)))


def fitted(texts, *arguments, **options):
    dataset = BaseDataset([{"text": text} for text in texts], Tokenize(*arguments, **options))
    return dataset.fitted["Tokenize"]


def test_a_table_json_lines_and_a_folder_give_the_same_samples(work):
    work.write(
        "a.csv",
        '\ufeffLabel,text\r\ngood,"a fine, warm film"\r\nbad,"dull\n""and"" long"\r\ngood,这部电影很好\r\n'.encode(),
    )
    work.write("a.jsonl", "\n".join(json.dumps({"review": text, "mood": label}) for text, label in ROWS))
    for index, (text, label) in enumerate(ROWS):
        work.write(f"folder/{label}/{index}.txt", f"\ufeff{text}\n".replace("\n", "\r\n").encode())
    work.write("folder/good/.hidden.txt", "no")
    for source in (TextSource("a.csv"), TextSource("a.jsonl", "review", "mood"), TextSource("folder")):
        assert (source.classes, pairs(source)) == (["bad", "good"], sorted(ROWS))


def test_a_text_file_has_a_sample_on_each_line_and_a_split_can_go_by_any_column(work):
    source = TextSource(work.write("lines.txt", "one\n\n two \n"))
    assert (source.column("text"), source.classes, source.name(1)[-6:]) == (["one", "two"], None, "line 3")
    table = TextSource(work.write("a.csv", "text,label,year\nnew,x,2020\nold,y,1990\n"))
    assert Split(table, train=False, valid_fraction=0.5, order="year")[0]["text"] == "new"


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "review,label\nfine,good\n", {}, "no column 'text'"),
        ("a.csv", "text,label\nfine,good\ndull,\n", {}, r"a\.csv:3: .* is no label"),
        ("a.txt", "中文".encode("gbk"), {}, "is not UTF-8"),
        ("a.txt", "\n \n", {}, "holds no text"),
        ("a.txt", "x", dict(window=4), "no text of two tokens"),
        ("a.txt", "text", dict(window=0), "window must be"),
        ("folder/loose.txt", "text", {}, "loose.txt has no class"),
    ],
)
def test_bad_sources_are_refused_with_their_cause(work, name, content, options, message):
    work.write(name, content)
    with pytest.raises(DataError, match=message):
        TextSource(name.partition("/")[0], **options)


@given(st.text(min_size=1))
def test_bytes_and_characters_give_the_text_back(text):
    assert Tokenize().ids_of(text).tolist() == list(text.encode())
    characters = fitted(["x" + text, text], "characters", min_count=1)
    assert Tokenize().text_of(list(text.encode())) == text
    assert characters.text_of(characters.ids_of(text)) == unicodedata.normalize("NFC", text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t STOP, ＣＡＦＥ\u0301 42!", "don ' t stop , café 42 !"),
        ("我用MindSpore训练，很好。", "我 用 mindspore 训 练 , 很 好 。"),
        ("यह किताब है", "यह किताब है"),
    ],
)
def test_words_of_several_scripts(text, words):
    assert Tokenize("words").tokenizer.cut(text) == words.split()


def test_the_vocabulary_has_the_commonest_words_and_0_for_the_rest():
    texts = ["b a c b", "a b d c b a"]
    assert fitted(texts, "words").ids_of("a b c d e").tolist() == [2, 1, 3, 0, 0]
    limited = fitted(texts, "words", max_vocabulary=3, max_length=3)
    assert (limited.vocab_size, limited.ids_of("a b c d").tolist()) == (3, [1, 2, 0])


def test_held_out_texts_add_nothing_to_the_vocabulary():
    texts = [{"text": f"shared own{index} own{index}"} for index in range(10)]
    training, held_out = (BaseDataset(Split(texts, train), Tokenize("words")) for train in (True, False))
    assert held_out[0]["input"].tolist() == [1, 0, 0]
    assert training.fitted["Tokenize"].vocab_size == 10


@pytest.mark.parametrize("tokenizer", ["bytes", "characters", "words"])
def test_windows_predict_each_token_of_a_long_text_once(work, tokenizer):
    text = "床前明月光 the moon, the light.\n" * 3
    source = TextSource(work.write("book.txt", text), window=7, tokenizer=tokenizer)
    dataset = BaseDataset(source, Tokenize(tokenizer, next_token=True))
    samples = [dataset[index] for index in range(len(dataset))]
    ids = dataset.fitted["Tokenize"].ids_of(text)
    assert {len(sample["input"]) for sample in samples[:-1]} == {7}
    np.testing.assert_array_equal(np.concatenate([sample["input"] for sample in samples]), ids[:-1])
    np.testing.assert_array_equal(np.concatenate([sample["label"] for sample in samples]), ids[1:])


def test_a_text_too_short_to_learn_from_still_has_a_token():
    assert Tokenize()({"text": ""})["input"].tolist() == [0]
    sample = Tokenize(next_token=True)({"text": "a"})
    assert (sample["input"].tolist(), sample["label"].tolist()) == ([97], [-100])


def test_ids_that_would_be_wrong_are_refused(work):
    windows = TextSource(work.write("book.txt", "some text"), window=4, tokenizer="characters")
    for action, message in [
        (lambda: Tokenize()(windows[0]), "cut by 'characters', not by 'bytes'"),
        (lambda: Tokenize("words").vocab_size, "not fitted yet"),
        (lambda: Tokenize().load_state_dict(fitted(["a a"], "words").state_dict()), "trained with the tokenizer"),
        (lambda: Tokenize(next_token=True)({"text": "ab", "label": 1}), "would replace"),
        (lambda: Tokenize()({"sentence": "ab"}), "has no 'text'"),
        (lambda: Tokenize()({"text": None}), "not a text"),
        (lambda: fitted(["all differ"], "words"), "none of the words comes 2 times"),
        (lambda: Tokenize("word"), "there is no tokenizer 'word'"),
    ]:
        with pytest.raises((DataError, ConfigError), match=message):
            action()


@pytest.mark.download
@pytest.mark.parametrize(
    ("name", "options", "ids"),
    [
        ("hf:distilbert/distilgpt2", {}, [15496, 995]),
        ("hf:google-bert/bert-base-uncased", {}, [101, 7592, 2088, 102]),
        ("hf:google-bert/bert-base-uncased", dict(max_length=3), [101, 7592, 102]),
    ],
)
def test_the_hubs_tokenizers_give_their_published_ids(name, options, ids):
    assert Tokenize(name, **options).ids_of("Hello world").tolist() == ids


def bucketed(lengths, bucket, batch_size=4):
    samples = [{"text": "x" * length, "label": index} for index, length in enumerate(lengths)]
    return list(Loader(BaseDataset(samples, Tokenize(), Pad(input=0), bucket, batch_size), workers=0))


@given(st.lists(st.integers(1, 40), min_size=1, max_size=30), st.integers(1, 3))
def test_a_length_bucket_loses_nothing_and_pads_least(lengths, count):
    batches = bucketed(lengths, LengthBucket(count))
    found = {
        int(label): row.sum() for one in batches for label, row in zip(one["label"], one["input_valid"], strict=True)
    }
    assert found == dict(enumerate(lengths))
    widths = [batch["input"].shape[1] for batch in batches]
    assert len(set(widths)) <= count
    assert sum(len(batch["label"]) < 4 for batch in batches) <= 1
    longest = [max(sorted(lengths)[start : start + 4]) for start in range(0, len(lengths), 4)]
    choices = ((*some, max(lengths)) for some in itertools.product(longest, repeat=count - 1))
    assert sum(widths) == min(sum(min(one for one in some if one >= own) for own in longest) for some in choices)


def test_a_length_bucket_keeps_to_lengths_that_are_given():
    assert {batch["input"].shape for batch in bucketed([3, 9, 2, 20], LengthBucket([32, 8]), 2)} == {(2, 8), (2, 32)}
    with pytest.raises(DataError, match=r"has 9 tokens[^$]*sample 1"):
        bucketed([3, 9], LengthBucket([8]))


def test_a_preview_shows_what_the_network_reads():
    loader = Loader(BaseDataset([{"text": "one two"}, {"text": "x"}], Tokenize(max_length=3), Pad(input=0)), False)
    assert loader.decode_batch(loader.one_batch()) == [{"text": "one"}, {"text": "x"}]
    assert loader.show_batch().width > 300


def test_positions_read_a_table_with_no_header_from_its_first_row(work):
    rows = "up\tgood\ndown\tbad\nup\tfine\n"
    for head, columns in itertools.product(["", "0\t1\n"], [(1, 0), ("1", "0")]):
        source = TextSource(work.write("a.tsv", head + rows), *columns)
        assert pairs(source) == [("bad", "down"), ("fine", "up"), ("good", "up")]
    with pytest.raises(DataError, match="give the columns by their names"):
        TextSource(work.write("b.tsv", f"mood\treview\n{rows}"), 1, 0)
    with pytest.raises(DataError, match="has no columns"):
        TextSource(work.write("a.txt", rows), 1, 0)


@pytest.mark.parametrize("blank", ["", "\n \n"])
def test_quotes_in_a_corpus_split_by_tabs_are_text(work, blank):
    texts = ['"Great" film', '"opens only', "plain", 'closes only"', '"whole"']
    path = work.write("a.tsv", "label\ttext\n" + blank + "".join(f"up\t{text}\n" for text in texts))
    assert TextSource(path).column("text") == texts


@pytest.mark.parametrize("texts", [['"Great" film', '"', "plain"], ["two\nlines", '"a"', "a\ttab"]])
def test_a_spreadsheets_quoting_between_tabs_is_undone(work, texts):
    with open("a.tsv", "w", newline="") as file:
        csv.writer(file, "excel-tab").writerows([("text", "label"), *((text, "up") for text in texts)])
    assert TextSource("a.tsv").column("text") == texts


def test_a_text_file_may_be_packed(work):
    assert TextSource(work.write("a.txt.gz", gzip.compress("一\r\ntwo".encode()))).column("text") == ["一", "two"]


@pytest.mark.parametrize("options", [{}, dict(folds=3, fold=1)])
def test_copies_of_a_text_stay_on_one_side_of_a_split(options):
    texts = [spelling.format(number) for spelling in ("film {}", "film {}", "Film  {}") for number in range(30)]
    source = TextSource(dict(text=texts, label=["up", "down"] * 45))
    trained, held = (
        {text.split()[1] for text in Split(source, train, **options).column("text")} for train in (True, False)
    )
    assert (trained & held, len(trained | held), len(held)) == (set(), 30, 10 if options else 6)
