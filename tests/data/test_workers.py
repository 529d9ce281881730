import dataclasses
import importlib
import os
import random
import signal
import subprocess
import sys
import textwrap
import threading
import time
from collections import Counter

import numpy as np
import psutil
import pytest
from PIL import Image

from neko_cfg import data as D
from neko_cfg import instantiate, load_config
from neko_cfg.data import workers
from neko_cfg.data.handler import ImageHandler, LoadImageHandler
from neko_cfg.data.lists import as_loader
from neko_cfg.data.snapshots import Snapshot

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="worker processes need Linux")

PIXELS = np.random.default_rng(0).integers(0, 256, (48, 40, 40, 3), np.uint8)


@pytest.fixture
def eager(monkeypatch):
    """Processes for any work, however cheap."""
    monkeypatch.setattr(workers, "_WORTH_STARTING", 0)
    monkeypatch.setattr(workers, "_WORTH_SENDING", 0)


def traced(sample):
    """The workers' batches are checked for their numbers and text, so this passes."""
    return sample | {"maker": {os.getpid(), "mindspore" in sys.modules}}


def dataset(*steps, source=None, **options):
    source = source or D.ArraySource(image=PIXELS, label=np.arange(48))
    return D.BaseDataset(source, [*steps, traced], **{"batch_size": 4} | options)


def run(make, count, epochs=2, hook=lambda data, epoch, step: None, **options):
    """The batches as bytes and types; and for each epoch, who made each of its batches."""
    loader, contents, makers = as_loader(data := make(), True, workers=count, **options), [], []
    for epoch in range(epochs):
        makers.append([])
        for step, batch in enumerate(loader.epoch(epoch)):
            makers[-1].append(batch.data.pop("maker")[0])
            contents.append({key: (type(part), part.shape, part.tobytes()) for key, part in batch.data.items()})
            hook(data, epoch, step)
    loader.close()
    return contents, makers


def in_workers(makers):
    return [maker for maker in makers if os.getpid() not in maker]


def same_with_workers(make, count=1, **options):
    expected, _ = run(make, 0, **options)
    contents, makers = run(make, count, **options)
    assert contents == expected
    return makers


def test_workers_give_the_same_batches(eager, tmp_path):
    for number, pixels in enumerate(PIXELS):
        (tmp_path / str(number % 3)).mkdir(exist_ok=True)
        Image.fromarray(pixels[: 20 + number % 3 * 10]).save(tmp_path / str(number % 3) / f"{number}.jpg")

    uniform, rand = random.uniform, np.random.rand

    class Noise(np.ndarray):
        pass

    def make():
        turn = lambda image: image.rotate(uniform(0, 90) + rand())  # noqa: E731
        return dataset(
            LoadImageHandler(),
            D.FixedBucket.handler,
            ImageHandler([turn, D.RandomCrop(16, 2), D.FlipItem(), D.Normalize(0.5, 0.2)]),
            lambda sample: sample | {"noise": np.random.rand(3).view(Noise)},
            source=D.ImageFolderSource(tmp_path),
            bucket=D.FixedBucket(16),
            sampler=D.ClassBalanced(),
            batch_size=2,
        )

    makers = same_with_workers(make, count=2, seed=3, rank=1, ranks=2)
    assert len(in_workers(makers[1])) == 12
    assert not any(True in maker for maker in in_workers(makers[1])), "a worker imported MindSpore"


def test_a_config_sends_its_lambdas_classes_and_settings(eager, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "levels_of_a_user.py").write_text(
        textwrap.dedent("""
            import functools
            import mindspore
            LEVEL = 1
            @functools.cache
            def doubled(number): return 2 * number
            def level(): return doubled(LEVEL)
        """)
    )
    (tmp_path / "steps.py").write_text(
        textwrap.dedent("""
            from __future__ import annotations
            import numpy as np
            from mindspore import nn
            import levels_of_a_user
            from neko_cfg.data import ImageArray, Transform
            from neko_cfg.data.handler import ImageHandler

            class Brighter(Transform):
                def encodes(self, image: ImageArray):
                    return image + levels_of_a_user.level()

            def make_cfg():
                return dict(step=ImageHandler([Brighter(), lambda image: np.roll(image, np.random.randint(9), 0)]))
        """)
    )
    step = instantiate(load_config(tmp_path / "steps.py"))["step"]
    levels = importlib.import_module("levels_of_a_user")

    def make():
        levels.LEVEL = 5
        return dataset(step)

    def hook(data, epoch, step):
        levels.LEVEL += step == 11

    makers = same_with_workers(make, hook=hook)
    assert all(len(in_workers(epoch)) > 7 for epoch in makers)
    assert not any(True in maker for maker in in_workers(makers[1])), "a worker imported MindSpore"


