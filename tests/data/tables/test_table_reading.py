import csv
import gzip
import io

import pandas
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neko_cfg.data import DataError
from neko_cfg.data.tables import delimited, records
from neko_cfg.data.tables.reading import read_pieces, read_table
from neko_cfg.data.tables.writing import TableWriter

ROWS = [dict(name="Tom, 猫", size=1.5), dict(name="NA", size=20)]


def contents(table):
    return table.texts("name"), table.numbers("size").tolist()


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.csv", 'name,size\n"Tom, 猫",1.5\nNA,20'),
        ("a.CSV", '\ufeffSIZE ,Name\r\n1.5, "Tom, 猫"\r\n  \r\n2e1,NA \r\n,\r\n'),
        ("a.csv", 'name,size\r"Tom, 猫",１．５\rNA,+20\r'),
        ("a.csv", "Pets;;\n\nExported;today;\nname;size;\nTom, 猫;1,5;\nNA;20\n;;\n"),
        ("a.csv", "sep=|\nname|size\nTom, 猫|1.5\nNA|20\n"),
        ("a.tsv", "\tname\tsize\n\tTom, 猫\t1.5\n\tNA\t20\n"),
        ("a.jsonl", '{"name": "Tom, 猫", "size": "1.5"}\n\n{"size": 20, "name": "NA"}'),
        ("a.json", '[{"name": "Tom, 猫", "size": 1.5}, {"size": 20, "name": "NA"}]'),
    ],
)
@pytest.mark.parametrize("is_packed", [False, True])
def test_files_as_people_save_them(work, name, text, is_packed):
    path = work.write(name + ".gz", gzip.compress(text.encode())) if is_packed else work.write(name, text.encode())
    assert contents(read_table(path, expected=["name"])) == (["Tom, 猫", "NA"], [1.5, 20])


def test_parquet_and_tables_in_memory(work):
    frame = pandas.DataFrame(ROWS)
    frame.to_parquet("a.parquet")
    for data in ("a.parquet", frame, frame.to_dict("list"), ROWS, pyarrow.Table.from_pylist(ROWS)):
        assert contents(read_table(data)) == (["Tom, 猫", "NA"], [1.5, 20])
    assert contents(read_table(ROWS[0])) == contents(read_table(frame.iloc[0])) == (["Tom, 猫"], [1.5])


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.csv", b'name,size\na,1\n"b,2\nc,3\n', "a.csv:3 opens a quote"),
        ("a.csv", b'size,name\n1,"a\n2,b\n3,"c\n', "a.csv:2 opens a quote"),
        ("a.csv", b'size,name\n1,a\n2,"b', "a.csv:3 opens a quote"),
        ("a.csv", b"name,size\na,1\nb", "a.csv:3 has 1 of 2 cells"),
        ("a.csv", b"name,size\na,1\nb,1,200\nc,3", "a.csv:3 has more cells"),
        ("a.csv", b'name,size\n"two\nlines",1\n\nb,#DIV/0!', "a.csv:5: '#DIV/0!' in column 'size'"),
        ("a.csv", b"name;size\na;1,5\nb;1.006", "a.csv:3: '1.006'.*thousands"),
        ("a.csv", b"name,size\na,31.01.2024", "a.csv:2: '31.01.2024'.*like 2024-01-31"),
        ("a.csv", b"name,size\na,1e39", "a.csv:2: '1e39'"),
        ("a.csv", b"name,size,size\na,1,2", "more than one column 'size'"),
        ("a.csv", b"name,size\n", "no rows"),
        ("a.csv", "name,size\né,1".encode("cp1252"), "not UTF-8"),
        ("a.jsonl", b'{"name": "a", "size": 1}\n{"name"', "a.jsonl:2 is not valid JSON"),
        ("a.parquet", b"name,size", "as Parquet"),
        ("a.xlsx", b"PK", "CSV UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_place(work, name, content, message):
    with pytest.raises(DataError, match=message):
        contents(read_table(work.write(name, content)))


@settings(max_examples=60)
@given(
    rows=st.lists(st.lists(st.text('a1 ,;\t"\n猫', max_size=4), min_size=3, max_size=3), max_size=12),
    delimiter=st.sampled_from(",;\t"),
    block=st.sampled_from([1, 20, 9999]),
)
def test_any_blocks_give_the_rows_that_were_written_and_their_lines(tmp_path_factory, rows, delimiter, block):
    text, expected = io.StringIO(), []
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow("xyz")
    for row in [*rows, ["1", "2", "3"]]:
        if any(cells := [cell.strip() for cell in row]):
            expected.append((text.getvalue().count("\n") + 1, *cells))
        writer.writerow(row)
    (path := tmp_path_factory.getbasetemp() / "blocks.csv").write_text(text.getvalue(), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK", block)
        table = read_table(path, expected=["x"])
    assert list(zip(table.places.tolist(), *map(table.texts, "xyz"), strict=True)) == expected


def test_a_key_that_first_appears_late_is_in_every_piece(work, monkeypatch):
    monkeypatch.setattr(records, "_PIECE_ROWS", 1)
    pieces = read_pieces(work.write("a.jsonl", '{"a": "2024-01-02"}\n{"b": 1, "a": 2}'))
    assert [(piece.texts("a"), piece.texts("b")) for piece in pieces] == [(["2024-01-02"], [""]), (["2"], ["1"])]


def test_written_text_is_no_formula_and_numbers_stay_numbers():
    cells = ["=1+1", " @SUM(A1)", "-2+3", "+cmd", "-1.5e3", "-", 'a "b",\nc', "007"]
    TableWriter(stream := io.BytesIO(), ".csv").write(read_table({"=name": cells}))
    read = [row[0] for row in csv.reader(io.StringIO(stream.getvalue().decode()))]
    assert read == ["'=name", *(f"'{cell}" for cell in cells[:4]), *cells[4:]]


def test_arrow_is_not_imported_until_a_table_is_read(work):
    assert work.script("-c", "import sys, neko_cfg.data; print('pyarrow' in sys.modules)") == "False\n"
