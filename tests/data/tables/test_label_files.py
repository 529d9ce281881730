import pandas
import pytest
from PIL import Image

from neko_cfg import data as D


def labelled(work, name, text, **options):
    for image in ("a.png", "sub/图 b.png"):
        Image.new("RGB", (2, 2)).save(work.write(f"photos/{image}", b""))
    source = D.ImageLabelSource("photos", work.write(name, text.encode()), **options)
    return source.names, source.classes, source.labels.tolist()


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.csv", "image,label\na.png,dog\nsub/图 b.png,cat\n"),
        ("a.csv", "a.png,dog\nsub/图 b.png,cat"),
        ("a.csv", '\ufeffMy labels;;\r\n\r\nLabel;File;\r\n"dog";a.png;\r\n;;\r\n cat ;sub\\图 b.png;\r\n'),
        ("a.tsv", "id\tbreed\na\tdog\nsub/图 b\tcat\n"),
        ("a.csv", "sep=;\n;image;label\n0;./a.png;dog\n1;sub/图 b.png;cat\n"),
        ("a.json", '{"a.png": "dog", "sub/图 b.png": "cat"}'),
        ("a.JSON", '[{"file": "a.png", "label": "dog"}, {"file": "sub/图 b.png", "label": "cat"}]'),
        ("a.jsonl", '\ufeff{"image": "a.png", "label": "dog"}\r\n\r\n{"image": "sub/图 b.png", "label": "cat"}'),
    ],
)
def test_label_files_as_people_save_them(work, name, text):
    assert labelled(work, name, text) == (["a.png", "sub/图 b.png"], ["cat", "dog"], [1, 0])


@pytest.mark.parametrize(
    "name, text, options",
    [
        ("a.csv", "image,tags\na.png,dog cat\nsub/图 b.png,\n", dict(label_separator=" ")),
        ("a.csv", "image,tags\na.png,dog cat\nsub/图 b.png\n", dict(label_separator=" ")),
        ("a.csv", "image,dog,cat\na.png,1,1\nsub/图 b.png,0,0\n", {}),
        ("a.json", '{"a.png": ["dog", "cat"], "sub/图 b.png": []}', {}),
    ],
)
def test_several_labels(work, name, text, options):
    assert labelled(work, name, text, **options)[1:] == (["cat", "dog"], [[1, 1], [0, 0]])


@pytest.mark.parametrize(
    "text, message",
    [
        ("image,label\nb.png,dog", "a.csv:2: there is no image 'b.png'"),
        ("image,label\na.png,", "a.csv:2.*no label"),
        ("image,label\na.png,dog\na.png,cat", "a.csv:3.*another label"),
        ("image,breed,owner\na.png,dog,me", "label_column"),
        ("image,label\na.png,dog,big\na.png,dog", "a.csv:2 has more cells"),
        ("image,label\na.png,dog\nsub/图 b.png,Dog", "a.csv:3: 'Dog' looks like the earlier 'dog'"),
        ("image,age\na.png,23.5", "not a class"),
        ("", "no table"),
        ('image,label\na.png,"dog\nsub/图 b.png,cat\n', "a.csv:2 opens a quote"),
    ],
)
def test_label_file_mistakes(work, text, message):
    with pytest.raises(D.DataError, match=message):
        labelled(work, "a.csv", text)


def test_labels_come_from_parquet_and_a_data_frame_too(work):
    expected = labelled(work, "a.csv", "image,label\na.png,10\nsub/图 b.png,9\n")
    frame = pandas.DataFrame(dict(label=[10, 9], image=["a.png", "sub/图 b.png"]))
    frame.to_parquet("a.parquet")
    for source in (D.ImageLabelSource("photos", labels) for labels in (frame, "a.parquet")):
        assert (source.names, source.classes, source.labels.tolist()) == expected
    assert expected[1:] == (["9", "10"], [1, 0])


def test_the_class_0_is_kept_beside_a_separator(work):
    found = labelled(work, "a.json", '{"a.png": 0, "sub/图 b.png": 1}', label_separator=" ")
    assert found[1:] == (["0", "1"], [[1, 0], [0, 1]])