class Shift(D.ItemTransform):
    def __init__(self, counts=lambda label: False):
        self.amount, self.counts = 0, counts

    def encodes(self, sample):
        self.amount += bool(self.counts(sample["label"]))
        return sample | {"label": sample["label"] + 100 * self.amount}


def test_a_change_by_a_hook_reaches_the_very_next_batch(eager):
    def hook(data, epoch, step):
        data.handler[0].amount += (epoch, step) in [(0, 6), (0, 11)]

    assert len(in_workers(same_with_workers(lambda: dataset(Shift()), hook=hook)[1])) > 8


def test_a_step_that_seldom_changes_itself_loses_no_change(eager):
    makers = same_with_workers(lambda: dataset(Shift(lambda label: label == 7)))
    assert in_workers(makers[0] + makers[1])


def test_a_step_that_changes_itself_stays_in_the_process(eager):
    with pytest.warns(UserWarning, match="keeps changing"):
        makers = same_with_workers(lambda: dataset(Shift(lambda label: True)))
    assert not in_workers(makers[0] + makers[1])


def test_a_step_that_writes_into_a_large_array_loses_no_change(eager):
    def make():
        seen = np.zeros(100_000, int)

        def counted(sample):
            seen[-1] += sample["label"] == 7
            return sample | {"label": seen[-1]}

        return dataset(counted)

    with pytest.warns(UserWarning, match="read-only"):
        same_with_workers(make)


@dataclasses.dataclass
class Tally:
    count: int = 0


LONG = {
    "list": (lambda: [0] * 3000, lambda held: (held, 2500)),
    "dict": (lambda: dict.fromkeys(range(3000), 0), lambda held: (held, 2500)),
    "inner dict": (lambda: [("a", {"count": 0}) for _ in range(3000)], lambda held: (held[2500][1], "count")),
    "inner array": (lambda: [np.zeros(1, int) for _ in range(3000)], lambda held: (held[2500], 0)),
    "dataclass": (lambda: [Tally() for _ in range(3000)], lambda held: (vars(held[2500]), "count")),
    "other object": (lambda: [*range(3000), Counter()], lambda held: (held[-1], "count")),
    "object array": (lambda: np.zeros(9000, object), lambda held: (held, 2501)),
    "strided array": (lambda: np.zeros((600, 600, 4), int)[..., ::2], lambda held: (held, (3, 3, 1))),
}


@pytest.mark.parametrize("kind", LONG)
def test_a_change_deep_inside_a_long_collection_is_noticed_or_prevented(kind):
    make, place = LONG[kind]
    snapshot, (holder, key) = Snapshot(held := make(), locks_arrays=True), place(held)
    assert not snapshot.is_outdated()
    if kind in ("inner array", "strided array"):
        with pytest.raises(ValueError, match="read-only"):
            holder[key] += 1
    else:
        holder[key] += 1
        assert snapshot.is_outdated()


@pytest.mark.parametrize("changer", ["step", "hook, in a list", "hook, in an array"])
def test_a_rare_change_to_a_long_list_or_an_array_reaches_the_very_next_batch(eager, changer):
    class Counted(D.ItemTransform):
        def __init__(self):
            self.counts, self.array = [0] * 3000, np.zeros(20_000, int)

        def encodes(self, sample):
            self.counts[2500] += int(changer == "step" and sample["label"] == 7)
            return sample | {"label": self.counts[2500] + self.array[2500]}

    def hook(data, epoch, step):
        if changer != "step" and (epoch, step) == (1, 5):
            (data.handler[0].counts if "list" in changer else data.handler[0].array)[2500] += 1

    assert all(map(in_workers, same_with_workers(lambda: dataset(Counted()), hook=hook)))


