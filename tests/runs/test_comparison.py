"""`neko compare`, on run folders that are written by hand."""

import csv
import io
import json
from pathlib import Path

import pytest

from neko_cfg import compare, load_config
from neko_cfg.runs.folder import RunFolder
from neko_cfg.runs.recorder import Recorder
from neko_cfg.runs.settings import settings_of


def run(config, accuracies, is_finished=True, **entries):
    folder = RunFolder.create("runs/a")
    ranking = dict(metric="eval/acc", higher_is_better=True) if is_finished else None
    result = {"step": len(accuracies), "eval/acc": accuracies[-1]} if is_finished else {}
    folder.save_config(load_config(config), working_directory=".", result=result, best=ranking, **entries)
    recorder = Recorder(folder)
    for step, accuracy in enumerate(accuracies, 1):
        recorder.add({"eval/acc": accuracy})
        recorder.close_record(step=step)
    return folder


def table(*runs, **options):
    return [line.split() for line in str(compare(*runs or ["runs"], **options)).splitlines()]


def test_only_the_keys_that_differ_stand_beside_the_last_and_best_scores(work):
    run(dict(rate=1, same=0, exp_dir="a"), [0.9, 0.5])
    run(dict(rate=2, same=0, exp_dir="b", extra=[1, 2]), [0.1, 0.6])
    assert [" ".join(row) for row in table()] == [
        "rate extra eval/acc best eval/acc folder", "1 0.5 0.9 runs/a", "2 [1, 2] 0.6 0.6 runs/a-2",
    ]  # fmt: skip
    assert [row[-2:] for row in table(minimize="eval/acc")[1:]] == [["0.1", "runs/a-2"], ["0.5", "runs/a"]]


def test_seeds_and_folds_become_one_row_with_mean_and_spread(work):
    for seed, fold, accuracy in [(1, 0, 0.2), (1, 1, 0.4), (2, 0, 0.9)]:
        run(dict(seed=seed, data=dict(fold=fold)), [accuracy])
    (row,) = compare("runs", "runs/a").rows
    assert row.settings == {"seed": [1, 2], "data.fold": [0, 1]}
    assert row.scores["eval/acc"] == pytest.approx((0.5, ((0.09 + 0.01 + 0.16) / 2) ** 0.5))


def test_runs_that_are_no_samples_of_one_thing_stay_apart(work, monkeypatch):
    config = dict(flag=1, size="${oc.env:SIZE,1}")
    run(config | dict(seed=1), [0.1])
    run(config | dict(seed=1), [0.1])
    run(config | dict(seed=2), [0.1], is_finished=False)
    run(config | dict(seed=3), [0.1], modules={"network.py": "abcdef"})
    run(config | dict(seed=4, flag=True), [0.1])
    monkeypatch.setenv("SIZE", "private-size")
    run(config | dict(seed=5), [0.1])
    comparison = compare("runs")
    assert len(comparison.rows) == 6 and {"network.py", "$SIZE", "flag"} < set(comparison.keys)
    assert "private-size" not in comparison.to_json()


def test_a_diverged_seed_is_not_dropped_from_its_mean(work):
    run(dict(seed=1), [0.9])
    run(dict(seed=2), [0.8, float("nan")])
    assert table()[1][:5] == ["1,2", "nan", "0.85", "±", "0.071"]


def test_a_call_is_one_column_without_the_keys_that_only_it_has(work):
    run(work.python("part=Layer(1, 2), rate=1"), [0.1])
    run(work.python("part=Box(colour='red'), rate=1"), [0.1])
    assert [row[:2] for row in table()] == [["part", "eval/acc"], ["toys.Layer", "0.1"], ["toys.Box", "0.1"]]
    assert "part.colour" in compare("runs").to_csv()


def test_settings_read_the_same_from_any_format(work):
    written = work.python("part=Layer(1, 2), sizes=[1, 2], text='$5', empty={}, rate=float('inf')")
    work.write("c.yaml", "{part: {_target_: toys.Layer, inputs: 1, outputs: 2}, sizes: [1, 2], text: $5, empty: {}}")
    expected = {
        "part": "toys.Layer",
        "part.inputs": 1,
        "part.outputs": 2,
        "sizes": "[1, 2]",
        "text": "$5",
        "empty": "{}",
    }
    assert settings_of(load_config(written, ["~rate"])) == expected == settings_of(load_config("c.yaml"))


def test_users_text_stays_text_in_a_spreadsheet_and_on_the_screen(work):
    texts = ["=1+1", " @SUM(A1)", "-2", "007", "1e5", "1-2", "TRUE", 'a,"b"\n猫', "\x1b[2J", "plain"]
    for value in (*texts, -2):
        run({"=key": value}, [-0.5])
    output = work.neko("compare", "runs", "--csv", "out.csv", "--json", "out.json")
    assert "\x1b" not in output and len(output.splitlines()) == len(texts) + 2
    header, *rows = csv.reader(io.StringIO(Path("out.csv").read_bytes().decode("utf-8-sig"), newline=""))
    assert header[0][0] != "=" and {row[2] for row in rows} == {"-0.5"}
    assert [row[0] for row in rows] == [*(f"'{text}" for text in texts[:7]), *texts[7:], "-2"]
    assert [next(iter(row["settings"].values())) for row in json.loads(Path("out.json").read_bytes())] == [*texts, -2]


def test_the_plot_has_a_line_for_each_row(work):
    pytest.importorskip("PIL")
    run(dict(rate=1), [0, 1])
    run(dict(rate=2), [1, 0])
    picture = compare("runs").plot()

    def slope(colour):
        points = [(x, y) for x in range(480) for y in range(30, 275) if picture.getpixel((x, y)) == colour]
        return min(points)[1] - max(points)[1]

    assert slope((0x1F, 0x6F, 0xB4)) > 200 and slope((0xD9, 0x54, 0x1E)) < -200


def test_old_and_damaged_runs_hide_no_others(work):
    old, broken, damaged = (run(dict(rate=rate), [0.5]) for rate in (1, 2, 3))
    run(dict(rate=4), [0.5])
    for folder in (old, broken):
        record = {key: value for key, value in folder.record.items() if key not in ("settings", "best")}
        (folder.path / "run.json").write_text(json.dumps(record | {"format_version": 1}))
    (broken.path / "config.py").write_text("import no_longer_there")
    (damaged.path / "run.json").write_text("{")
    comparison = compare("runs")
    assert [row.settings for row in comparison.rows] == [{"rate": 1}, {}, {"rate": 4}]
    assert "a-2 no longer loads" in str(comparison) and "a-3/run.json" in str(comparison)


def test_mistakes_are_explained(work):
    work.refusal(lambda: compare("nowhere"), "not a folder")
    work.refusal(lambda: compare("."), "no run")
    run({"a": 1}, [0.5])
    work.refusal(lambda: compare("runs", maximize="acc"), "eval/acc")