@pytest.mark.parametrize("count", [0, 2])
def test_a_change_to_a_built_in_step_reaches_the_very_next_batch(count):
    flip, images = D.FlipItem(p=0), []
    loader = D.Loader(D.BaseDataset(PIXELS, ImageHandler(flip), batch_size=4), workers=count, shuffle=False)
    for batch in loader:
        images.append(batch["image"])
        flip.p = len(images) >= 3
    assert np.array_equal(np.concatenate(images), np.concatenate([PIXELS[:12], PIXELS[12:, :, ::-1]]))


def test_a_step_that_cannot_be_sent_runs_here(eager):
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="cannot be sent.*lock"):
        same_with_workers(lambda: dataset(lambda sample: sample | {"free": lock.locked()}))


def test_a_library_setting_that_workers_lack_changes_no_batch(eager, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 7)
    with pytest.warns(UserWarning, match="other batches"):
        same_with_workers(lambda: dataset(lambda sample: sample | {"limit": Image.MAX_IMAGE_PIXELS}))


def test_an_error_in_a_worker_names_the_step_and_the_sample(eager):
    def fragile(sample):
        return sample | {"share": 1 / (int(sample["label"]) - 41)}

    batches = iter(D.Loader(dataset(fragile), training=False, workers=1))
    assert in_workers([next(batches)["maker"][0] for _ in range(10)])
    with pytest.raises(D.DataError, match=r"in step .*fragile\n  on sample 41") as caught:
        next(batches)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_killed_worker_loses_no_batch(eager):
    expected, loader, labels = list(range(48)), D.Loader(dataset(), training=False, workers=1), []
    for step, batch in enumerate(loader):
        labels += batch["label"].tolist()
        if step == 4:
            os.kill(max(in_workers(batch["maker"])[0]), signal.SIGKILL)
    loader.close()
    assert labels == expected


def test_a_stream_keeps_its_generator_here_and_sends_its_steps(eager):
    def make():
        lock = threading.Lock()

        def read():
            with lock:
                yield from ({"input": np.random.rand(2)} for _ in range(40))

        return dataset(lambda sample: sample | {"noise": random.random()}, source=D.StreamSource(read, 8))

    assert all(len(in_workers(epoch)) > 5 for epoch in same_with_workers(make))


def test_a_mapped_file_is_read_by_the_workers_themselves(eager, tmp_path):
    np.save(tmp_path / "pixels.npy", PIXELS)
    mapped = np.load(tmp_path / "pixels.npy", mmap_mode="r")[::-1, 3:]
    assert in_workers(same_with_workers(lambda: dataset(source=D.ArraySource(image=mapped)))[1])


def test_batches_that_are_kept_stay_whole_and_hold_few_files(eager):
    before, loader = psutil.Process().num_fds(), D.Loader(dataset(batch_size=1), training=False, workers=1)
    batches = [batch["image"] for _ in range(3) for batch in loader]
    assert np.array_equal(np.concatenate(batches), np.concatenate([PIXELS] * 3))
    assert psutil.Process().num_fds() < before + 100
    batches[-1] += 1
    loader.close()


def test_cheap_steps_start_no_process():
    assert not in_workers(run(dataset, None, epochs=1)[1][0])


def test_a_script_needs_no_guard_and_its_workers_die_with_it(tmp_path):
    (tmp_path / "script.py").write_text(
        textwrap.dedent("""
            import os, re, time
            from neko_cfg import data

            print("started", flush=True)
            main = os.getpid()

            def slow(sample):
                time.sleep(0.005)
                if os.getpid() != main:
                    print("working", flush=True)
                    re.match("(a*)*b", "a" * 99)  # never returns, and never releases the GIL
                return sample

            list(data.Loader(data.BaseDataset(data.ArraySource(input=range(999)), slow, batch_size=4), workers=1))
        """)
    )
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, text=True) as script:
        lines = [script.stdout.readline(), script.stdout.readline()]
        children = psutil.Process(script.pid).children(recursive=True)
        script.kill()
    assert lines == ["started\n", "working\n"]

    def is_running(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 20
    while (left := list(filter(is_running, children))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for child in left:
        child.kill()
    assert children and not left
